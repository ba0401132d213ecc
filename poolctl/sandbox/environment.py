"""The variables of a command in the sandbox. None leads to a real backend, account or cluster."""

import os
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path

from poolctl.sandbox import plugins
from poolctl.sandbox.folder import secret, write
from poolctl.sandbox.tools import cache

# Without cached bytecode, each of the five Python processes in a run takes seconds to start.
DROPPED = ("SCW_", "PULUMI_", "KUBE", "HELM_KUBE", "PYTHONDONTWRITEBYTECODE")
NO_DOWNLOADS = "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION"


def prepare(
    folder: Path, scaleway: Mapping[str, str], tools: Sequence[Path], real: bool
) -> dict[str, str]:
    """The variables, after writing the files that they name."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name == NO_DOWNLOADS or not name.startswith(DROPPED)
    }
    path = [sysconfig.get_path("scripts"), *os.get_exec_path()]
    path = [str(tool) for tool in tools if str(tool) not in path] + path
    no_proxy = ",".join(
        filter(None, [inherited.get("no_proxy") or inherited.get("NO_PROXY"), "127.0.0.1"])
    )
    (folder / "state").mkdir(mode=0o700, exist_ok=True)
    return {
        **inherited,
        **scaleway,
        "PATH": os.pathsep.join(path),
        "NO_PROXY": no_proxy,
        "no_proxy": no_proxy,
        "SCW_CONFIG_PATH": str(write(folder / "scw.yaml", "{}\n")),
        "KUBECONFIG": str(write(folder / "kubeconfig", "")),
        "KUBECACHEDIR": str(folder / "control-plane/kubectl-cache"),
        "PULUMI_BACKEND_URL": f"file://{folder / 'state'}",
        "PULUMI_CONFIG_PASSPHRASE": secret(folder / "passphrase"),
        "PULUMI_PYTHON_CMD": sys.executable,
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS": "true",
        **(_real_plugins(folder) if real else _fake_plugins(folder)),
    }


def _real_plugins(folder: Path) -> dict[str, str]:
    # One download serves every sandbox.
    downloads, link = cache() / "plugins", folder / "home-real-plugins/plugins"
    for each in (downloads, link.parent):
        each.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(downloads)
    return {"PULUMI_HOME": str(link.parent)}


def _fake_plugins(folder: Path) -> dict[str, str]:
    for executable, script in plugins.launchers().items():
        write(folder / "home/plugins" / executable, script, 0o700)
    return {
        "PULUMI_HOME": str(folder / "home"),
        "PULUMI_IGNORE_AMBIENT_PLUGINS": "true",
        NO_DOWNLOADS: "true",
    }
