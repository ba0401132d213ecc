"""Prometheus and promtool, installed on first use into the sandbox's cache."""

import shutil
import subprocess
from pathlib import Path

from poolctl.sandbox import tools


def prometheus():
    return tools.from_conda_forge("prometheus", ["prometheus"]) / "prometheus"


def promtool():
    """conda-forge's package lacks it. So it comes from PATH, or else from Debian's or Ubuntu's."""
    return Path(shutil.which("promtool") or tools._installed("promtool", _unpack_promtool) / "promtool")


def _unpack_promtool(prefix):
    """With package lists of its own, apt needs no root and changes nothing on the machine."""
    (lists := prefix / "apt/partial").mkdir(parents=True)
    own = [f"-oDir::State::Lists={lists.parent}", f"-oDir::Cache={lists.parent}"]

    def run(*words):
        return subprocess.run(words, cwd=lists, check=True, stdout=subprocess.PIPE, text=True).stdout

    run("apt-get", *own, "update")
    is_apart = run("apt-cache", *own, "search", "--names-only", "^promtool$")  # as in newer releases
    run("apt-get", *own, "download", "promtool" if is_apart else "prometheus")
    run("dpkg-deb", "--extract", *lists.glob("*.deb"), ".")
    (prefix / "bin").mkdir()
    (lists / "usr/bin/promtool").rename(prefix / "bin/promtool")
    shutil.rmtree(lists.parent)
