"""The DRA pack on the real engine, in first previews. Each stack holds many cases, as an operation takes seconds."""

import json
import re
from collections import Counter

import pytest

from tests.e2e import echo_plugin
from tests.policies.dra import families, stacks
from tests.policies.packs import UNKNOWN, Declared

# Registers resources by token. An unknown value is built from the id of what it is linked to.
PROGRAM = f"""
import json
import pulumi

made = {{}}


def resolved(value, sources):
    if isinstance(value, dict):
        return {{key: resolved(item, sources) for key, item in value.items()}}
    if isinstance(value, list):
        return [resolved(item, sources) for item in value]
    return sources[0].id if value == {UNKNOWN!r} else value


for one in json.load(open("resources.json")):
    inputs = {{
        key: resolved(value, [made.get(urn) for urn in one["links"].get(key) or [next(iter(made), None)]])
        for key, value in one["inputs"].items()
    }}
    options = pulumi.ResourceOptions(parent=made.get(one["parent"]), provider=made.get(one["provider"]))
    if one["type"].startswith("eks:"):
        resource = pulumi.ComponentResource(one["type"], one["name"], inputs, options, remote=True)
    elif one["type"].startswith("pulumi:providers:"):
        resource = pulumi.ProviderResource("kubernetes", one["name"], inputs, options)
    else:
        resource = pulumi.CustomResource(one["type"], one["name"], inputs, options)
    made[one["urn"]] = resource
"""
PLUGINS = dict.fromkeys(
    ["aws", "aws-native", "eks", "gcp", "azure", "azure-native", "nebius", "digitalocean", "oci"], "1.0.0"
)
ROLE = Declared("aws:iam/role:Role", "source-of-unknown-ids", {})
# The Scaleway stand-in wants what the real provider does.
KAPSULE = {"name": "ci", "cni": "cilium", "deleteAdditionalResources": False, "privateNetworkId": UNKNOWN}


@pytest.fixture(scope="module")
def box(open_sandbox):
    with open_sandbox(program=PROGRAM, real_plugins=False) as box:
        echo_plugin.install(box, PLUGINS)
        yield box


def run(box, resources, config=None, command=("preview",)):
    described = [
        {
            **vars(one),
            "urn": one.urn,
            "inputs": one.inputs | (KAPSULE if one.type == stacks.kapsule().type else {}),
            "links": {key: [other.urn for other in others] for key, others in one.links.items()},
            "parent": one.parent and one.parent.urn,
            "provider": one.provider and one.provider.urn,
        }
        for one in [ROLE, *resources]
    ]
    (box.workspace / "resources.json").write_text(json.dumps(described))
    (box.workspace / "pack.json").write_text(json.dumps(config or {}))
    result = box.pulumi(*command, "--policy-pack-config=pack.json", packs=["dra"])
    assert "can't run policy" not in result.output
    return result


def pool_findings(output):
    return Counter(re.findall(r"(\w+) \[dra-scale-from-zero\] Pool (\S+)", output))


def all_of(names, fixed):
    return [resource for name in names for resource in families.FAMILIES[name](fixed)]


def test_a_pool_of_each_family_is_blocked_once(box):
    result = run(box, all_of(families.FAMILIES, fixed=False))
    assert result.returncode != 0
    expected = [("block", name) for name in families.ALONE | families.TOGETHER] + [("warn", "nebius")]
    assert pool_findings(result.output) == Counter(expected), result.output


def test_the_fixed_stacks_pass_without_a_finding(box):
    result = run(box, all_of(families.FAMILIES, fixed=True))
    assert result.returncode == 0, result.output
    assert "[dra-" not in result.output


def test_claims_are_traced_through_a_provider_that_is_not_configured_yet(box):
    cluster = stacks.kapsule()
    provider = stacks.provider_of(cluster)
    pools = [stacks.pool(name, cluster=cluster) for name in ("claimed", "plugin", "named")]
    namespace = stacks.manifest("core/v1:Namespace", "ml", {}, provider=provider)
    inside = {"provider": provider, "namespace": UNKNOWN}
    gpu = stacks.template(links={"metadata": [namespace]}, **inside)
    nic = stacks.claim("nic", stacks.request("dranet"), links={"metadata": [namespace]}, **inside)
    selector = {"k8s.scaleway.com/pool-name": "claimed"}
    pod = stacks.pod("train", UNKNOWN, {"metadata": [namespace], "spec": [gpu]}, nodeSelector=selector, **inside)
    links = {"metadata": [namespace], "spec": [nic]}
    sharing = [stacks.deployment(name, 130, UNKNOWN, links=links, **inside) for name in ("left", "right")]
    big = stacks.claim("big", stacks.request(count=33), provider=provider)
    beta = stacks.claim("beta", api="v1beta2", provider=provider)
    resources = [cluster, provider, *pools, namespace, gpu, nic, pod, *sharing, big, beta]

    result = run(box, resources, {"dra-scale-from-zero": {"draPools": ["named"]}})

    assert result.returncode != 0
    assert pool_findings(result.output) == Counter([("block", "claimed"), ("block", "named")]), result.output
    assert "block [dra-claim-consumers] 260 pods can share ResourceClaim ml/nic" in result.output
    assert "block [dra-claim-size] ResourceClaim big" in result.output
    assert "block [dra-api-version] ResourceClaim beta" in result.output
    assert "warn [dra-plugin-conflict] Pool claimed" in result.output


def test_a_misspelt_setting_fails_the_preview(box):
    result = run(box, [], {"dra-claim-consumers": {"rollbackVerison": "1.32.0"}})
    assert result.returncode != 0
    assert "Did you mean rollbackVersion?" in result.output


def test_without_a_preview_the_pool_is_still_not_created(open_sandbox):
    with open_sandbox(program=PROGRAM, real_plugins=False) as box:
        echo_plugin.install(box, PLUGINS)
        result = run(box, families.eks(fixed=False), command=("up", "--skip-preview"))
        assert pool_findings(result.output) == Counter([("block", "eks")]), result.output
        created = {resource["type"] for resource in box.state()}
    assert "aws:eks/cluster:Cluster" in created
    assert "aws:eks/nodeGroup:NodeGroup" not in created
