"""Starts a sandbox's services, runs commands against them, and stops them."""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from capacity.errors import UserError
from policies.rules import PACKS
from poolctl.pack_folders import write_packs
from poolctl.sandbox import environment, kubelet, tools
from poolctl.sandbox.autoscaler import AUTOSCALER_VARIABLE, Autoscaler, find_program
from poolctl.sandbox.cloud import SECRET_KEY, Cloud, serve
from poolctl.sandbox.control_plane import ControlPlane
from poolctl.sandbox.folder import FOLDER_VARIABLE, InUse, claimed, recall, watched, write
from poolctl.sandbox.imports import add_import_ids
from poolctl.sandbox.plugins.provider import PUT_OFF_FILE
from poolctl.sandbox.rest import ApiError, RestClient
from poolctl.sandbox.workspace import Workspace
from pools.spec.stack_file import StackFile

# From this Pulumi on, one run can import a resource and then update it.
IMPORTS_WITH_EDITS = (3, 174)


class Sandbox:
    """A context manager. Inside it, `cloud`, `api`, `environment` and `workspace` are ready."""

    def __init__(
        self,
        folder: Path,
        project: Path,
        *,
        stack: str = "production",
        config: Path | None = None,
        scenario: str | None = None,
        account: Path | None = None,
        real_plugins: bool = False,
        control_plane: bool = True,
        autoscaler: bool = False,
        runs_pods: bool = False,
    ) -> None:
        if scenario and account:
            raise UserError(
                "--scenario and --account each describe the whole account. Give only one."
            )
        self.folder, self.project, self.stack = folder.resolve(), project.resolve(), stack
        self.control_plane: ControlPlane | None = None
        self.autoscaler: Autoscaler | None = None
        self._has_imports = False
        self._config, self._scenario, self._account = config, scenario, account
        self._real_plugins, self._wants_control_plane = real_plugins, control_plane or autoscaler
        self._runs_pods = runs_pods or autoscaler
        self._autoscaler_program = find_program() if autoscaler else None

    def __enter__(self) -> Self:
        copy = self._read_project()
        with ExitStack() as services:
            services.enter_context(claimed(self.folder))
            mark = services.enter_context(watched(self.folder))
            self.cloud = self._open_cloud()
            programs = [tools.pulumi().parent]
            if self._wants_control_plane and tools.on_linux_64():
                programs.append(tools.kubernetes())
                self.control_plane = ControlPlane(
                    self.folder / "control-plane", programs[-1], self.cloud, mark
                )
                services.callback(self.control_plane.stop)
                self.control_plane.launch()
            self.api = services.enter_context(serve(self.cloud))
            services.callback(write(self.folder / "api-url", self.api.url).unlink, missing_ok=True)
            self.environment = environment.prepare(
                self.folder, self.api.environment, programs, self._real_plugins
            )
            self.workspace = copy.path if copy else self.project
            self.environment |= mark | {
                "PWD": str(self.workspace),
                FOLDER_VARIABLE: str(self.folder),
            }
            if copy:
                self._write(copy)
            if self.control_plane:
                write(Path(self.environment["KUBECONFIG"]), self.cloud.kubeconfig)
                self.control_plane.runs_pods = self._runs_pods
                self.control_plane.wait_until_ready()
                if self._runs_pods:
                    services.enter_context(kubelet.running(self.control_plane.kube))
            if self.control_plane and self._autoscaler_program:
                autoscaler = Autoscaler(self._autoscaler_program, self.control_plane, self.api)
                self.autoscaler = services.enter_context(autoscaler)
                self.environment[AUTOSCALER_VARIABLE] = "true"
            self._services = services.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._services.close()

    def require_stack_file(self) -> None:
        """Refuse a missing project or a misspelt stack.

        A project with no stack file at all is fine.
        """
        if not (copy := self._read_project()):
            raise UserError(
                f"{self.project} has no Pulumi.yaml. Go to a project, or run `poolctl init DIR`."
            )
        others = sorted(
            file.stem.removeprefix("Pulumi.")
            for file in copy.stack_file.parent.glob("Pulumi.*.yaml")
        )
        if others and not copy.stack_file.exists():
            raise UserError(
                f"there is no {copy.stack_file}. Use --stack for one of {', '.join(others)}."
            )

    def reload(self) -> None:
        """Take up edits to the project that were made since the sandbox opened."""
        if copy := self._read_project():
            self._write(copy)

    def pack_arguments(self, packs: Sequence[str] = PACKS) -> list[str]:
        return [
            f"--policy-pack={pack}"
            for pack in write_packs(self.folder / "packs")
            if pack.name in packs
        ]

    def start(self, *command: str, **options: Any) -> subprocess.Popen[str]:
        """Start a command in the workspace. The options are those of `subprocess.Popen`."""
        try:
            return subprocess.Popen(
                command, cwd=self.workspace, env=self.environment, text=True, **options
            )
        except OSError as error:
            raise UserError(f"cannot run {command[0]}: {error.strerror}.") from None

    def up(self, run: Callable[[], int]) -> int:
        """Call `run`, which runs `pulumi up`, and give its exit code.

        An old Pulumi imports only what matches the program exactly. The fake provider then
        reports no difference while it imports, and a second run applies the edits.
        """
        if not self._has_imports or tools.pulumi_version() >= IMPORTS_WITH_EDITS:
            return run()
        put_off = write(self.folder / "state/put-off", "")
        self.environment[PUT_OFF_FILE] = str(put_off)
        try:
            code = run()
        finally:
            del self.environment[PUT_OFF_FILE]
        if code or not recall(put_off):
            return code
        print(
            "Sandbox: the cluster is imported. A second run now applies your edits.",
            file=sys.stderr,
        )
        return run()

    def change_account(self, what: str, **fields: object) -> str:
        """Change a pool's size, stock or quota, even while another command has the sandbox open.

        Says what changed.
        """
        with ExitStack() as services:
            try:
                services.enter_context(claimed(self.folder))
                url = services.enter_context(serve(self._open_cloud())).url
            except InUse:
                url = recall(self.folder / "api-url")
                if not url or self._scenario or self._account:
                    raise
            try:
                reply = RestClient(url, {"X-Auth-Token": SECRET_KEY}).call(
                    "POST", f"/sandbox/{what}", fields
                )
            except ApiError as error:
                raise UserError(error.reason) from None
        return str(reply["message"])

    def _read_project(self) -> Workspace | None:
        if not (self.project / "Pulumi.yaml").exists():
            return None
        return Workspace(self.folder, self.project, self.stack, self._config)

    def _write(self, copy: Workspace) -> None:
        self._has_imports = add_import_ids(copy.stack_copy, copy.stack_file, self.cloud)
        if self._has_imports:
            print(
                "Sandbox: this account has the stack's cluster, so the stack's copy imports it.",
                file=sys.stderr,
            )
        copy.write(self.environment)
        if self.control_plane:
            with suppress(UserError):  # the program says what is wrong with the file
                self.control_plane.cluster_name = StackFile(copy.stack_file).spec.cluster.name

    def _open_cloud(self) -> Cloud:
        state, seed_file = self.folder / "state", self.folder / "state/seed"
        source: dict[str, Any] = {"scenario": self._scenario or "default", "account": self._account}
        if self._scenario or self._account or not seed_file.exists():
            Cloud.open(None, **source)  # a bad seed is refused before anything is discarded
            file = self._account or Path(source["scenario"])
            seed = (
                hashlib.sha256(file.read_bytes()).hexdigest()
                if file.is_file()
                else source["scenario"]
            )
            if recall(seed_file) not in ("", seed):
                print(
                    f"The sandbox in {self.folder} had another account: starting afresh.",
                    file=sys.stderr,
                )
                shutil.rmtree(state)
                shutil.rmtree(self.folder / "control-plane", ignore_errors=True)
            write(seed_file, seed)
        cloud = Cloud.open(state / "cloud.json", **source)
        cloud.finish_booting()  # nodes that an earlier command left on their way
        # Pulumi's state holds the kubeconfig, so even one that leads nowhere has to stay the same.
        saved = state / "kubeconfig"
        cloud.kubeconfig = recall(saved) or recall(write(saved, cloud.kubeconfig))
        return cloud
