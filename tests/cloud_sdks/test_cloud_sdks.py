"""Each family's stack, written with its cloud's real SDK, so that adapters and tests cannot share a wrong path.

Besides the DRA pools, a stack has pools that get a finding if their machine type or taint is misread. Until it is
fixed, its cluster is too old for its claim template.
"""

import json
import re
from collections import Counter
from importlib.resources import files

import pytest

from tests.e2e import echo_plugin
from tests.e2e.conftest import ROOT, open_sandbox  # noqa: F401
from tests.e2e.test_dra_pack import pool_findings

SDKS = ("aws", "aws_native", "eks", "gcp", "azure", "azure_native", "nebius", "digitalocean", "oci")
BLOCKED = {
    "scaleway": ["at-zero", "starts-empty", "by-tag", "older-token"],
    "aws": ["at-zero", "starts-empty", "by-template", "asg", "asg-starts-empty", "asg-mixed", "asg-by-tag"],
    "aws_native": ["at-zero", "starts-empty", "by-template", "asg", "asg-starts-empty", "asg-mixed"],
    "eks": ["managed", "v2", "v2-starts-empty", "v1", "cluster"],
    "gcp": ["at-zero", "starts-empty", "attached", "inline"],
    "azure": ["at-zero", "starts-empty", "inline"],
    "azure_native": ["at-zero", "starts-empty", "inline"],
    "nebius": ["at-zero", "by-label"],
    "digitalocean": ["at-zero", "inline"],
    "oci": ["at-zero"],
    "kubernetes": ["cluster-api", "karpenter", "modelplane"],
}


@pytest.fixture(scope="module")
def preview(open_sandbox):  # noqa: F811
    plugins = [json.loads((files(f"pulumi_{sdk}") / "pulumi-plugin.json").read_text()) for sdk in SDKS]
    plugins = [plugin.get("parameterization", plugin) for plugin in plugins]
    with open_sandbox(program="pass", real_plugins=False) as box:
        echo_plugin.install(box, {plugin["name"]: plugin["version"] for plugin in plugins})
        # Nebius is only warned of as the table stands.
        box.write_stack({"guardrails": {"draSupport": {"nebius": "fails"}}})

        def preview(sdk, fixed):
            box.write_program(
                f"import sys\nsys.path.append({str(ROOT)!r})\n"
                f"from tests.cloud_sdks.programs.{sdk} import declare\ndeclare({fixed})\n"
            )
            return box.pulumi("preview", packs=["dra"])

        yield preview


@pytest.mark.parametrize("sdk", BLOCKED)
def test_blocked(preview, sdk):
    result = preview(sdk, fixed=False)
    assert pool_findings(result.output) == Counter(("block", name) for name in BLOCKED[sdk]), result.output
    assert re.search(r"block \[dra-api-version\] .*\n.* which Kubernetes 1\.33", result.output), result.output
    assert result.returncode != 0
    if sdk == "kubernetes":
        assert "block [dra-claim-consumers] 257 pods" in result.output
        assert "block [dra-claim-size] ResourceClaim shared asks for at least 33" in result.output
        assert "block [dra-plugin-conflict] Pool karpenter" in result.output


@pytest.mark.parametrize("sdk", BLOCKED)
def test_fixed(preview, sdk):
    result = preview(sdk, fixed=True)
    assert result.returncode == 0, result.output
    assert "[dra-" not in result.output
