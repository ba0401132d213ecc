"""What the admission policies tell a pod: the first step of `placement_cel` that leaves it no pool, and the fix."""

from collections.abc import Iterable, Iterator, Sequence

from capacity.nodes import NodeTemplate
from capacity.quantities import GIB
from capacity.scheduling import GPU, GROUP_PREFIX, POOL_LABEL
from capacity.text import printable
from pools.components.in_cluster.cel import literal, tidy
from pools.components.in_cluster.placement_cel import exceeds, holds, tolerated
from pools.components.in_cluster.pool_table import PLENTY

Validation = dict[str, str]

NAMES_SHOWN = 20  # The API server drops a message of more than 5 KiB.
PENDING = "This pod would stay Pending"

_NEED = """need.operator == 'In' && size(need.values) == 1 ? string(need.key + '=' + need.values[0])
    : string(need.key + ' ' + need.operator
    + (has(need.values) ? ' (' + need.values.map(value, string(value)).join(', ') + ')' : ''))"""
NO_SUCH_POOL = f"""'it selects ' + variables.terms.map(term, term.map(need, {_NEED}).join(', ')).join(' or ')
    .replace({literal(POOL_LABEL + "=")}, 'the pool ') + ', and no such pool exists. Correct the selector.'"""


class Validations:
    def __init__(self, nodes: Sequence[NodeTemplate]) -> None:
        self._all = f"Pools at the last `pulumi up`: {_names(nodes)}."
        self._gpu = _names(node for node in nodes if GPU in node.capacity)
        self._whole_gpus = {
            printable(node.pool): float(node.whole_gpus)
            for node in nodes
            if node.slices.is_shared and node.from_zero and node.whole_gpus
        }
        self._dra = _names(node for node in nodes if node.dra_gpus != 0)

    def certain(self) -> Iterator[Validation]:
        """Only an edit to the pod or to the pools can fix these, so they may deny."""
        yield self._check(
            "size(variables.selected) > 0", "it selects a pool that does not exist.", NO_SUCH_POOL
        )
        fix = (
            f"Select a pool that does: {self._gpu}."
            if self._gpu
            else "Add a GPU pool with the device plugin."
        )
        lack = _lack(f"it asks for {GPU}", "variables.selected", "offers none", fix)
        yield self._check(_leaves_a_pool("selected", "withGpus"), *lack)
        yield self._check(
            _leaves_a_pool("withGpus", "bigEnough"), *_too_big("withGpus", "capacity", "has")
        )
        is_tolerated = _leaves_a_pool("bigEnough", "tolerated")
        yield self._check(
            f"variables.mayGainTolerations || {is_tolerated}", *_untolerated("variables.bigEnough")
        )

    def of_a_claim(self) -> Iterator[Validation]:
        """These are certain too. They need the variable `claimsGpus`."""
        fix = f"select a DRA pool: {self._dra}." if self._dra else "give a GPU pool gpuAccess: dra."
        fix = f"Ask for {GPU} on a GPU pool instead, or {fix}"
        serving = "variables.bigEnough.filter(pool, pool.servesClaims)"
        yield self._check(
            f"!variables.claimsGpus || size(variables.bigEnough) == 0 || size({serving}) > 0",
            *_lack("it brings a GPU claim", "variables.bigEnough", "cannot serve one", fix),
        )
        yield self._check(
            f"""!variables.claimsGpus || variables.mayGainTolerations || size(variables.tolerated) == 0
            || size({serving}) == 0 || variables.tolerated.exists(pool, pool.servesClaims)""",
            *_untolerated(serving),
        )

    def uncertain(self) -> Iterator[Validation]:
        """These rest on an assumption, or on what can change without an `up`, so they only ever warn."""
        yield self._check(
            f"!variables.mayGainTolerations || {_leaves_a_pool('bigEnough', 'tolerated')}",
            *_untolerated("variables.bigEnough"),
            start=f"{PENDING} unless a queue, "
            "a RuntimeClass or an admission plugin adds a toleration",
        )
        yield self._check(
            _leaves_a_pool("served", "roomy"),
            *_too_big("served", "allocatable", "leaves pods"),
            start=f"{PENDING} if a node keeps what guardrails.nodeReserve assumes",
        )
        fix = "Remove that, and select the pool by its name. Or set the pool's minSize to 1."
        yield self._check(
            _leaves_a_pool("roomy", "wakeable"),
            f"it needs a label or a resource that an empty pool does not show. {fix}",
            f"""'it needs ' + variables.afterBoot[0] + ', which a node gets only after it boots, if at all, so the '
            + 'autoscaler would not wake the empty pool ' + variables.roomy[0].name + {literal(f". {fix}")}""",
        )
        if self._whole_gpus:
            reason = (
                "it asks for more slices than a node has GPUs. "
                f"Ask for one {GPU}, or set the pool's minSize to 1."
            )
            yield self._check(
                f"""size(variables.wakeable) == 0 || variables.wakeable.exists(pool,
                !variables.requests.exists(asked, asked.name == {literal(GPU)}
                && asked.amount > {literal(self._whole_gpus)}[?string(pool.name)].orValue({PLENTY})))""",
                reason,
                literal(reason),
                start="This pod may not wake its pool",
            )
        yield self._check(
            _leaves_a_pool("wakeable", "available"),
            "its pool is parked or has no quota.",
            "'the pool ' + variables.wakeable[0].name + ' ' + variables.wakeable[0].obstacle",
            start=f"{PENDING} for now",
        )
        selects_a_group = f"""variables.allTerms.all(term, term.exists(need,
            need.key.startsWith({literal(GROUP_PREFIX)}) && need.operator in ['In', 'Exists']))"""
        yield self._check(
            f"""!{selects_a_group} || size(variables.available) == 0
            || size(variables.roomy) == size(variables.selected)""",
            "it cannot fall back on the others.",
            """'it cannot fall back on ' + variables.selected.map(pool, string(pool.name))
            .filter(name, !variables.roomy.exists(pool, pool.name == name)).join(', ')
            + '. Run `poolctl check -f` on it to see why.'""",
            start="This pod fits only some pools of its group",
        )

    def _check(
        self, passes: str, reason: str, detailed_reason: str, start: str = PENDING
    ) -> Validation:
        """The plain reason stands in when the detailed one is too long."""
        return {
            "expression": tidy(passes),
            "message": f"{start}: {reason} {self._all}",
            "messageExpression": tidy(
                f"{literal(start + ': ')} + {detailed_reason} + {literal(' ' + self._all)}"
            ),
        }


def _leaves_a_pool(before: str, after: str) -> str:
    """A step is silent when an earlier one has left no pool, so a pod gets one message."""
    return f"size(variables.{before}) == 0 || size(variables.{after}) > 0"


def _lack(need: str, pools: str, lack: str, fix: str) -> tuple[str, str]:
    which = f"(size({pools}) == 1 ? 'the pool ' + {pools}[0].name : 'each pool that it selects')"
    detail = f"{literal(f'{need}, and ')} + {which} + {literal(f' {lack}. {fix}')}"
    return f"{need}, and its pool {lack}. {fix}", detail


def _untolerated(pools: str) -> tuple[str, str]:
    """Names the first pool that has room for the pod, if one has."""
    pool = f"({pools}.filter(pool, {holds('pool.allocatable')}) + {pools})[0]"
    missing = f"""{pool}.taints.filter(taint, !{tolerated("taint")}).map(taint,
        '{{key: "' + taint.key + '", value: "' + taint.value + '", effect: ' + taint.effect + '}}').join(', ')"""
    detail = (
        f"'it lacks a toleration for the pool ' + {pool}.name + '. "
        f"Add to its tolerations: ' + {missing} + '.'"
    )
    return "it lacks its pool's toleration.", detail


def _too_big(step: str, amounts: str, has: str) -> tuple[str, str]:
    """Names the last pool, which is the most expensive and so most often the biggest."""
    pools = f"variables.{step}"
    pool = f"{pools}[size({pools}) - 1]"
    shortfalls = f"""variables.requests.filter(asked, {exceeds(f"{pool}.{amounts}")}).map(asked,
        {_shown("asked.amount")} + ' of ' + string(asked.name) + ', and the pool ' + string({pool}.name)
        + {literal(f" {has} ")} + {_shown(f"{pool}.{amounts}[asked.name]")})[0]"""
    others = f"(size({pools}) > 1 ? ' No other pool that is open to it is big enough.' : '')"
    bigger = f"""(variables.pools.filter(pool, {holds("pool.allocatable")})
        .map(pool, 'select the pool ' + string(pool.name)) + ['add a pool of a bigger type'])[0]"""
    detail = f"'it needs ' + {shortfalls} + '.' + {others} + ' Ask for less, or ' + {bigger} + '.'"
    return (
        "it needs more than a node of its pool has. Ask for less, or select a bigger pool.",
        detail,
    )


def _shown(amount: str) -> str:
    """An amount of the resource `asked`, rounded as `why_not` rounds it."""
    gibibytes = f"string(double(int({amount} / {GIB / 10} + 0.5)) / 10.0) + ' GiB'"
    number = f"string(double(int({amount} * 1000.0 + 0.5)) / 1000.0)"
    return f"(asked.name in ['memory', 'ephemeral-storage'] ? {gibibytes} : {number})"


def _names(nodes: Iterable[NodeTemplate]) -> str:
    names = sorted(printable(node.pool) for node in nodes)
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more
