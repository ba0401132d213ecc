"""The edit to the stack file for a pool that its quota cannot cover.

A stock-out passes, and needs none.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import yaml

from capacity.pool_state import PoolState
from capacity.pools import Pool
from capacity.scaleway.tags import LABEL_NAME
from capacity.text import counted
from policies.settings.sections import NAMESPACE
from poolctl.doctor.examination import Examination
from pools.spec import PoolSpec, StackSpec
from pools.spec.kinds import burst_kind_for

# Each trial runs every rule on the whole stack, so a thousand pools over their quota must not each
# get one.
MAX_TRIALS = 30


@dataclass(frozen=True)
class Edit:
    pool: str
    entry: dict[str, Any]  # all of it, to take the place of the pool's present one
    notes: list[str] = field(default_factory=list)


class Advice(NamedTuple):
    words: str  # an instruction, with no full stop
    changes: dict[str, Any]  # to the pool's entry


class Advisor:
    """Advises only edits that stop no running node, and that the rules pass."""

    def __init__(self, exam: Examination) -> None:
        self._facts, self._trials = exam, 0
        self._states = {state.pool.id: state for state in exam.states}
        self._advice = cache(self._find_advice)

    def advice(self, state: PoolState) -> Advice | None:
        return self._advice(state.pool.id)

    def fixes(self, state: PoolState) -> list[str]:
        advice = self.advice(state)
        return [advice.words] if advice else []

    def edits(self) -> list[Edit]:
        states = (state for state in self._facts.states if state.pool.status != "deleting")
        return list(filter(None, map(self._edit, states))) if self._facts.stack else []

    def _edit(self, state: PoolState) -> Edit | None:
        exam, live = self._facts, state.pool
        if not (declared := exam.declared(state)):
            if not live.is_parked or not re.fullmatch(LABEL_NAME, live.name):
                return None
            entry = {
                "kind": burst_kind_for(live.node_type),
                "type": live.node_type,
                "enabled": False,
            }
            why = f"{live.name} is not in the stack file, so `pulumi up` never wakes it."
            return Edit(live.name, entry, [f"{why} The entry records it as dropped."])
        if (
            exam.is_lowered(state)
            and self.outgrows_its_quota(state)
            and (advice := self.advice(state))
        ):
            return Edit(live.name, _entry(declared, advice.changes))
        return None

    def outgrows_its_quota(self, state: PoolState) -> bool:
        """Servers outside the cluster come and go, and a waiver says that the risk is known."""
        quota, demand = self._facts.supply(state).quota, self._facts.demand(state, as_declared=True)
        if quota is None or (quota and self._facts.is_waived("quota-headroom", state)):
            return False
        return demand.total - demand.outside > quota

    def _find_advice(self, pool_id: str) -> Advice | None:
        state = self._states[pool_id]
        return next((each for each in self._candidates(state) if self._passes(state, each)), None)

    def _candidates(self, state: PoolState) -> Iterator[Advice]:
        """The smallest edit first."""
        exam, running, declared = self._facts, state.running, self._facts.declared(state)
        pool = exam.wanted(state) or Pool.of_live(state.pool)
        quota = exam.supply(state).quota or 0
        excess = exam.demand(state, as_declared=True).total - quota
        if quota and 0 < (target := max(int(pool.max_nodes - excess), running)) < pool.max_nodes:
            yield _lower(pool, target, running)
        if quota and pool.surge and (pool.surge >= excess or pool.max_nodes <= running):
            pace = max(declared.upgrade_policy.max_unavailable if declared else 1, 1)
            yield Advice(
                "Set its maxSurge to 0", {"upgradePolicy": {"maxUnavailable": pace, "maxSurge": 0}}
            )
        if running and not quota and not pool.min_nodes == pool.max_nodes == running:
            words = (
                f"Hold it at its {counted(running, 'running node')} (autoscaling: false, "
                f"size: {running})"
            )
            yield Advice(words, _fixed_at(running))
        if running:
            return
        if not (declared and exam.stack and declared.is_protected_in(exam.stack.cluster)):
            yield Advice("Drop it (enabled: false)", {"enabled": False})
        yield Advice("Park it (autoscaling: false, size: 0)", _fixed_at(0))

    def _passes(self, state: PoolState, advice: Advice) -> bool:
        """The edit leaves no block on its pool, and adds none elsewhere."""
        exam, name = self._facts, state.pool.name
        if not exam.stack or not exam.wanted(state):
            return True
        self._trials += 1
        if self._trials > MAX_TRIALS:
            return False
        sections = {key: getattr(exam.stack, key) for key in StackSpec.model_fields}
        pool = PoolSpec.model_validate(_entry(exam.stack.pools[name], advice.changes))
        sections["pools"] = exam.stack.pools | {name: pool}
        edited = StackSpec.model_construct(**sections)
        unrelated = {(each.rule, each.pool) for each in exam.blocks if each.pool != name}
        return all((each.rule, each.pool) in unrelated for each in exam.blocks_of(edited))


def _lower(pool: Pool, target: int, running: int) -> Advice:
    keys = (
        ["size"]
        if not pool.autoscaling
        else ["maxSize"]
        if target >= pool.min_nodes
        else ["minSize", "maxSize"]
    )
    keeps = f", which keeps its {counted(running, 'running node')}" if target == running else ""
    return Advice(f"Set its {' and '.join(keys)} to {target}{keeps}", dict.fromkeys(keys, target))


def _fixed_at(size: int) -> dict[str, Any]:
    return {"autoscaling": False, "size": size}


def _entry(declared: PoolSpec, changes: dict[str, Any]) -> dict[str, Any]:
    return declared.model_dump(mode="json", by_alias=True, exclude_unset=True) | changes


def as_yaml(changes: list[Edit]) -> str:
    """One line for each pool."""
    entries = (
        yaml.dump(
            {edit.pool: edit.entry},
            Dumper=_Dumper,
            default_flow_style=True,
            sort_keys=False,
            width=10**9,
        )
        for edit in changes
    )
    return "\n".join(
        ["config:", f"  {NAMESPACE}:pools:", *(f"    {entry.strip()[1:-1]}" for entry in entries)]
    )


class _Dumper(yaml.SafeDumper):
    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, str) and not data[:1].isalpha():
            # Pulumi reads 1e3 as a number, and PyYAML does not.
            return self.represent_scalar("tag:yaml.org,2002:str", data, '"')
        return super().represent_data(data)
