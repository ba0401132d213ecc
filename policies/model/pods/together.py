"""What to tell of pods that must run side by side: replicas, gangs, rollouts and shared claims."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from capacity.candidates import Attempt
from capacity.errors import Unavailable
from capacity.manifests.demand import PodDemand
from capacity.nearest import Advice
from capacity.placement import needs
from capacity.room import Attempts, Shortfall, across_revisions, nodes_for, shortfall, stuck_rollout
from capacity.text import counted
from policies.findings import Finding, Level
from policies.model.context import Context
from policies.model.pods.always_on import AlwaysOn, always_on
from policies.model.pods.placements import Placement, about, doubted, placements, pool_names

Team = Sequence[Placement]  # the templates of one gang, or one template alone
Wanted = list[tuple[Attempts, int]]
ROLLOUT_STUCK = "would run, and its next rollout would never finish"
MAX_HOLDERS = 3
MAX_CROWDED = 5  # Full pools are one fault, however many workloads it holds up.


def of_many_pods(context: Context) -> Iterator[Finding]:
    idle = always_on(context)
    teams: dict[object, list[Placement]] = defaultdict(list)
    sharers: dict[tuple[object, str, str], list[Placement]] = defaultdict(list)
    for each in placements(context):
        pod = each.pod
        for claim in pod.claimed.shared if each.fits or each.may_fit else ():
            sharers[each.pools, pod.namespace, claim].append(each)
        # A pod that wakes none of its pools has been told so.
        can_run = not all(attempt.reasons for attempt in each.fits)
        if can_run and not pod.template.per_node and not pod.claimed.shared:
            teams[(pod.manifest, pod.demand.gang) if pod.demand.gang else each].append(each)
    crowded: Counter[tuple[str, ...]] = Counter()
    for team in teams.values():
        pools = tuple(each.name for each in team[0].fits)
        if finding := _alone(team):
            yield finding
        elif crowded[pools] < MAX_CROWDED and (finding := _beside_others(team, idle)):
            crowded[pools] += 1
            more = f"Further workloads that find {pool_names(team[0].fits)} full are not listed."
            yield finding.noting(more) if crowded[pools] == MAX_CROWDED else finding
    for (_, _, claim), sharing in sharers.items():
        yield from _crowded_claim(claim, sharing)


def _wanted(team: Team, number: Callable[[PodDemand], int | None]) -> Wanted:
    return [(each.answer.attempts, number(each.pod.demand) or 0) for each in team]


def _short(wanted: Wanted) -> Shortfall | None:
    """One pod that fits needs no counting."""
    return shortfall(wanted) if sum(pods for _, pods in wanted) > 1 else None


def _alone(team: Team) -> Finding | None:
    """The gravest thing that the pools' size does to it, with nothing else there."""
    return _never_starts(team) or _some_wait(team) or _stuck_rollout(team) or _few_runners(team)


def _never_starts(team: Team) -> Finding | None:
    wanted = _wanted(team, lambda demand: demand.least)
    if not (short := _short(wanted)):
        return None
    advice = _too_few(wanted, short, f"It needs {short.needed:,} pods at once", _fewer(team))
    before = [each.before for each in team]
    level: Level = "warn"
    if short.certain and all(each and each.fits and not each.may_fit for each in before):
        live = [each for each in before if each]
        if not _short(_wanted(live, lambda demand: demand.least)):
            level = "block"
            advice.detail.append("Before this edit they fitted.")
    pod = team[short.template].pod
    effect = "would never get all the pods that it needs to start"
    return doubted(about(pod, level, effect, advice), pod.doubt)


def _some_wait(team: Team) -> Finding | None:
    wanted = _wanted(team, lambda demand: demand.steady)
    if not (short := _short(wanted)):
        return None
    advice = _too_few(wanted, short, f"It asks for {short.needed:,} pods at once", _fewer(team))
    effect = f"would leave {short.needed - short.room.pods:,} of its pods waiting"
    return about(team[short.template].pod, "warn", effect, advice)


def _stuck_rollout(team: Team) -> Finding | None:
    if not (stuck := _stuck(team)):
        return None
    wanted: Wanted = [
        ([each._replace(pod=across_revisions(each.pod)) for each in attempts], pods)
        for attempts, pods in _wanted(team, lambda d: d.steady and d.steady + d.rollout.needs)
    ]
    if not (short := _short(wanted)):
        return None
    room = _too_few(wanted, short, f"A rollout needs {short.needed:,} pods at once", "")
    advice = Advice([*room.detail, *stuck.detail], [*stuck.fixes, *room.fixes])
    return about(team[short.template].pod, "warn", ROLLOUT_STUCK, advice)


def _stuck(team: Team) -> Advice | None:
    return next(filter(None, (stuck_rollout(each.pod.demand) for each in team)), None)


def _few_runners(team: Team) -> Finding | None:
    wanted = _wanted(team, lambda demand: demand.most if demand.runners else 0)
    if not (short := _short(wanted)):
        return None
    pod = team[short.template].pod
    setting = pod.demand.most_setting or "replicas"
    advice = _too_few(wanted, short, f"Its {setting} is {short.needed:,}", f"set {setting}: {{}}")
    return about(pod, "warn", "can take more CI jobs than the pools can run", advice)


def _fewer(team: Team) -> str:
    pod = team[0].pod
    if pod.demand.gang or len(pod.demand.counts) != 1:
        return "lower its pods to {} in all"
    if pod.demand.always_on and pod.demand.most_setting:  # Its autoscaler sets the replicas.
        return f"set {pod.demand.most_setting.replace('max', 'min')}: {{}}"
    return "set parallelism: {}" if pod.kind in ("Job", "CronJob") else "set replicas: {}"


def _too_few(wanted: Wanted, short: Shortfall, demand: str, fewer: str) -> Advice:
    """`fewer` is the fix that lowers the demand, with a place for the number."""
    fits = [each for each in wanted[short.template][0] if each.fits]
    pools = fits if short.certain else [each for all, _ in wanted for each in all if each.fits]
    room, limit = short.room
    detail = [f"{demand}, and {pool_names(pools)} can hold {room:,}."]
    fixes = [fewer.format(room)] if fewer and room else []
    if limit:
        detail.append(f"It {limit}.")
        fixes.insert(0, limit.fix)
    if more := _more_nodes(wanted, min(fits, key=lambda each: each.candidate.price), short):
        fixes.insert(1 if limit else 0, more)
    return Advice(detail, fixes or ["add a pool that the pods fit"])


def _more_nodes(wanted: Wanted, attempt: Attempt, short: Shortfall) -> str:
    """The fix that lets the pool hold them. Empty where more of its nodes would not."""
    candidate, lacking = attempt.candidate, short.needed - short.room.pods
    pool = candidate.pool
    for more in (nodes_for(attempt, lacking), lacking):
        nodes = pool.max_nodes + more
        least = pool.min_nodes if pool.autoscaling else nodes
        grown = replace(candidate, pool=replace(pool, min_nodes=least, max_nodes=nodes))
        trial: Wanted = [
            ([one._replace(candidate=grown) if one.name == pool.name else one for one in all], pods)
            for all, pods in wanted
        ]
        if not shortfall(trial):
            return _resized(attempt, nodes)
    return ""


def _resized(attempt: Attempt, nodes: int) -> str:
    pool, supply = attempt.candidate.pool, attempt.candidate.supply
    fix = attempt.candidate.set("maxSize" if pool.autoscaling else "size", nodes)
    with suppress(Unavailable):
        if supply and supply.quota is not None and supply.quota < nodes + pool.surge:
            return f"{fix}, once Scaleway has raised the quota for {pool.type}"
    return fix


def _beside_others(team: Team, idle: AlwaysOn) -> Finding | None:
    """It has room alone. Pods that never end may hold that room for good."""
    if not idle.holders or team[0] not in idle.workloads:
        return None
    if any(each.may_fit or idle.can_preempt(each) for each in team):
        return None
    stuck = None
    if not any(each.pod.demand.always_on and each.pod.demand.steady for each in team):
        effect = "would wait for good: other pods never give up its room"
        wanted = [(e.in_order, e.pod.demand.least or int(e.pod.demand.runners)) for e in team]
        lacking = idle.packing.unplaced(wanted)
    elif lacking := sum(idle.waiting.get(each, 0) for each in team):
        effect = f"would leave {lacking:,} of its pods waiting"
    elif stuck := _stuck(team):
        effect = ROLLOUT_STUCK
        lacking = idle.packing.unplaced((e.in_order, e.pod.demand.rollout.needs) for e in team)
    if not lacking or not (advice := _room_is_held(team, idle, lacking)):
        return None
    if stuck:
        advice = Advice([*advice.detail, *stuck.detail], [*stuck.fixes, *advice.fixes])
    return about(team[0].pod, "warn", effect, advice)


def _room_is_held(team: Team, idle: AlwaysOn, lacking: int) -> Advice | None:
    """None where the team's own pods are all that is there."""
    attempts = max(team, key=lambda each: each.fits[0].pod.gpus).in_order
    others = [
        holder.pod.title
        for attempt in attempts
        for holder in idle.holders.get(attempt.candidate, [])[:MAX_HOLDERS]
        if holder not in team
    ]
    if not others:
        return None
    first = attempts[0]
    return Advice(
        [
            f"Pods that never end leave no room on any node that {pool_names(attempts)} can have.",
            f"They include those of {', '.join(list(dict.fromkeys(others))[:MAX_HOLDERS])}.",
        ],
        [
            _resized(first, first.candidate.pool.max_nodes + nodes_for(first, lacking)),
            f"move {others[0]} to another pool",
        ],
    )


def _crowded_claim(claim: str, sharers: Sequence[Placement]) -> Iterator[Finding]:
    if any(sharer.pod.template.per_node for sharer in sharers) or _fit_on_one_node(sharers):
        return
    # Separate objects may take turns. One object's own replicas cannot.
    crowded = next((sharer for sharer in sharers if not _fit_on_one_node([sharer])), None)
    pods = sum(sharer.pod.demand.steady or 0 for sharer in ([crowded] if crowded else sharers))
    advice = Advice(
        [
            f"It shares the ResourceClaim {claim} among {counted(pods, 'pod')}.",
            "A claim ties its pods to one node, and no node holds them all.",
        ],
        ["give each pod a claim of its own, with a ResourceClaimTemplate"],
    )
    placement = crowded or sharers[0]
    before = placement.before
    was_crowded = before is not None and not _fit_on_one_node([before])
    level: Level = "block" if crowded else "warn"
    effect = "would leave some of its pods Pending"
    yield doubted(about(placement.pod, level, effect, advice, was_crowded), placement.pod.doubt)


def _fit_on_one_node(sharers: Sequence[Placement]) -> bool:
    """Whether one node holds all the replicas of these templates together, or may do so."""
    needed: Counter[Any] = Counter()
    for sharer in sharers:
        for resource, amount in needs(sharer.pod.variants[0]).items():
            needed[resource] += amount * (sharer.pod.demand.steady or 0)  # type: ignore[assignment]
    common = set.intersection(
        *({each.candidate for each in sharer.fits + sharer.may_fit} for sharer in sharers)
    )
    return any(
        all(
            amount <= (each.node.allocatable.get(name) or amount) for name, amount in needed.items()
        )
        for each in common
    )
