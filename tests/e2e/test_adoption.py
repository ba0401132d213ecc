"""A cluster that was made through the API is adopted, and then lived with."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.hand_made import make_cluster
from tests.stacks import ROOT


def printed_by(box, *arguments):
    with box.start("poolctl", *arguments, stdout=subprocess.PIPE) as process:
        output, _ = process.communicate()
    assert process.returncode == 0
    return output


def succeeds(result):
    assert result.returncode == 0, result.output
    return result.output


def test_an_adopted_cluster_is_left_as_it_is_until_the_file_is_edited(open_sandbox):
    with open_sandbox() as box:
        make_cluster(box.api)
        box.api.requests.clear()
        (box.project / "Pulumi.production.yaml").write_text(printed_by(box, "adopt"))
        box.reload()

        assert "11 imported" in succeeds(box.pulumi("up", "--skip-preview"))
        succeeds(box.pulumi("preview", "--expect-no-changes", packs=False))

        # The autoscaler grows two pools, and the quota of `builders` runs out on the way.
        box.cloud.quota["POP2-HC-32C-64G"] = 2
        box.cloud.scale("system", 4)
        box.cloud.scale("builders", 3)
        succeeds(box.pulumi("refresh", "--skip-preview"))
        succeeds(box.pulumi("preview", "--expect-no-changes", packs=False))
        assert box.api.writes == []

        # A pool in `warning` is shrunk though it stays so, and a replacement starts at its own minimum.
        edits = ["builders.maxSize=3", "system.type=DEV1-XL", "system.protect=false", "system.allowDisruption=true"]
        succeeds(box.pulumi("config", "set-all", "--path", *(f"--plaintext=pools.{edit}" for edit in edits)))
        succeeds(box.pulumi("state", "unprotect", "--yes", urn_of(box, "system")))
        succeeds(box.pulumi("up", "--skip-preview", packs=False))
        builders, system = box.cloud.pool("builders"), box.cloud.pool("system")
        assert (builders["max_size"], builders["status"], builders["version"]) == (3, "warning", "1.35.9")
        assert (system["node_type"], system["size"], system["min_size"]) == ("dev1_xl", 2, 2)
        assert sorted(request.method for request in box.api.writes) == ["DELETE", "PATCH", "POST"]


def urn_of(box, pool):
    return next(each["urn"] for each in box.state() if each["urn"].endswith(f"pool:Pool::{pool}"))


def test_what_adopt_prints_previews_against_a_snapshot(api, tmp_path):
    make_cluster(api)
    for name in ("Pulumi.yaml", "__main__.py"):
        shutil.copy(ROOT / name, tmp_path)

    def poolctl(*arguments):
        command = [Path(sys.executable).with_name("poolctl"), *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    (tmp_path / "account.json").write_text(poolctl("account"))
    (tmp_path / "Pulumi.production.yaml").write_text(poolctl("adopt"))
    output = poolctl("sandbox", "--account", "account.json", "preview")
    assert "11 to import" in output
    assert "to update" not in output
