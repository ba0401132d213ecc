"""Carries a plan out. This is the only code that writes to the cloud outside Pulumi."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from capacity.errors import Busy, NotFound, Unavailable
from capacity.live import LiveAccount
from capacity.pool_state import PoolState, pool_states
from capacity.scaleway.records import LiveCluster, LivePool
from poolctl.doctor.plan import CHANGEABLE, PoolFix, Removal, Setting, Step, undo
from poolctl.markup import note

PATIENCE_SECONDS = 120.0  # for Scaleway to carry out one step
PAUSE_SECONDS = 3.0


class Fixer:
    def __init__(self, cluster: LiveCluster, fresh_account: Callable[[], LiveAccount]) -> None:
        self._cluster, self._fresh_account = cluster, fresh_account
        self._changed: set[str] = set()  # the ids of the pools whose settings this run has changed

    def apply(self, fix: PoolFix) -> bool:
        """False if it stopped short."""
        pool, is_done = fix.state.pool, False
        try:
            is_done = all(self._take(step, pool) for step in self._steps(fix))
        finally:
            if not is_done and pool.id in self._changed:
                self._undo(pool)
        for state in self._watch(pool) if is_done else ():
            # A pool's status may lag behind its nodes. With one that is not ready, there is no
            # recovery to wait for.
            if state.pool.status == "ready" or len(state.ready) < len(state.nodes):
                break
        return is_done

    def _steps(self, fix: PoolFix) -> Iterator[Step]:
        """The plan's steps, and the removal of any failed node that has replaced a planned one.

        The autoscaler deletes failed nodes too, and a pool at its minimum then gets another.
        """
        removals = [step for step in fix.steps if isinstance(step, Removal)]
        for step in fix.steps:
            yield step
            if step in removals[-1:] and (state := self._look(fix.state.pool)):
                yield from map(Removal, state.failed)

    def _take(self, step: Step, pool: LivePool) -> bool:
        obstacle = self._attempt(step, pool)
        note(
            f"{pool.name}: did not {step}: {obstacle}."
            if obstacle
            else f"{pool.name}: done: {step}."
        )
        return not obstacle

    def _undo(self, pool: LivePool) -> None:
        """Half a fix would keep live nodes from ever scaling down.

        An empty pool is better left frozen.
        """
        with suppress(Unavailable):
            if (state := self._look(pool)) and state.alive and self._take(undo(pool), pool):
                return
        note(f"{pool.name}: the earlier steps stand. Run `poolctl doctor --fix` again.")

    def _attempt(self, step: Step, pool: LivePool) -> str | None:
        """Why the step was not taken, or did not finish.

        The plan may be minutes old, so a new look comes first.
        """
        was_sent, last_danger = False, None
        for state in self._watch(pool):
            if state.unlisted:
                # The node list is short, so it shows neither that a step is done nor that it is
                # safe.
                continue
            if step.is_done(state):
                return None
            if was_sent or not step.is_due(state):
                continue
            if state.pool.status not in CHANGEABLE:
                return f"the pool's status is now {state.pool.status}"
            if danger := step.danger(state):
                # Pools and nodes are two requests, and a change between the two can look like a
                # danger once.
                if danger == last_danger:
                    return danger
                last_danger = danger
                continue
            was_sent = self._send(step, pool)
            if was_sent and (isinstance(step, Setting) or self._is_removed(step, pool)):
                return None
        if not self._look(pool):
            return "the pool is gone"
        return last_danger or f"it is not done after {PATIENCE_SECONDS:g} s"

    def _is_removed(self, step: Removal, pool: LivePool) -> bool:
        state = self._look(pool)
        return bool(state and not state.unlisted and step.is_done(state))

    def _send(self, step: Step, pool: LivePool) -> bool:
        """False if it has to be sent again."""
        account = self._fresh_account()
        try:
            if isinstance(step, Removal):
                with suppress(NotFound):
                    # The autoscaler or another run was quicker, as the next look will show.
                    account.delete_node(self._cluster, step.node)
            else:
                account.update_pool(self._cluster, pool, **step.changes)
                self._changed.add(pool.id)
        except Busy:
            return False
        except Unavailable as error:
            raise Unavailable(f"Pool {pool.name}: could not {step}. {error}") from None
        return True

    def _watch(self, pool: LivePool) -> Iterator[PoolState]:
        """New looks at a pool, until it is gone or patience runs out."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while state := self._look(pool):
            yield state
            if time.monotonic() >= deadline:
                return
            note(f"{pool.name}: waiting for Scaleway.")
            time.sleep(PAUSE_SECONDS)

    def _look(self, pool: LivePool) -> PoolState | None:
        states = pool_states(self._fresh_account(), self._cluster, [pool.id])
        return next((state for state in states if state.pool.id == pool.id), None)
