"""The kapsule pack on the real engine, against a program that knows nothing of this project."""

import json

from poolctl.pack_folders import write_packs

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
"""
FAULTS = """
scaleway.KubernetesNodePool("sxm", name="sxm", node_type="H100-SXM-2-80G", **burst)
scaleway.kubernetes.Pool("private", name="private", node_type="L40S-1-48G", public_ip_disabled=True, **burst)
"""


def test_a_raw_program_is_blocked_in_a_first_preview_and_passes_once_mended(open_sandbox, tmp_path):
    (config := tmp_path / "config.json").write_text(json.dumps({"budget": {"nodeHourly": 5}}))
    with open_sandbox(program=PROGRAM + FAULTS) as box:
        refused = box.pulumi("preview", f"--policy-pack-config={config}", packs=["kapsule"])
        assert refused.returncode != 0
        for said in ("[zero-quota] Pool sxm", "[budget] A node of pool sxm", "[quota-headroom]", "[public-gateway]"):
            assert f"block {said}" in refused.output, refused.output

        assert box.pulumi("up", "--skip-preview", packs=["kapsule"]).returncode != 0
        assert "sxm" not in [pool["name"] for pool in box.cloud.pools.values()]

        box.write_program(PROGRAM)
        mended = box.pulumi("up", "--skip-preview", packs=["kapsule"])
        assert mended.returncode == 0, mended.output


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
