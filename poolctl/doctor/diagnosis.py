"""What keeps a cluster's pools from scaling and its pods from starting, and where it has drifted."""

from collections.abc import Collection, Iterator

from capacity.pool_state import WORKING_CLUSTER, WORKING_POOL, PoolState
from capacity.scaleway.names import quota_name
from capacity.text import counted, listed
from policies.findings import Finding
from policies.model.differences import Difference, compare, from_api, from_spec, pool_differences
from policies.model.fields import CLUSTER_FIELDS, Effect
from poolctl.doctor.bounds import APPLY, PENDING, ask_for_quota, check_bounds, for_the_fixer
from poolctl.doctor.examination import Examination
from poolctl.why.report import named
from pools.spec import StackSpec

STALLS = "Pods that select this pool stay Pending, and the autoscaler can stall for other pools."
UNLOCK = "look for an unpaid invoice or an abuse report in the Scaleway console, or ask its support"
PARKING_KEYS = ("autoscaling", "size", "minSize", "maxSize")


def diagnose(exam: Examination) -> list[Finding]:
    """Problems first."""
    findings = list(_cluster(exam))
    for state in exam.states:
        for check in (_failed_nodes, _overdue_nodes, _status, _unlisted_nodes, _old_version):
            findings += check(exam, state)
        findings += check_bounds(exam, state)
    findings += [*exam.missing_slices, *_waiting_pods(exam)]
    if exam.stack:
        lowered = {finding.pool for finding in findings if finding.rule in ("parked", "held")}
        findings += _drift(exam, exam.stack, lowered)
    return sorted(findings, key=lambda finding: finding.level != "problem")


def _cluster(exam: Examination) -> Iterator[Finding]:
    if (status := exam.cluster.status) not in WORKING_CLUSTER:
        fixes = {
            "locked": UNLOCK,
            "pool_required": "add a pool that keeps a node, and run `pulumi up`",
        }
        yield Finding(
            "problem",
            f"The cluster's status is {status}.",
            rule="cluster",
            effect="No pool can scale.",
            fixes=fixes.get(status, "wait a few minutes, and ask Scaleway's support if it lasts"),
        )
    elif not exam.states:  # Only a snapshot gets here: the live account refuses such a list.
        yield Finding(
            "problem",
            f"No pool is listed, although the cluster's status is {status}.",
            rule="cluster",
            effect="Nothing could be checked.",
            fixes="take a new snapshot with `poolctl account`",
        )


def _failed_nodes(exam: Examination, state: PoolState) -> Iterator[Finding]:
    if not state.failed:
        return
    pool, supply, cause = state.pool, exam.supply(state), exam.cause(state)
    limit = "not listed"
    if supply.quota is not None:
        limit = f"{supply.quota:g}, with {len(supply.servers)} in use"
    is_back = supply.stock in ("available", "scarce")
    why, lasting_fix = {
        "quota": (
            f"The cause is quota: {quota_name(pool.node_type)} in {pool.zone} is {limit}.",
            f"to use the pool, {ask_for_quota(exam, state)}",
        ),
        "stock": (
            "The cause is stock: "
            f"{pool.zone} had no {pool.node_type} to give{', though it has some now' * is_back}.",
            "to keep jobs running meanwhile, put the pool in the group that `poolctl gpus` suggests",
        ),
        "unknown": (
            "Neither quota nor stock explains it.",
            "ask Scaleway's support, if it comes back",
        ),
    }[cause]
    said = list(dict.fromkeys(node.error_message for node in state.failed if node.error_message))
    finding = Finding(
        "problem",
        f"Pool {pool.name} is stuck, with {counted(len(state.failed), 'node')} in creation_error.",
        pool.name,
        rule="creation-error",
        cause=cause,
        detail=[
            why,
            f"Failed: {listed([node.name for node in state.failed])}.",
            *(f'Scaleway says: "{message}".' for message in said[:3]),
        ],
        effect=STALLS,
        fixes=lasting_fix,
    )
    yield for_the_fixer(finding, exam, state)


def _overdue_nodes(exam: Examination, state: PoolState) -> Iterator[Finding]:
    for node in state.overdue:
        never_ran = node in state.never_ran
        run = f"run `scw k8s node replace {node.id} region={exam.cluster.region}`"
        finding = Finding(
            "problem",
            f"Pool {state.pool.name} is stuck, with a node that does not get ready.",
            state.pool.name,
            rule="stuck-node",
            detail=[
                f"Node {node.name} is {state.delay(node)}.",
                "" if never_ran else "It may have run before, so --fix leaves it.",
            ],
            effect=STALLS,
            fixes=run if never_ran else f"unless it is only restarting, {run}",
        )
        yield for_the_fixer(finding, exam, state) if never_ran else finding


def _status(exam: Examination, state: PoolState) -> Iterator[Finding]:
    pool = state.pool
    if pool.status in (*WORKING_POOL, "deleting"):
        return
    finding = Finding(
        "problem",
        f"Pool {pool.name} may get no node: its status is {pool.status}.",
        pool.name,
        rule="pool-status",
        detail=[
            f'Scaleway says: "{pool.error_message}".' if pool.error_message else "",
            *(f"Node {n.name} is {n.status}." for n in state.alive if n.status != "ready"),
        ],
        effect="`poolctl gpus` and `poolctl fit` skip the pool.",
        fixes=UNLOCK if pool.status == "locked" else f"look at its nodes with {_list_nodes(exam)}",
    )
    if pool.status == "warning" and state.never_ran:
        clears = finding.noting("It should clear once the nodes that never ran are gone.")
        finding = for_the_fixer(clears, exam, state)
    yield finding


def _unlisted_nodes(exam: Examination, state: PoolState) -> Iterator[Finding]:
    pool = state.pool
    if state.unlisted and pool.status != "deleting":
        yield Finding(
            "warn" if pool.status in ("scaling", "upgrading") else "problem",
            f"Pool {pool.name} has a size of {pool.size}, "
            f"and Scaleway lists {counted(len(state.nodes), 'node')}.",
            pool.name,
            rule="missing-nodes",
            effect="The missing nodes count as busy, so --fix and `pulumi up` remove none.",
            fixes=[
                "try again in a minute",
                f"show Scaleway's support the output of {_list_nodes(exam)}",
            ],
        )


def _old_version(exam: Examination, state: PoolState) -> Iterator[Finding]:
    pool, cluster = state.pool, exam.cluster
    if pool.version == cluster.version or pool.status == "deleting":
        return
    when = "once it is idle, " if state.running else ""
    if "upgrading" in (pool.status, *(node.status for node in state.nodes)):
        fixes = ["wait: it is being upgraded"]
    elif exam.wanted(state):
        edit = f'set pools.{pool.name}.version: "{cluster.version}"'
        now = f"{edit} and allowDisruption: true, and run `pulumi up`" if state.running else ""
        # A pool with a minimum is never empty.
        fixes = ["" if now and pool.min_nodes else f"{when}{edit}, and run `pulumi up`", now]
    else:
        upgrade = f"{pool.id} version={cluster.version} region={cluster.region}"
        fixes = [f"{when}run `scw k8s pool upgrade {upgrade}`"]
    yield Finding(
        "warn",
        f"Pool {pool.name} runs {pool.version}, behind the control plane's {cluster.version}.",
        pool.name,
        rule="upgrade",
        detail=f"An upgrade drains its {counted(state.running, 'node')}." if state.running else "",
        effect="It stays behind until it is given a version."
        if exam.wanted(state)
        else "The provider upgrades and drains a pool with no version of its own on its next edit.",
        fixes=fixes,
    )


def _waiting_pods(exam: Examination) -> Iterator[Finding]:
    for answer, pods in exam.report.alike.items():
        if answer.level == "starts":
            continue
        is_stuck = answer.level == "stuck"
        yield Finding(
            "problem" if is_stuck else "warn",
            f"{f'Pod {pods[0]}' if len(pods) == 1 else counted(len(pods), 'pod')} cannot start.",
            answer.pool,
            rule="pending-pod",
            detail=[f"{named(pods)}:" if pods[1:] else "", answer.summary, *answer.detail],
            effect="No such pod starts until something changes."
            if is_stuck
            else "Such pods wait their turn.",
            fixes=answer.fixes,
        )


def _list_nodes(exam: Examination) -> str:
    return f"`scw k8s node list cluster-id={exam.cluster.id} region={exam.cluster.region}`"


def _drift(
    exam: Examination, stack: StackSpec, lowered: Collection[str | None]
) -> Iterator[Finding]:
    """Each is a warning: the file may just be ahead of `up`.

    `lowered` names the pools whose bounds are told already, as parked or capped.
    """
    cluster = exam.cluster
    differences = compare(
        CLUSTER_FIELDS, from_api(CLUSTER_FIELDS, cluster), from_spec(CLUSTER_FIELDS, stack.cluster)
    )
    # The version is compared as the file writes it, and shown as it runs.
    shown = [
        each._replace(before=cluster.version) if each.key == "version" else each
        for each in differences
    ]
    yield from _differing(None, shown)
    for state in exam.states:
        if state.pool.status != "deleting":
            yield from _pool_drift(stack, state, PARKING_KEYS if state.pool.name in lowered else ())
    live = {state.pool.name for state in exam.states}
    for name in (name for name in stack.enabled_pools if name not in live):
        summary = f"Pool {name} is in the stack file, and not in the cluster."
        yield Finding("warn", summary, name, rule="drift", effect=PENDING, fixes=APPLY)


def _pool_drift(stack: StackSpec, state: PoolState, told: Collection[str]) -> Iterator[Finding]:
    live = state.pool
    if declared := stack.enabled_pools.get(live.name):
        differences = pool_differences(live.name, declared, stack.cluster, live)
        yield from _differing(live.name, [each for each in differences if each.key not in told])
    elif not live.is_parked:
        how = "the stack file drops it" if live.name in stack.pools else "not in the stack file"
        yield Finding(
            "warn",
            f"Pool {live.name} ({live.node_type}) is in the cluster, and {how}.",
            live.name,
            rule="drift",
            effect="No rule checks it, and the budget leaves it out.",
            fixes=[
                "if the stack owns it, run `pulumi up`, which removes it",
                "declare it as `poolctl adopt` prints it, or delete it",
            ],
        )


def _differing(pool: str | None, differences: list[Difference]) -> Iterator[Finding]:
    if not differences:
        return
    what = f"pool {pool}" if pool else "the cluster"
    effect = "`pulumi up` undoes a change that was made by hand"
    fixes = [f"to apply the file, {APPLY}", "edit the stack file to match"]
    if any(each.replaces and (pool or each.key != "type") for each in differences):
        when = " while it has running nodes" if pool else ""
        effect = f"That replaces {what}, which `pulumi up` refuses{when}"
        fixes.reverse()
    elif any(each.effect is not Effect.IN_PLACE for each in differences):
        effect += ", and refuses if that would cost a running node"
    yield Finding(
        "warn",
        f"The stack file differs from {what}.",
        pool,
        rule="drift",
        detail=[f"It would change {each}." for each in differences],
        effect=f"{effect}.",
        fixes=fixes,
    )
