"""The evidence and the reference in docs/rules.md.

Each example is run, and its finding is the real one.
"""

import os
from inspect import cleandoc
from typing import Any
from unittest.mock import patch

import yaml

from policies.findings import Finding, Rule
from policies.report import text
from policies.rules import rules_of
from poolctl.sandbox.cloud import Cloud, catalog, serve
from pools.changes import disruptive_change
from tests.stacks import TODAY, bring_up, check, edited, production

POLICIES = {"resource": "`{0}`", "stack": "`{0}`", "both": "`{0}` and `{0}-stack`"}

# What showed the failure that each rule prevents. A rule that is left out is unconfirmed.
EVIDENCE = {
    "zero-quota": (
        "**cluster-autoscaler 1.34.4** waited for the failed node, and woke no other pool for the "
        "pod. 1.36.1 deletes the node and moves on. What Kapsule does at a quota of 0 is "
        "unconfirmed."
    ),
    "accepted-values": (
        "**Scaleway's provider** passed a preview, made the cluster, and then failed on two "
        "pools. The other bounds are read in the source of the provider and the SDKs, and in the "
        "API specification."
    ),
    "budget": "Arithmetic on the prices in recorded catalog replies. No invoice was seen.",
    "cluster-size": "The limits are in recorded API replies. What happens past them is unconfirmed.",
    "destructive-delete": "Read in the provider's source, and seen in recorded API traffic.",
    "gpu-sharing": "Read in NVIDIA's MIG configuration and Scaleway's MIG guide. Kapsule is [unconfirmed](sharing.md).",
    "gpu-taints": "Read in the source of NVIDIA's operator. Kapsule's copy of it is unconfirmed.",
    "idle-gpu": "As for `budget`.",
    "instance-type": "Read in the source of the provider and of Scaleway's SDK.",
    "kubernetes-version": "Read in the provider's source and Scaleway's API specification.",
    "out-of-stock": "The wait of 30 minutes is read in the provider's source. Kapsule in a shortage is unconfirmed.",
    "platform-pool": "Read in the provider's source.",
    "pod-placement": (
        "**kube-scheduler 1.34.3** agrees with the rule on generated pods and nodes. "
        "**cluster-autoscaler 1.34.4 and 1.36.1** woke no pool for a pod that it blocks."
    ),
    "pool-tags": "Read in the source of Scaleway's cloud controller, and in its changelog.",
    "public-gateway": "Read in Scaleway's API specification and documentation.",
    "quota-headroom": (
        "**cluster-autoscaler 1.34.4 and 1.36.1** woke no pool while one could not reach its "
        "minimum. The names of the quotas for IP addresses and disks are unconfirmed."
    ),
    "quota-unknown": "Unconfirmed: no real quota reply has been seen.",
    "warm-hours": "Windows [ran](warm.md) under the upstream autoscaler. Kapsule's is unconfirmed.",
    "workload-fit": "As for `pod-placement`. What a Kapsule node keeps for itself is unconfirmed.",
    "disruptive-change": (
        "**Scaleway's provider** replaced a pool with running nodes when its type changed. What "
        "drains a node is read in Scaleway's changelog and API specification."
    ),
    "dra-scale-from-zero": (
        "**cluster-autoscaler 1.34.4 and 1.36.1**, once restarted, did not wake an empty DRA "
        "pool. Other clouds' autoscalers are read in the source."
    ),
    "dra-api-version": "**kube-apiserver 1.34.3** serves only `v1`. Other releases are read in the source.",
    "dra-claim-consumers": "**kube-apiserver 1.34.3** refused a claim's 257th pod.",
    "dra-claim-size": "**kube-apiserver 1.34.3** accepted a claim for 33 devices, and refused to allocate them.",
    "dra-plugin-conflict": "**kube-scheduler 1.34.3** bound two pods to one GPU that a node offered in both ways.",
}


def reference() -> str:
    by_pack = {"kapsule": rules_of("kapsule"), "": [disruptive_change], "dra": rules_of("dra")}
    rules = [(pack, rule) for pack, of_pack in by_pack.items() for rule in of_pack]
    rows = [
        f"| [`{rule.name}`](#{rule.name}) | {EVIDENCE.get(rule.name, 'Unconfirmed.')} |"
        for _, rule in rules
    ]
    table = "\n".join(["| Rule | What showed the failure |", "|---|---|", *rows])
    return "\n\n".join([table, "## Reference", *(_section(pack, rule) for pack, rule in rules)])


def _section(pack: str, rule: Rule[Any]) -> str:
    example = rule.example
    assert example, f"the rule {rule.name} needs an example"
    finding = next(
        each for each in _run(example.refused, example.account) if each.rule == rule.name
    )
    assert finding.level == ("block" if rule.can_block else "warn"), finding
    for other in _run(example.accepted, example.account):
        is_unrelated = other.level == "warn" and other.rule != rule.name
        assert other.level == "waived" or other.intended or is_unrelated, other
    notes = [
        f"In the pack `{pack}` as {POLICIES[rule.scope].format(rule.name)}."
        if pack
        else "The pack `kapsule` has it as a warning, for [raw resources](#on-a-program-of-raw-resources)."
    ]
    notes += [] if rule.can_block else ["It only warns."]
    notes += [] if rule.waivable else ["**It cannot be waived.**"]
    return "\n\n".join(
        [
            f"### {rule.name}",
            " ".join([rule.summary, *rule.reason.split(), *notes]),
            f"```yaml\n{cleandoc(example.refused).strip()}\n```",
            f"```text\n{text(finding, width=100)}\n```",
        ]
    )


def _run(edit: str, account: str) -> list[Finding]:
    given = yaml.safe_load(account)
    cloud, owned = Cloud.open(), None
    cloud.versions = catalog.versions(TODAY)
    cloud.quota = edited(cloud.quota, given.get("quota", {}))
    cloud.stock = edited(cloud.stock, given.get("stock", {}))
    if "live" in given:
        owned = bring_up(cloud, production())
        for pool, nodes in given["live"].items():
            cloud.scale(pool, nodes)
    with (
        serve(cloud) as api,
        patch.dict(os.environ, api.environment, SCW_CONFIG_PATH=os.devnull, SCW_PROFILE=""),
    ):
        findings: list[Finding] = check(production(**yaml.safe_load(edit)), owned)
        return findings
