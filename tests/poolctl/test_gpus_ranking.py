"""The choice of a pool, without the API."""

from datetime import UTC, datetime, timedelta

import pytest

from capacity.pool_state import PoolState
from capacity.quantities import GIB
from capacity.scaleway.records import InstanceType, LiveCluster, LiveNode, LivePool, Server
from capacity.snapshot import Facts, Snapshot, ZoneFacts
from poolctl.gpus.ranking import Criteria, figures, rank
from poolctl.gpus.survey import candidate_of

NOW = datetime(2026, 7, 30, tzinfo=UTC)
CLUSTER = LiveCluster(id="c", region="fr-par", name="ci", status="ready", version="1.36.5")
TYPES = {
    "H100-1-80G": ("H100-PCIe", 1, 80, 2.8665),
    "H100-SXM-2-80G": ("H100-SXM", 2, 80, 6.6198),
    "L40S-1-48G": ("L40S", 1, 48, 1.469916),
    "L40S-4-48G": ("L40S", 4, 48, 5.879664),
    "L4-1-24G": ("L4", 1, 24, 0.7875),
    "X9-1-512G": ("X9", 1, 512, 0),
}


def candidate(
    type="L4-1-24G",
    *nodes,
    name=None,
    stock="available",
    quota=1,
    in_use=0,
    age=1,
    retired=False,
    sold=True,
    cluster=CLUSTER,
    **pool,
):
    model, gpus, gib, price = TYPES[type]
    gpu = {"gpus": gpus, "gpu_name": model, "gpu_memory": gib * GIB}
    entry = InstanceType(name=type, cpus=8, memory=GIB, hourly_price=price, end_of_service=retired, **gpu)
    pool = {"status": "ready", "autoscaling": True, "size": len(nodes), "min_size": 0, "max_size": 1} | pool
    live = LivePool(id="p", name=name or type, version="1.36.5", node_type=type, zone="fr-par-2", **pool)
    made = NOW - timedelta(minutes=age)
    nodes = [LiveNode(id=str(n), pool_id="p", name="n", status=each, created_at=made) for n, each in enumerate(nodes)]
    zone = ZoneFacts(
        catalog=[entry] if sold else [], stock={type: stock} if stock else {}, servers=[Server(type=type)] * in_use
    )
    limits = {} if quota is None else {"fr-par-2": quota}
    account = Snapshot(
        Facts(
            format_version=1,
            taken_at=NOW,
            region="fr-par",
            quotas={type: limits},
            versions=[],
            zones={"fr-par-2": zone},
            clusters=[],
        )
    )
    return candidate_of(cluster, PoolState(live, tuple(nodes), NOW), account, None)


def order(candidates, **criteria):
    return [each.candidate.name for each in rank(candidates, Criteria(**criteria)) if each.outcome != "unusable"]


@pytest.mark.parametrize(
    ("pool", "reason"),
    [
        (candidate(), "it can start a node"),
        (candidate(stock="scarce"), "it can start a node, though stock is low"),
        (candidate(quota="unlimited", in_use=9), "it can start a node"),
        (candidate("L4-1-24G", "ready", stock="shortage", quota=0, in_use=1), "it has 1 ready node"),
        (candidate("L4-1-24G", "ready", autoscaling=False), "it has 1 ready node"),
        (candidate("L4-1-24G", "creating", max_size=2, quota=2, in_use=1, status="scaling"), "it can start a node"),
    ],
)
def test_usable(pool, reason):
    (ranked,) = rank([pool], Criteria())
    assert (ranked.outcome, ranked.reason) == ("recommended", reason)


@pytest.mark.parametrize(
    ("pool", "reason"),
    [
        (candidate(stock="shortage"), "L4-1-24G is out of stock in fr-par-2"),
        (candidate(stock=None), "L4-1-24G is not on sale in fr-par-2"),
        (candidate(stock="preorder"), "Scaleway has a new word for the stock of L4-1-24G"),
        (candidate(retired=True), "L4-1-24G is past its end of service"),
        (candidate(quota=0), "the quota for L4-1-24G is 0"),
        (candidate(quota=2, in_use=3), "the quota for L4-1-24G is used up (3 of 2)"),
        (candidate(quota=None), "the account lists no quota cp_servers_type_L4_1_24G"),
        (candidate(autoscaling=False), "it is parked"),
        (candidate("L4-1-24G", "ready", status="locked"), "its status is locked"),
        (candidate(status="warning"), "its status is warning"),
        (candidate(status="deleting"), "its status is deleting"),
        (candidate("L4-1-24G", "ready", "creation_error", max_size=3), "it is stuck, with 1 node in creation_error"),
        (candidate("L4-1-24G", "creating", age=21, max_size=2), "it is stuck, with 1 node that never got ready"),
        (candidate("L4-1-24G", "starting", in_use=1), "its node is still starting, and it has no room for another"),
        (candidate("L4-1-24G", "not_ready"), "it is at its maximum of 1"),
        (candidate("L4-1-24G", "not_ready", autoscaling=False), "it is capped at 1 node, with autoscaling off"),
        (candidate(sold=False), "L4-1-24G is not in the catalog of fr-par-2"),
    ],
)
def test_unusable(pool, reason):
    (ranked,) = rank([pool], Criteria())
    assert (ranked.outcome, ranked.reason) == ("unusable", reason)


def test_nothing_in_a_locked_cluster_is_usable():
    (ranked,) = rank(
        [candidate("L4-1-24G", "ready", cluster=CLUSTER.model_copy(update={"status": "locked"}))], Criteria()
    )
    assert (ranked.outcome, ranked.reason) == ("unusable", "the cluster's status is locked")


@pytest.mark.parametrize(
    ("criteria", "expected"),
    [
        ({}, "H100-SXM-2-80G L40S-4-48G H100-1-80G L40S-1-48G L4-1-24G X9-1-512G"),
        ({"prefer": "cheapest"}, "L4-1-24G L40S-1-48G H100-1-80G L40S-4-48G H100-SXM-2-80G X9-1-512G"),
        ({"prefer": "value"}, "H100-SXM-2-80G H100-1-80G L40S-1-48G L40S-4-48G L4-1-24G X9-1-512G"),
        ({"max_price": 2.8665}, "H100-1-80G L40S-1-48G L4-1-24G"),
        ({"min_gpu_memory": 80 * GIB}, "H100-SXM-2-80G H100-1-80G X9-1-512G"),
        ({"filter": "h100"}, "H100-SXM-2-80G H100-1-80G"),
        ({"filter": "h100 pcie 1X80gb"}, "H100-1-80G"),
        ({"filter": "l40s_4"}, "L40S-4-48G"),
        ({"filter": "L4 "}, "L4-1-24G"),
        ({"filter": ".*"}, ""),
    ],
)
def test_order(criteria, expected):
    assert order([candidate(type) for type in TYPES], **criteria) == expected.split()


def test_ties_go_to_a_warm_pool_and_then_to_better_stock():
    pools = [candidate(name="a", stock="scarce"), candidate(name="b"), candidate("L4-1-24G", "ready", name="c")]
    assert order(pools) == ["c", "b", "a"]


def test_a_usable_pool_is_told_why_it_is_second():
    ranking = rank([candidate(type) for type in ("L4-1-24G", "H100-1-80G", "X9-1-512G")], Criteria())
    assert [ranked.reason for ranked in ranking[1:]] == [
        "it is slower than H100-1-80G",
        "it has no FP16 figure, so it ranks after H100-1-80G",
    ]


def test_every_gpu_on_sale_has_a_sourced_entry(cloud):
    assert {entry["gpu_info"]["gpu_name"] for entry in cloud.catalog.values() if entry["gpu"]} == set(figures()["gpus"])
    assert all(entry["source"] for entry in figures()["gpus"].values())
