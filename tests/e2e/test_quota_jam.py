"""The incident from start to end, on the real engine: a stuck pool, its fix, and a stack that agrees with the fix."""

from tests.poolctl.operating import COMPILE, H100, JAMMED, L40S, POOLS, printed_edit, production


def fix(box, config, code):
    """Clear the stuck nodes, make the printed edit, and return the stack's config once `up` and `refresh` end clean."""
    ready = {id for id, node in box.cloud.nodes.items() if node["status"] == "ready"}
    fixed = box.run("poolctl", "doctor", "--fix", "--yes")
    assert fixed.returncode == code, fixed.output
    assert box.run("poolctl", "doctor").returncode == code
    config = config | {POOLS: config[POOLS] | printed_edit(fixed.output)}
    box.write_stack(config)
    for command in (["up"], ["up", "--refresh", "--skip-preview", "--expect-no-changes"]):
        result = box.pulumi(*command)
        assert result.returncode == 0, result.output
    assert set(box.cloud.nodes) == ready
    return config


def test_the_quota_jam(open_sandbox):
    with open_sandbox(scenario="quota-jam") as box:
        cloud = box.cloud
        best = box.run("check-gpu-availability", "--best")
        assert (best.returncode, best.output) == (0, f"{L40S}\n")
        diagnosis = box.run("poolctl", "doctor")
        assert diagnosis.returncode == 1
        assert "The cause is quota: cp_servers_type_H100_SXM_2_80G in fr-par-2 is 0" in diagnosis.output

        # The stuck pool was made by hand, so it stays, parked.
        config = fix(box, production(), code=0)
        assert (cloud.pool(JAMMED)["autoscaling"], cloud.pool(JAMMED)["size"]) == (False, 0)

        # Now three pools that the stack owns: with no quota, with no stock, and past its quota with ready nodes.
        cloud.quota |= {"H100-1-80G": 0, "POP2-HC-32C-64G": 2}
        cloud.stock["L40S-1-48G"] = "shortage"
        for pool, size in ((H100, 1), (L40S, 1), (COMPILE, 3)):
            cloud.scale(pool, size)
        fix(box, config, code=1)  # The file wants the L40S pool, which is parked.
        assert H100 not in [pool["name"] for pool in cloud.pools.values()]
        assert (cloud.pool(L40S)["autoscaling"], cloud.pool(COMPILE)["max_size"]) == (False, 2)

        cloud.stock["L40S-1-48G"] = "available"
        after = box.run("poolctl", "doctor", "--fix", "--yes")
        assert (after.returncode, "[drift]" in after.output, cloud.pool(L40S)["autoscaling"]) == (0, False, True)
