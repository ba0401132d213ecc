from dataclasses import replace

import pytest

from capacity.live import LiveAccount
from pools.changes import Change
from pools.changes.stock_outs import caps
from pools.spec import StackSpec
from tests.stacks import COMPILE, TODAY, bring_up, check, production, summarize

TYPE = "POP2-HC-32C-64G"
PARKED, CAPPED = {"autoscaling": False, "size": 0}, {"minSize": 1, "maxSize": 1}


@pytest.mark.parametrize(
    ("live", "last_declared", "file", "held_at"),
    [
        (PARKED, (0, 4), {}, (0, 0)),
        (PARKED, (0, 0), {}, None),  # The file parked it, and now wakes it.
        (PARKED, (0, 0), {"minSize": 1}, (0, 0)),  # Likewise, but `up` would wait for a node.
        (PARKED, (0, 4), {"rootVolumeGb": 300}, None),
        (PARKED, None, {"minSize": 1}, (0, 0)),
        (CAPPED, (2, 4), {"minSize": 2}, (1, 1)),
        (CAPPED, (0, 4), {}, (0, 1)),
        (CAPPED, (1, 1), {"minSize": 2}, None),  # An edit, which is for `out-of-stock` to refuse.
        (CAPPED, (1, 1), {"minSize": 1}, None),  # A higher maximum needs no node.
        (CAPPED, None, {"minSize": 2}, None),
        ({"autoscaling": False, "size": 1}, (3, 3), {"autoscaling": False, "size": 3}, (1, 1)),
    ],
)
def test_which_pools_are_held_in_a_stock_out(api, cloud, live, last_declared, file, held_at):
    owned = bring_up(cloud, production(pools={COMPILE: live}))
    owned = replace(owned, declared_bounds={COMPILE: last_declared} if last_declared else {})
    stack = StackSpec.from_sections(production(pools={COMPILE: file}))

    def held():
        hold = caps(Change.of(stack, LiveAccount(), TODAY, owned)).get(COMPILE)
        return hold and (hold.spec.min_nodes, hold.spec.max_nodes)

    assert held() is None
    cloud.stock[TYPE] = "shortage"
    assert held() == held_at
    cloud.quota[TYPE] = 0
    assert held() is None


@pytest.mark.parametrize(("in_state", "warns"), [({}, True), (PARKED, False), (None, True)])
def test_a_parked_pool_that_up_would_not_wake_gets_a_warning(api, cloud, in_state, warns):
    owned = bring_up(cloud, production(pools={COMPILE: in_state or {}}))
    cloud.pool(COMPILE).update(autoscaling=False, max_size=0)
    findings = check(production(), None if in_state is None else owned)
    assert summarize(findings) == [("warn", "out-of-stock", COMPILE)] * warns
    assert check(production(pools={COMPILE: PARKED}), owned) == []
