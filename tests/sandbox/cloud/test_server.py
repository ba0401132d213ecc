from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from poolctl.sandbox.cloud import Reply, Request


@pytest.mark.parametrize(
    ("method", "path", "options", "status"),
    [
        ("GET", "versions", {"headers": {"X-Auth-Token": None}}, 401),
        ("GET", "versions", {"headers": {"X-Auth-Token": "another"}}, 401),
        ("GET", "/lb/v1/zones/fr-par-1/lbs", {}, 404),
        ("GET", "/iam/v1alpha1/quota", {}, 400),
        ("GET", "clusters?page=0", {}, 400),
        ("GET", "/instance/v1/zones/fr-par-2/products/servers?per_page=101", {}, 400),
        ("POST", "/vpc/v2/regions/fr-par/vpcs", {"data": b"{"}, 400),
        ("POST", "/vpc/v2/regions/fr-par/private-networks", {"body": {"subnets": ["ten"]}}, 400),
    ],
)
def test_a_wrong_request_gets_a_json_error_and_changes_nothing(cloud, call, method, path, options, status):
    reply = call(method, path, **options)
    assert reply.status_code == status
    assert {"type", "message"} <= set(reply.json())
    assert cloud.is_empty()


def test_requests_are_recorded(api, call):
    call("GET", "clusters?name=ci")
    call("POST", "/vpc/v2/regions/fr-par/vpcs", {"name": "ci"})
    assert api.requests[0] == Request("GET", "/k8s/v1/regions/fr-par/clusters", {"name": "ci"}, {})
    assert api.writes == [Request("POST", "/vpc/v2/regions/fr-par/vpcs", {}, {"name": "ci"})]


def test_an_intercepted_request_does_not_reach_the_cloud(api, cloud, call):
    api.intercept = lambda request: Reply(429, b"slow down", {"retry-after": "1"})
    reply = call("POST", "/vpc/v2/regions/fr-par/vpcs", {"name": "ci"})
    assert (reply.status_code, reply.text, reply.headers["Retry-After"]) == (429, "slow down", "1")
    assert cloud.is_empty()


def test_concurrent_writes_share_one_quota(api, cloud, call):
    path = f"clusters/{cloud.add_cluster('ci')['id']}/pools"
    all_arrived = Barrier(8, timeout=30)

    def wait_for_the_others(request):
        all_arrived.wait()

    api.intercept = wait_for_the_others
    pool = {"node_type": "POP2-HC-32C-64G", "size": 1}
    with ThreadPoolExecutor(8) as threads:
        replies = threads.map(lambda name: call("POST", path, pool | {"name": name}), "abcdefgh")
    assert sorted(reply.json()["status"] for reply in replies) == ["ready"] * 4 + ["warning"] * 4
