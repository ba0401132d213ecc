"""What to tell of one pod, whatever else runs: it has no pool, or it runs at a risk."""

from collections.abc import Iterator

from capacity.candidates import Attempt
from capacity.manifests.declared import Declared
from capacity.nearest import ON_ANY_NODE, Advice, explain, groups_of, unfit_members
from capacity.placement import is_busy
from capacity.pods import Pod
from capacity.scheduling import POOL_LABEL, repels
from capacity.text import counted
from capacity.values import dig
from policies.findings import Finding
from policies.model.pods.placements import Placement, about, doubted, owners, pool_names

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
MACHINE_LABELS = ("kubernetes.io/os", "kubernetes.io/arch")  # also after "beta."
LONG_JOB_SECONDS = 3600
# From a Pending pod to a node that can run it. Assumed: a GPU node installs its driver first.
CPU_START_SECONDS, GPU_START_SECONDS = 180, 300
ENOUGH_SECONDS = 900  # the autoscaler itself waits this long for a node

EFFECTS = {
    "spec": "would be refused by the API server",
    "queue": "would never be admitted by its queue",
    "volume": "would stay Pending, as its volume never binds",
}


def not_read(subject: Declared, effect: str) -> Iterator[Finding]:
    for reason in subject.unread:
        advice = Advice([f"It {reason}."], [reason.fix, *reason.alternatives])
        yield about(subject, "warn", effect, advice)


def of_one_pod(placement: Placement) -> Iterator[Finding]:
    yield from not_read(placement.pod, "may not run as checked")
    if placement.fits:
        for check in (
            _only_undeclared_pools,
            _part_of_a_group,
            _daemon_with_no_room,
            _wakes_no_pool,
            _wakes_a_gpu,
            _times_out,
            _can_be_evicted,
        ):
            yield from check(placement)
    elif placement.may_fit:
        yield _unsure(placement)
    else:
        yield _stranded(placement)


def _unsure(placement: Placement) -> Finding:
    pod = placement.pod
    attempt = min(placement.may_fit, key=lambda each: (len(each.reasons), each.candidate.price))
    advice = explain(attempt)
    if pod.unseen and any(reason.kind == "taint" for reason in attempt.reasons):
        unseen = " or ".join(pod.unseen)
        advice.detail.append(f"The toleration may come from {unseen}, which was not given.")
        advice.fixes.insert(0, f"check it together with {unseen}")
    is_queued = all(reason.kind == "queue" for reason in attempt.reasons)
    effect = "may never be admitted by its queue" if is_queued else "may stay Pending"
    return about(pod, "warn", f"{effect}: this check cannot tell", advice)


def _stranded(placement: Placement) -> Finding:
    pod, found = placement.pod, placement.answer.nearest
    kinds = {reason.kind for reason in found.reasons}
    effect = next((EFFECTS[kind] for kind in ON_ANY_NODE if kind in kinds), "")
    advice = Advice([*found.detail, *_where_to_edit(placement)], [*found.fixes])
    # A DaemonSet makes pods only on the nodes that it selects and tolerates, so none would wait.
    if pod.template.per_node and not effect and all(map(_is_elsewhere, placement.answer.attempts)):
        # Charts bring one for Windows or Arm beside the one that runs here.
        if any(reason.key.endswith(MACHINE_LABELS) for reason in found.reasons):
            advice = Advice(advice.detail, ["leave it out, as it is for other machines"])
        return about(pod, "warn", "would make no pod on any pool", advice)
    before = placement.before
    if had := before and pool_names(before.fits + before.may_fit):
        advice.detail.insert(0, f"Before this edit it had {had}.")
        advice.fixes.append(f"leave {had} as it is live")
    effect = effect or "fits no pool, and would stay Pending"
    finding = about(pod, "block", effect, advice, pre_existing=bool(before and not had))
    return doubted(finding, pod.doubt or _doubt_of_daemons(placement))


def _is_elsewhere(attempt: Attempt) -> bool:
    return any(reason.kind in ("label", "taint", "pool") for reason in attempt.reasons)


def _where_to_edit(placement: Placement) -> Iterator[str]:
    template, found = placement.pod.template, placement.answer.nearest
    own = Pod.from_spec(template.spec).selector
    unmet = {reason.key for reason in found.reasons if reason.kind == "label"}
    for attempt in placement.answer.everywhere:
        for each in attempt.pod.selector if attempt.name == found.pool else ():
            if each not in own and each.key in unmet:
                yield f"The selector {each} comes from its Kueue flavor, RuntimeClass or namespace."
    yield template.how_to_edit


def _doubt_of_daemons(placement: Placement) -> str:
    """The pod's room may be taken by a DaemonSet that does not reach the cluster as it stands."""
    daemons = placement.pools.daemons
    if not daemons:
        return ""
    bare = placement.pools.place(placement.pod, bare=True)
    pools = {attempt.name for attempt in bare.fits + bare.may_fit}
    doubts = (
        f"as for DaemonSet {name}, {daemons[name].doubt}"
        for attempt in placement.answer.attempts
        for name in attempt.node.daemons
        if attempt.name in pools and daemons[name].doubt
    )
    return next(doubts, "")


def _only_undeclared_pools(placement: Placement) -> Iterator[Finding]:
    if placement.pod.manifest.guarded and all(each.candidate.may_go for each in placement.fits):
        names = pool_names(placement.fits)
        advice = Advice(
            [
                f"It runs only on {names}, which the stack file does not declare.",
                "If the stack owns that, this edit removes it, and `up` will refuse.",
            ],
            [f"declare {names} under pools", "let the pod select a declared pool"],
        )
        yield about(placement.pod, "warn", "may lose its only pool", advice)


def _part_of_a_group(placement: Placement) -> Iterator[Finding]:
    if groups_of(placement.fits[0].pod):
        for group, advice in unfit_members(placement.answer.everywhere).items():
            yield about(placement.pod, "warn", f"fits only some pools of the group {group}", advice)


def _daemon_with_no_room(placement: Placement) -> Iterator[Finding]:
    if placement.pod.template.per_node:
        unfit = [
            each for each in placement.answer.attempts if each.fails and not _is_elsewhere(each)
        ]
        if unfit:
            advice = explain(unfit[0])
            advice.fixes.append(f"keep it off {pool_names(unfit)} with a node affinity")
            effect = f"would have a Pending pod on each node of {pool_names(unfit)}"
            yield about(placement.pod, "warn", effect, advice)


def _wakes_no_pool(placement: Placement) -> Iterator[Finding]:
    if all(attempt.reasons for attempt in placement.fits):
        advice = explain(placement.in_order[0])
        if name := placement.pod.priority_class:
            advice.detail.append(f"Its priority is that of the PriorityClass {name}.")
        effect = "wakes no pool, and waits until another pod does"
        yield about(placement.pod, "warn", effect, advice)


def _wakes_a_gpu(placement: Placement) -> Iterator[Finding]:
    pod = placement.pod
    is_daemon = pod.template.per_node or "DaemonSet" in owners(pod, "kind")
    if placement.fits[0].pod.uses_gpu or is_daemon or pod.template.implied:
        return
    # An untainted GPU pool takes every pod, which is for the rule `gpu-taints` to report.
    gpu_pools = [
        each
        for each in placement.fits
        if each.wakes and _has_gpus(each) and any(map(repels, each.node.taints))
    ]
    if gpu_pools:
        worst = max((each.candidate for each in gpu_pools), key=lambda pool: pool.price)
        detail = [
            f"It tolerates the taints of {pool_names(gpu_pools)}.",
            f"A node of {worst.pool.type} costs EUR {worst.price:.2f} an hour.",
        ]
        others = [each.name for each in placement.in_order if not _has_gpus(each)]
        taint = next(filter(repels, worst.node.taints)).key
        fixes = [f"select {POOL_LABEL}={name}" for name in others[:1]]
        fixes.append(f"stop tolerating {taint}" if others else "request nvidia.com/gpu: 1")
        yield about(pod, "warn", "asks for no GPU, and can wake a GPU node", Advice(detail, fixes))


def _has_gpus(attempt: Attempt) -> bool:
    return bool(attempt.candidate.type and attempt.candidate.type.gpus)


def _times_out(placement: Placement) -> Iterator[Finding]:
    timeout = placement.pod.demand.timeout
    if not timeout or placement.may_fit or not all(each.node.from_zero for each in placement.fits):
        return
    first = placement.in_order[0]
    start = GPU_START_SECONDS if _has_gpus(first) else CPU_START_SECONDS
    if timeout.seconds < start:
        detail = [
            f"Its {timeout.setting} is {timeout.seconds} s{' by default' * timeout.is_default}, "
            "and that clock runs while the pod is Pending.",
            f"{first.name} starts from zero, and its node is assumed to take {start // 60} minutes.",
        ]
        fixes = [timeout.fix(ENOUGH_SECONDS), first.candidate.set("minSize", 1)]
        yield about(
            placement.pod, "warn", "can time out before its node is up", Advice(detail, fixes)
        )


def _can_be_evicted(placement: Placement) -> Iterator[Finding]:
    """Only a deadline tells that a job is long."""
    pod, cluster = placement.pod, placement.pools.cluster
    seconds = pod.demand.deadline or 0
    is_job = pod.kind in ("Job", "CronJob") or pod.demand.gang
    is_protected = str(dig(pod.template.metadata, "annotations", SAFE_TO_EVICT)).lower() == "false"
    if seconds < LONG_JOB_SECONDS or not is_job or is_protected:
        return
    threshold = cluster.setting("autoscaler.scaleDownUtilizationThreshold")
    shrinking = [
        each
        for each in placement.fits
        if each.candidate.can_grow and not is_busy(each.node, [each.pod], threshold)
    ]
    if shrinking and not cluster.setting("autoscaler.disableScaleDown"):
        detail = [
            f"It may run for {counted(seconds // 3600, 'hour')}.",
            f"The autoscaler can evict it to empty a half-used node of {pool_names(shrinking)}.",
        ]
        fix = f'give its pod template the annotation {SAFE_TO_EVICT}: "false"'
        yield about(pod, "warn", "can be evicted halfway", Advice(detail, [fix]))
