"""The kapsule pack on the real engine, against a program that knows nothing of this project."""

import json
import re

from poolctl.pack_folders import write_packs
from tests.stacks import waiver

PROGRAM = """
import pulumi
import pulumiverse_scaleway as scaleway

network = scaleway.network.PrivateNetwork("network")
cluster = scaleway.KubernetesCluster(
    "old-class", cni="cilium", version="1.36.5", delete_additional_resources=False, private_network_id=network.id
)
common = dict(cluster_id=cluster.id, zone="fr-par-2", autoscaling=True)
platform = scaleway.kubernetes.Pool("platform", node_type="DEV1-M", size=1, **common)
burst = dict(common, size=0, min_size=0, max_size=1, opts=pulumi.ResourceOptions(depends_on=[platform]))
scaleway.kubernetes.Pool("l40s", name="l40s", node_type="l40s_1_48g", **burst)
fixed = dict(common, autoscaling=False)
"""
ON_A_READ_CLUSTER = """
import pulumiverse_scaleway as scaleway

cluster = scaleway.kubernetes.Cluster.get("theirs", "fr-par/{id}")
scaleway.kubernetes.Pool(
    "l40s", cluster_id=cluster.id, zone="fr-par-2", node_type="L40S-1-48G",
    autoscaling=True, size=0, min_size=0, max_size=1
)
"""
FAULTS = """
scaleway.KubernetesNodePool("sxm", name="sxm", node_type="H100-SXM-2-80G", **burst)
scaleway.kubernetes.Pool("private", name="private", node_type="L40S-1-48G", public_ip_disabled=True, **burst)
"""


def test_a_raw_program_is_blocked_in_a_first_preview_and_passes_once_fixed(open_sandbox, tmp_path):
    (config := tmp_path / "config.json").write_text(json.dumps({"budget": {"nodeHourly": 5}}))
    with open_sandbox(program=PROGRAM + FAULTS) as box:
        refused = box.pulumi("preview", f"--policy-pack-config={config}", packs=["kapsule"])
        assert refused.returncode != 0
        for said in ("[zero-quota] Pool sxm", "[budget] A node of pool sxm", "[quota-headroom]", "[public-gateway]"):
            assert f"block {said}" in refused.output, refused.output

        assert box.pulumi("up", "--skip-preview", packs=["kapsule"]).returncode != 0
        assert "sxm" not in [pool["name"] for pool in box.cloud.pools.values()]

        box.write_program(PROGRAM)
        fixed = box.pulumi("up", "--skip-preview", packs=["kapsule"])
        assert fixed.returncode == 0, fixed.output


def test_an_edit_to_a_busy_auto_named_pool_is_warned_of(open_sandbox, tmp_path):
    def program(size=3, **inputs):
        more = "".join(f", {key}={value}" for key, value in inputs.items())
        return PROGRAM + f'scaleway.kubernetes.Pool("build", node_type="PRO2-XS", size={size}{more}, **fixed)\n'

    def preview(*options, **inputs):
        box.write_program(program(**inputs))
        result = box.pulumi("preview", *options, packs=["kapsule"])
        assert result.returncode == 0, result.output
        return result.output

    with open_sandbox(program=program()) as box:
        assert box.pulumi("up", "--skip-preview", packs=False).returncode == 0
        assert "[disruptive-change]" not in preview()
        assert "warn [disruptive-change] This edit would replace pool build" in preview(root_volume_size_in_gb=300)
        ignoring = "pulumi.ResourceOptions(ignore_changes=['size', 'root_volume_size_in_gb'])"
        assert "[disruptive-change]" not in preview(size=1, root_volume_size_in_gb=300, opts=ignoring)
        waivers = waiver("disruptive-change", "build", "2099-01-01")
        (config := tmp_path / "config.json").write_text(json.dumps({"disruptive-change": waivers}))
        assert "waived [disruptive-change] This edit would shrink" in preview(f"--policy-pack-config={config}", size=1)


def test_pools_of_a_cluster_that_is_only_read_raise_no_alarm(open_sandbox):
    with open_sandbox(program="pass") as box:
        cluster = box.cloud.add_cluster("theirs", version="1.36.5")
        box.cloud.add_pool(cluster["id"], "platform", "DEV1-M", size=1)
        box.write_program(ON_A_READ_CLUSTER.format(id=cluster["id"]))
        for command in (["preview"], ["up", "--skip-preview"], ["preview"]):
            if busy := [pool for pool in box.cloud.pools.values() if pool["name"].startswith("l40s")]:
                box.cloud.scale(busy[0]["name"], 1)
            result = box.pulumi(*command, packs=["kapsule"])
            assert (result.returncode, re.findall(r"(?:block|warn|unchecked) \[.*", result.output)) == (0, []), (
                result.output
            )


def test_a_pack_that_fails_to_load_after_it_has_started_changes_nothing(open_sandbox, tmp_path):
    pack, _ = write_packs(tmp_path)
    (pack / "__main__.py").write_text(
        "import sys\nsys.modules['scaleway'] = None\n" + (pack / "__main__.py").read_text()
    )
    with open_sandbox(program=PROGRAM) as box:
        assert box.pulumi("up", "--skip-preview", packs=False).returncode == 0
        box.write_program(PROGRAM + FAULTS)
        before = {resource["urn"] for resource in box.state()}
        failed = box.pulumi("up", "--skip-preview", f"--policy-pack={pack}", packs=False)
        assert failed.returncode != 0
        assert "No module named 'scaleway" in failed.output, failed.output
        assert {resource["urn"] for resource in box.state()} == before
        assert len(box.cloud.pools) == 2
