"""The pools and nodes that fit a Pending pod, and why they give it no place."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from capacity.availability import Kind, Supply
from capacity.candidates import Attempt
from capacity.fallback import suggest_group
from capacity.nearest import nearest, unfit_members
from capacity.nodes import NodeTemplate
from capacity.placement import rules_out, why_not
from capacity.pods import HOSTNAME, Pod
from capacity.room import Room, most_pods
from capacity.scaleway.names import quota_name
from capacity.scheduling import POOL_LABEL
from capacity.selectors import required
from capacity.text import counted, listed
from policies.findings import Finding, Level
from poolctl.why.attachments import Tie
from poolctl.why.view import LivePod, Machine, PoolView, View

RUN_FIX = "run `poolctl doctor --fix`"
MAX_POOLS = 3  # that one answer tells of


@dataclass(frozen=True, eq=False)
class PodOptions:
    """Where a pod could run."""

    needs: Pod
    ties: tuple[Tie, ...]
    attempts: dict[PoolView, Attempt]  # on each pool's next node
    pools: list[PoolView]  # whose next node fits, in the autoscaler's order
    machines: list[Machine]  # that fit, or would once their work is gone

    @cached_property
    def level(self) -> Level:
        """For a pod that gets no new node."""
        return "queued" if self.has_room_without(lambda pod: pod.ends) else "stuck"

    @cached_property
    def room(self) -> Room | None:
        """For pods of its kind, with every pool at its maximum."""
        return most_pods(list(self.attempts.values())) if self.pools else None

    def has_room_without(self, leaves: Callable[[LivePod], bool]) -> bool:
        """Whether some pods leave a node that is up, and so make room on it."""
        for machine in self.machines:
            rest = [pod for pod in machine.pods if not leaves(pod)]
            if rest != machine.pods and not rules_out(why_not(self.needs, machine.left_by(rest))):
                return True
        return False


def find_options(needs: Pod, ties: tuple[Tie, ...], is_daemon: bool, view: View) -> PodOptions:
    def reaches(node: NodeTemplate) -> bool:
        return all(tie.allows(node) for tie in ties)

    attempts = {pool: pool.candidate.attempt(needs) for pool in view.pools}
    pools = [pool for pool in view.pools if not attempts[pool].fails and reaches(pool.next_node)]
    machines = [
        each
        for each in view.machines
        if not rules_out(why_not(needs, each.empty if is_daemon else each.idle))
        and reaches(each.empty)
    ]
    return PodOptions(needs, ties, attempts, pools, machines)


def why_no_pool(options: PodOptions, view: View) -> Finding:
    """No new node would fit the pod."""
    untied = [pool for pool, attempt in options.attempts.items() if not attempt.fails]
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
    summary = "It fits no pool, and stays Pending."
    for key, operator, names in required(options.needs):
        is_by_name = (key, operator) == (HOSTNAME, "In")
        if is_by_name and names and not any(view.find("Node", name) for name in names):
            line = f"It selects the node {listed(names)}, which the cluster does not have."
            fix = f"select a pool with {POOL_LABEL}, in place of a node"
            return Finding("stuck", summary, rule="no-pool", detail=line, fixes=fix)
    detail, fixes, name, reasons = nearest(list(options.attempts.values()))
    rule = "claim" if {reason.kind for reason in reasons} == {"claim"} else "no-pool"
    return Finding("stuck", summary, name, rule=rule, detail=detail, fixes=fixes)


def about_groups(options: PodOptions) -> Iterator[str]:
    """Names the members of the pod's group that it cannot fall back on."""
    for group, unfit in unfit_members(list(options.attempts.values())).items():
        yield f"It fits only some pools of the group {group}."
        yield from unfit.detail


def why_blocked(options: PodOptions, view: View) -> Finding:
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
        reasons = why_not(options.needs, unfit[0].idle)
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
            *fixes_for(main, view),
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


def fixes_for(pool: PoolView, view: View) -> list[str]:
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
