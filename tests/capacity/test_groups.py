import random
from itertools import combinations

import pytest

from capacity.groups import InvalidGroups, check_groups, rank_pools, ranking_price

PRICES = {"platform": 0.04, "cpu": 0.85, "cpu-b": 0.85, "l40s": 1.47, "memory": 1.65, "h100": 2.87, "sxm": 6.0}


def in_order(groups):
    ranks = rank_pools(PRICES, groups)
    return [[pool for pool in PRICES if ranks[pool] == rank] for rank in range(max(ranks.values()) + 1)]


def test_without_groups_the_cheapest_is_first_and_equal_prices_share_a_rank():
    assert in_order({}) == [["platform"], ["cpu", "cpu-b"], ["l40s"], ["memory"], ["h100"], ["sxm"]]


def test_a_cheaper_member_moves_behind_the_one_that_is_preferred():
    order = in_order({"training": ["h100", "dropped", "l40s"], "build": ["cpu-b", "cpu"]})
    assert order == [["platform"], ["cpu-b"], ["cpu"], ["memory"], ["h100"], ["l40s"], ["sxm"]]


def test_any_groups_that_agree_keep_their_order_and_leave_the_other_pools_by_price():
    rng = random.Random(1)
    for _ in range(300):
        prices = {f"p{number}": rng.randint(1, 5) for number in range(10)}
        wanted = rng.sample(list(prices), 7)
        groups = {f"g{number}": sorted(rng.sample(wanted, 3), key=wanted.index) for number in range(3)}
        ranks = rank_pools(prices, groups)
        assert all(ranks[a] < ranks[b] for members in groups.values() for a, b in combinations(members, 2))
        for other in prices.keys() - set(wanted):
            assert all(ranks[other] < ranks[pool] for pool in prices if prices[other] < prices[pool])


@pytest.mark.parametrize(
    ("groups", "parts"),
    [
        ({"a": ["x", "y"], "b": ["y", "x"]}, ["a puts x before y", "b puts y before x"]),
        ({"a": ["x", "y", "z"], "b": ["z", "x"], "fine": ["x"]}, ["a puts x before z", "b puts z before x"]),
        (
            {"a": ["x", "y"], "b": ["y", "z"], "c": ["z", "x"]},
            ["a puts x before y", "b puts y before z", "c puts z before x"],
        ),
        ({"a": ["x", "y", "x"]}, ["the group a names x 2 times"]),
        ({"a": []}, ["the group a needs a list of pools"]),
        ({"a": "x"}, ["the group a needs a list of pools"]),
        ({"a b": ["x"]}, ["would be the label group.kapsule-pools/a b"]),
        ({"a": ["xx"]}, ["names xx, and there is no such pool. Did you mean x?"]),
    ],
)
def test_errors_are_named(groups, parts):
    with pytest.raises(InvalidGroups) as error:
        check_groups(groups, ["x", "y", "z"])
    assert all(part in str(error.value) for part in parts)


def test_orders_clash_only_over_pools_that_exist():
    groups = {"a": ["h100", "off"], "b": ["off", "h100"]}
    check_groups(groups, disabled=["off"])
    assert rank_pools(PRICES, groups) == rank_pools(PRICES, {})
    with pytest.raises(InvalidGroups):
        rank_pools(PRICES | {"off": 1}, groups)


def test_a_type_with_no_price_is_ranked_by_its_name():
    types = ["DEV1-L", "POP2-HC-32C-64G", "L40S-1-48G", "H100-1-80G", "H100-SXM-8-80G"]
    prices = [ranking_price(type, None) for type in types]
    assert prices == sorted(set(prices))
