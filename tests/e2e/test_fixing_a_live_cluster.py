"""On the real engine, the edits that two rules advise let an urgent change through and stop no node."""

from tests.stacks import L40S, production


def test_the_allow_list_can_be_fixed_with_no_quota_and_a_version_that_is_gone(open_sandbox):
    def stack(version, address, **pool):
        cluster = {"version": version, "inCluster": False, "allowedIps": [address]}
        return production(cluster=cluster, pools={L40S: pool})

    with open_sandbox() as box:
        cloud = box.cloud
        cloud.versions["1.32.3"] = cloud.versions["1.36.5"] | {"name": "1.32.3"}
        box.write_stack(stack("1.32", "203.0.113.0/24"))
        created = box.pulumi("up", "--skip-preview", packs=False)
        assert created.returncode == 0, created.output
        cloud.scale(L40S, 1)
        nodes = set(cloud.nodes)
        cloud.quota["L40S-1-48G"] = 0
        del cloud.versions["1.32.3"]

        refused = box.pulumi("preview", packs=False)
        assert refused.returncode != 0
        assert ".autoscaling: false and pools." in refused.output, refused.output
        assert 'set cluster.version: "1.32.3"' in refused.output, refused.output

        box.write_stack(stack("1.32.3", "198.51.100.0/24", autoscaling=False, size=1))
        fixed = box.pulumi("up", "--skip-preview", packs=["kapsule"])
        assert fixed.returncode == 0, fixed.output
        assert [rule["ip"] for rules in cloud.acls.values() for rule in rules] == ["198.51.100.0/24"]
        assert set(cloud.nodes) == nodes
