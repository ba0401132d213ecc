import pytest

from tests.policies.rules.raw import BURST, check_raw
from tests.stacks import COMPILE, bring_up, check, production, summarize

pytestmark = pytest.mark.usefixtures("api")

WARNING = [("warn", "cluster-size", None)]


@pytest.fixture(autouse=True)
def _no_quota_limit(cloud):
    cloud.quota["POP2-HC-32C-64G"] = "unlimited"


def of_size(nodes, offer="kapsule"):
    others = 6
    return production(cluster={"type": offer}, pools={COMPILE: {"maxSize": nodes - others}}, guardrails=None)


@pytest.mark.parametrize(
    ("offer", "limit", "said"),
    [
        ("kapsule", 150, "maxSize: 144. Or: set cluster.type: kapsule-dedicated-4, a paid offer."),
        ("kapsule-dedicated-4", 250, "type: kapsule-dedicated-8,"),
        ("kapsule-dedicated-8", 500, "a second cluster"),
        ("kapsule-dedicated-16", 500, "a second cluster"),
    ],
)
def test_each_offers_limit(offer, limit, said):
    assert check(of_size(limit, offer)) == []
    findings = check(of_size(limit + 1, offer))
    assert (summarize(findings), said in findings[0].message) == (WARNING, True)


def test_a_pool_made_outside_the_stack_counts(cloud):
    owned = bring_up(cloud, of_size(150))
    cloud.add_pool(*cloud.clusters, "by-hand", "DEV1-M", autoscaling=True)
    assert summarize(check(of_size(150), owned)) == WARNING


def test_a_raw_cluster_has_a_shared_control_plane_unless_it_says_otherwise():
    big = BURST | {"nodeType": "POP2-HC-32C-64G", "maxSize": 150}
    assert summarize(check_raw(big=big)) == WARNING
    assert check_raw({"type": "kapsule-dedicated-4"}, big=big) == []
