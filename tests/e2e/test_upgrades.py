"""The steps of docs/changes.md, on the real engine."""

from tests.stacks import L40S, edited

STACK = {
    "cluster": {"name": "ci", "zone": "fr-par-2", "version": "1.36", "inCluster": False},
    "pools": {"platform": {"kind": "platform"}, L40S: {"kind": "l40s"}},
}


def test_an_upgrade_pool_by_pool_with_a_second_platform_pool_taking_over(open_sandbox):
    with open_sandbox() as box:
        stack = STACK

        def up(**edits):
            nonlocal stack
            box.write_stack(stack := edited(stack, edits))
            result = box.pulumi("up", "--skip-preview", packs=False)
            assert result.returncode == 0, result.output
            (cluster,) = box.cloud.clusters.values()
            return cluster["version"], {pool["name"]: pool["version"] for pool in box.cloud.pools.values()}

        old, new = "1.36.5", "1.37.1"
        up()
        box.cloud.scale(L40S, 1)
        gpu_pool = box.cloud.pool(L40S)["id"]
        an_edit = {L40S: {"labels": {"team": "ml"}}}  # The provider would take it as the moment to upgrade the pool.
        assert up(cluster={"version": "1.37", "upgradePools": False}, pools=an_edit) == (
            new,
            {"platform": old, L40S: old},
        )
        second = {"kind": "platform", "type": "DEV1-XL"}
        assert up(
            pools={
                L40S: {"version": new, "allowDisruption": True},
                "platform": {"protect": False},
                "platform-2": second,
            }
        ) == (new, {"platform": old, L40S: new, "platform-2": new})
        assert up(
            cluster={"upgradePools": None},
            pools={
                L40S: {"version": None, "allowDisruption": None},
                "platform": {"enabled": False, "allowDisruption": True},
            },
        ) == (new, {L40S: new, "platform-2": new})
        assert box.cloud.pool(L40S)["id"] == gpu_pool
