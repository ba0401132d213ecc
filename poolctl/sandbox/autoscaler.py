"""The real cluster-autoscaler, run as the cluster's settings say, over nodes that take a while to boot."""

import logging
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from typing import Self

from capacity.errors import UserError
from poolctl.sandbox import tools
from poolctl.sandbox.cloud import SECRET_KEY, Api
from poolctl.sandbox.cloud.wire import Json
from poolctl.sandbox.control_plane import ControlPlane
from poolctl.sandbox.kube import KUBE_ERRORS

PROGRAM = "cluster-autoscaler"
AUTOSCALER_VARIABLE = "POOLCTL_SANDBOX_AUTOSCALER"  # tells a command that pools can wake
BOOT_SECONDS = 15  # a real node takes from one to four minutes
FIXED = (
    "--cloud-provider=scaleway",
    "--kubeconfig=kubeconfig",
    "--leader-elect=false",
    "--address=127.0.0.1:0",
)
log = logging.getLogger(__name__)


def find_program() -> Path:
    if not tools.on_linux_64():
        raise UserError(
            "--autoscaler needs the sandbox's control plane, which runs on Linux x86-64 only."
        )
    if not (found := shutil.which(PROGRAM)):
        raise UserError(
            f"--autoscaler needs `{PROGRAM}` on PATH, and there is none. Use Kubernetes' own, "
            "1.34.4 or later, with its Scaleway provider. Without it, `poolctl sandbox scale POOL "
            "N` plays a wake-up."
        )
    return Path(found).absolute()


def flags_for(config: Json) -> dict[str, str]:
    """Kapsule's `autoscaler_config` as the autoscaler's flags, most of which have the same names."""
    settings = dict(config)
    settings["scale_down_enabled"] = not settings.pop("scale_down_disabled")
    settings["v"] = settings.pop("log_level")
    return {
        name.replace("_", "-"): str(value).lower().replace("_", "-")
        for name, value in settings.items()
    }


class Autoscaler:
    """A context manager.

    The program runs while there is a cluster, and restarts when its flags change.
    """

    def __init__(self, program: Path, control_plane: ControlPlane, api: Api) -> None:
        self.boot_seconds: float = BOOT_SECONDS
        self.flags: dict[str, str] = {}  # these win over the cluster's settings
        self.log = control_plane.log_of(program.name)
        self._program, self._control_plane, self._api = program, control_plane, api
        self._process: subprocess.Popen[bytes] | None = None
        self._started_with: tuple[list[str], dict[str, str]] | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._api.cloud.slow_boot = True
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._thread.join()
        self.restart()

    def restart(self) -> None:
        """End the program, and with it all that it remembers. The next round starts it again."""
        with self._api.cloud.lock:
            if self._process:
                self._process.kill()
                self._process.wait()
            self._process = self._started_with = None

    def _run(self) -> None:
        while not self._stopping.wait(0.5):
            try:
                with self._api.cloud.lock:
                    self._follow_cluster()
                self._api.cloud.finish_booting(self.boot_seconds)
            except KUBE_ERRORS as error:  # the cluster went meanwhile
                log.debug("left for the next round: %s", error)

    def _follow_cluster(self) -> None:
        cluster = self._control_plane.cluster
        wanted = self._invocation(cluster) if cluster else None
        if wanted != self._started_with:
            self.restart()
            self._started_with = wanted
            try:
                self._process = (
                    self._control_plane.spawn(self._program, *wanted) if wanted else None
                )
            except OSError as error:
                print(f"Sandbox: cannot run {self._program}: {error.strerror}.", file=sys.stderr)
        elif self._process and self._process.poll() is not None:
            print(
                f"Sandbox: {PROGRAM} has stopped, so no pool will wake. See {self.log}.",
                file=sys.stderr,
            )
            self._process = None

    def _invocation(self, cluster: Json) -> tuple[list[str], dict[str, str]]:
        flags = flags_for(cluster["autoscaler_config"]) | self.flags
        variables = {
            "SCW_API_URL": self._api.url,
            "SCW_SECRET_KEY": SECRET_KEY,
            "SCW_REGION": cluster["region"],
            "CLUSTER_ID": cluster["id"],
        }
        return [*FIXED, *(f"--{name}={value}" for name, value in flags.items())], variables
