"""The pools and nodes that fit a Pending pod, and why they give it no place."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from capacity.availability import Kind, Supply
from capacity.fallback import suggest_group
from capacity.nearest import certain_reasons, distance
from capacity.nodes import NodeTemplate
from capacity.placement import Reason, rules_out, why_not
from capacity.pods import HOSTNAME, Pod
from capacity.scaleway.names import quota_name
from capacity.scheduling import GROUP_PREFIX, POOL_LABEL
from capacity.text import counted, did_you_mean, listed
from policies.findings import Finding, Level
from poolctl.why.attachments import Tie
from poolctl.why.view import Machine, PoolView, View

RUN_FIX = "run `poolctl doctor --fix`"
MAX_POOLS = 3  # that one answer tells of


@dataclass(frozen=True, eq=False)
class Options:
    """Where a pod could run."""

    needs: Pod
    ties: tuple[Tie, ...]
    reasons: dict[PoolView, list[Reason]]  # against each pool's next node
    pools: list[PoolView]  # whose next node fits, in the autoscaler's order
    machines: list[Machine]  # that fit, or would once they are empty

    @property
    def level(self) -> Level:
        """For a pod that gets no new node. It is queued if a node that fits it runs a pod that will end."""
        pods = (pod for machine in self.machines for pod in machine.pods)
        return "queued" if any(pod.ends for pod in pods) else "stuck"


def find_options(needs: Pod, ties: tuple[Tie, ...], view: View) -> Options:
    def is_open(node: NodeTemplate, reasons: list[Reason]) -> bool:
        return not rules_out(reasons) and all(tie.allows(node) for tie in ties)

    reasons = {pool: why_not(needs, pool.next_node) for pool in view.pools}
    pools = [pool for pool in view.pools if is_open(pool.next_node, reasons[pool])]
    machines = [each for each in view.machines if is_open(each.empty, why_not(needs, each.empty))]
    return Options(needs, ties, reasons, pools, machines)


def why_no_pool(options: Options, view: View) -> Finding:
    """No new node would fit the pod."""
    untied = [pool for pool, reasons in options.reasons.items() if not rules_out(reasons)]
    if untied:
        pool = untied[0]
        tie = next(tie for tie in options.ties if not tie.allows(pool.next_node))
        return Finding(
            options.level,
            f"It stays Pending, because {tie}.",
            pool.name,
            rule=tie.reason,
            detail=f"Pool {pool.name} fits it, but is in {pool.pool.zone}, and a volume cannot move."
            if tie.reason == "volume-zone"
            else "That node has no room for it, and all pods of one claim run on one node.",
            fixes=tie.fixes,
        )
    if options.machines:
        return Finding(
            options.level,
            "It stays Pending: it fits no new node, and the nodes that it does fit are full.",
            rule="node-full",
            detail=f"It fits {listed([each.name for each in options.machines])}.",
            fixes=["delete a pod there to make room", f"select a pool with {POOL_LABEL}"],
        )
    if unknown := _unknown_name(options.needs, view):
        return unknown
    pool = min(
        options.reasons,
        key=lambda pool: distance(options.needs, pool.next_node, options.reasons[pool]),
    )
    reasons = certain_reasons(options.reasons[pool], pool.next_node)
    return Finding(
        "stuck",
        "It fits no pool, and stays Pending.",
        pool.name,
        rule="claim" if all(reason.kind == "claim" for reason in reasons) else "no-pool",
        detail=[f"{pool.name}: it {reason}." for reason in reasons],
        fixes=", and ".join(dict.fromkeys(reason.fix for reason in reasons)),
    )


def _unknown_name(needs: Pod, view: View) -> Finding | None:
    """For a pod that selects a pool, a group or a node that does not exist."""
    pools = [pool.name for pool in view.pools]
    labels = {key for pool in view.pools for key in pool.next_node.labels}
    groups = [key.removeprefix(GROUP_PREFIX) for key in labels if key.startswith(GROUP_PREFIX)]
    nodes = [machine.name for machine in view.machines]
    only_term = needs.affinity[0] if len(needs.affinity) == 1 else ()
    for key, operator, values in chain(needs.selector, only_term):
        noun, names, known = "pool", list(values or ()), pools
        if key.startswith(GROUP_PREFIX):
            noun, names, known = "group", [key.removeprefix(GROUP_PREFIX)], groups
        elif key == HOSTNAME:
            noun, known = "node", nodes
        elif key != POOL_LABEL:
            continue
        if operator == "In" and names and not set(names) & set(known):
            return Finding(
                "stuck",
                "It fits no pool, and stays Pending.",
                rule="no-pool",
                detail=f"It selects the {noun} {listed(names)}, which the cluster does not have."
                + did_you_mean(names[0], known),
                fixes=[
                    "correct the selector",
                    f"add the {noun} to the stack file, and run `pulumi up`" * (noun != "node"),
                ],
            )
    return None


def about_groups(options: Options) -> Iterator[str]:
    """Names the members of the pod's group that it cannot fall back on."""
    required = chain(options.needs.selector, *options.needs.affinity)
    for key in dict.fromkeys(each.key for each in required if each.key.startswith(GROUP_PREFIX)):
        members = [pool for pool in options.reasons if key in pool.next_node.labels]
        unfit = [pool for pool in members if rules_out(options.reasons[pool])]
        if unfit and len(unfit) < len(members):
            yield f"It fits only some pools of the group {key.removeprefix(GROUP_PREFIX)}."
            for pool in unfit[:MAX_POOLS]:
                yield from (f"On {pool.name}, it {reason}." for reason in options.reasons[pool])


def why_blocked(options: Options, view: View) -> Finding:
    """Pools fit the pod, and none of them can get a node."""
    # A pool with nodes is the pod's best hope, and a parked one its least.
    pools = sorted(options.pools, key=lambda pool: (not pool.state.alive, pool.pool.is_parked))
    main = pools[0]
    detail = [line for pool in pools[:MAX_POOLS] for line in describe(pool, view)]
    if others := pools[MAX_POOLS:]:
        detail.append(f"Nor can {listed([pool.name for pool in others])} get one.")
    is_coming = any(pool.coming(options.machines) for pool in pools)
    if is_coming:
        detail.append("Older pods will fill the node that is on its way.")
    elif unfit := [each for each in main.machines if each not in options.machines]:
        reasons = why_not(options.needs, unfit[0].empty)
        detail += [f"Node {unfit[0].name} is of no use to it: it {each}." for each in reasons]
    level = "queued" if is_coming else options.level
    outcome = "waits for another pod to end" if level == "queued" else "stays Pending"
    where = f"pool {main.name} can get no" if len(pools) == 1 else "no pool that fits it can get a"
    return Finding(
        level,
        f"It {outcome}, because {where} {'further ' * bool(main.state.alive)}node.",
        main.name,
        rule=main.obstacles[0].kind,
        detail=detail,
        fixes=[
            _fallback(options.needs, main, view),
            *_fixes(main, view),
            "wait for a pod there to end" * (level == "queued"),
        ],
    )


def describe(pool: PoolView, view: View) -> Iterator[str]:
    """Why the pool gets no node, and what fills those that it has."""
    for each in pool.obstacles:
        yield f"{pool.name}: {each}{_users(pool, view) if each.kind == 'quota-used' else ''}."
    pods = [pod for machine in pool.machines for pod in machine.pods if not pod.comes_with_its_node]
    if pods and pool.obstacles:
        yield f"It runs {listed(pods)}."


def _fixes(pool: PoolView, view: View) -> list[str]:
    """For the main obstacle. Any other may have to go first."""
    kinds = [each.kind for each in pool.obstacles]
    supply = Supply(view.account, pool.pool.type, pool.pool.zone)
    ask = (
        f"ask Scaleway to raise {quota_name(supply.type)} in {supply.zone} "
        f"to {len(supply.servers) + 1}"
    )
    other_pool = "select another pool: `poolctl fit` names one that can start"
    key = f"pools.{pool.name}"
    declared = view.stack.enabled_pools.get(pool.name) if view.stack else None
    clear = [f"{RUN_FIX} to clear the stuck node"] if "jammed" in kinds else []
    if kinds[0] in ("parked", "at-maximum"):
        if declared and declared.max_nodes > pool.pool.max_nodes:
            when = " once stock and quota allow" if kinds[1:] else ""
            return [f"{RUN_FIX}{when}, to give the pool its bounds back", other_pool]
        if kinds[0] == "parked" and declared:
            return [f"remove autoscaling: false and size from {key}, which park it", other_pool]
        if kinds[0] == "parked" or "out-of-stock" in kinds:
            return [other_pool, *clear]
        first = f"{ask}, and then " if {"quota-used", "zero-quota"} & set(kinds) else ""
        size = "maxSize" if pool.pool.autoscaling else "size"
        return [f"{first}set {key}.{size}: {pool.pool.max_nodes + 1}"]
    fixes: dict[Kind, list[str]] = {
        "not-sold": [f"give {key} another type or zone: `poolctl fit` lists those that fit"],
        "end-of-service": [f"give {key} another type: `poolctl fit` lists those that fit"],
        "zero-quota": [other_pool, ask],
        "quota-used": ["free one of the servers that use the quota", ask],
        "out-of-stock": [other_pool, "wait for stock"],
        "jammed": [],
        "pool-status": ["run `poolctl doctor`"],
    }
    return [*fixes[kinds[0]], *clear]


def _fallback(needs: Pod, pool: PoolView, view: View) -> str:
    if all(each.kind != "out-of-stock" for each in pool.obstacles):
        return ""
    by_size = Pod(
        requests=needs.requests, claimed_gpus=needs.claimed_gpus, tolerations=needs.tolerations
    )
    others = [
        each.pool
        for each in view.pools
        if not why_not(by_size, each.next_node) and not each.obstacles
    ]
    return suggest_group(pool.pool, reversed(others), view.groups, view.account) or ""


def _users(pool: PoolView, view: View) -> str:
    names = {each.state.pool.id: f"in pool {each.name}" for each in view.pools}
    others = {
        each.id: f"in cluster {each.name}" for each in view.account.clusters(view.cluster.region)
    }
    places = Counter(
        names.get(server.pool_id or "")
        or others.get(server.cluster_id or "")
        or (f"in cluster {server.cluster_id}" if server.cluster_id else "outside Kapsule")
        for server in Supply(view.account, pool.pool.type, pool.pool.zone).servers
    )
    users = [f"{counted(count, 'server')} {place}" for place, count in places.most_common()]
    return f", by {listed(users)}"
