"""A real Kubernetes control plane on loopback, which lives as long as the local cloud's cluster."""

import base64
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from lightkube.resources.core_v1 import Namespace, Node
from lightkube.resources.resource_v1 import DeviceClass, ResourceSlice

from capacity.errors import UserError
from poolctl.sandbox.cloud import Cloud
from poolctl.sandbox.cloud.nodes import manifests
from poolctl.sandbox.cloud.wire import Json, where
from poolctl.sandbox.folder import recall, secret, write
from poolctl.sandbox.kube import KUBE_ERRORS, Manifest, Manifests

START_SECONDS = 120
MIRRORED_KINDS: list[Any] = [Node, DeviceClass, ResourceSlice]
MIRROR = "sandbox-nodes"  # the field manager of what follows the simulated nodes
# One key signs and serves everything. Paths are relative to the control plane's folder.
OPENSSL = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 3650 -config /dev/null
    -subj /CN=sandbox -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:TRUE
    -addext keyUsage=digitalSignature,keyCertSign -keyout key.pem -out certificate.pem"""
# etcd asks for no credentials, so it listens on Unix sockets in a private folder.
ETCD = """etcd --data-dir=etcd --logger=zap --heartbeat-interval=10 --election-timeout=100
    --listen-client-urls=unix://client:0 --advertise-client-urls=unix://client:0 --listen-peer-urls=unix://peer:0
    --initial-advertise-peer-urls=unix://peer:0 --initial-cluster=default=unix://peer:0"""
# What is switched off would wait for a service account, a kubelet and a garbage collector that
# never come.
API_SERVER = """kube-apiserver --etcd-servers=unix://client:0 --bind-address=127.0.0.1 --secure-port={port}
    --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=10.32.0.0/20
    --tls-cert-file=certificate.pem --tls-private-key-file=key.pem --token-auth-file=tokens.csv
    --anonymous-auth=false --service-account-issuer=https://sandbox.invalid --service-account-key-file=certificate.pem
    --service-account-signing-key-file=key.pem --allow-privileged --enable-priority-and-fairness=false
    --authorization-mode=RBAC
    --disable-admission-plugins=ServiceAccount,TaintNodesByCondition --enable-garbage-collector=false"""
SCHEDULER = "kube-scheduler --kubeconfig=kubeconfig --leader-elect=false --secure-port=0"
# These turn a claim template into a claim, and finish deletions: of a namespace, and the real
# plugin's of anything.
CONTROLLERS = """kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --secure-port=0
    --controllers=resourceclaim-controller,namespace-controller,garbage-collector-controller"""
# These make pods and clear up after them, in a sandbox that runs pods.
WORKLOAD_CONTROLLERS = (
    "job",
    "cronjob",
    "replicaset",
    "deployment",
    "statefulset",
    "daemonset",
    "disruption",
    "ttl-after-finished",
)


class ControlPlane:
    def __init__(
        self, folder: Path, programs: Path, cloud: Cloud, variables: dict[str, str]
    ) -> None:
        self.cluster_name: str | None = None  # the stack's
        self.runs_pods = False
        self._folder, self._programs, self._cloud = folder, programs, cloud
        self._variables = variables
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._mirrored: dict[tuple[str, str], Manifest] = {}
        self._awaits_cluster = False
        self._lock = threading.RLock()
        self._port = self._choose_port()
        cloud.kubeconfig = self._write_credentials()
        self.kube = Manifests(cloud.kubeconfig, MIRROR)

    @property
    def cluster(self) -> Json | None:
        """The one cluster that this control plane stands for: the stack's, or else the newest."""
        clusters = list(self._cloud.clusters.values())
        return next(reversed(where(clusters, name=self.cluster_name) or clusters), None)

    def launch(self) -> None:
        if self._cluster_is_gone():
            self._empty()
        self._spawn(ETCD)
        self._spawn(API_SERVER.format(port=self._port))

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self._is_ready():
            ended = [
                name for name, process in self._processes.items() if process.poll() is not None
            ]
            if ended or time.monotonic() > deadline:
                name = ended[0] if ended else "kube-apiserver"
                raise UserError(f"the sandbox's {name} did not start. See {self.log_of(name)}.")
            time.sleep(0.05)
        self._spawn(SCHEDULER)
        self._spawn(
            CONTROLLERS
            + "".join(f",{name}-controller" for name in WORKLOAD_CONTROLLERS if self.runs_pods)
        )
        self._mirrored = self._mirrored_earlier()
        self._awaits_cluster = False
        self._cloud.on_change = self._follow_cloud
        self._follow_cloud()

    def stop(self) -> None:
        with self._lock:
            while self._processes:
                name, process = self._processes.popitem()
                # Only etcd has state to save. The others would spend seconds on draining
                # connections.
                process.terminate() if name == "etcd" else process.kill()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(5)
                process.kill()
                process.wait()

    def spawn(
        self, program: Path, arguments: list[str], variables: dict[str, str]
    ) -> subprocess.Popen[bytes]:
        """Start a program in the control plane's folder, which holds its log and the file `kubeconfig`."""
        with write(self.log_of(program.name), "").open("w") as log:
            # In a session of its own, it outlives a Ctrl-C for as long as Pulumi needs to wind
            # down.
            return subprocess.Popen(
                [program, *arguments],
                cwd=self._folder,
                env=self._variables | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def log_of(self, name: str) -> Path:
        return self._folder / f"{name}.log"

    def _follow_cloud(self) -> None:
        with self._lock:
            if self._cluster_is_gone():
                self.stop()
                self._empty()
                self._awaits_cluster = True
            cluster = self.cluster
            if cluster and self._awaits_cluster:
                self.launch()
                self.wait_until_ready()
            elif cluster and self._processes:
                write(self._folder / "cluster", cluster["id"])
                self._mirror_nodes(cluster["id"])

    def _mirror_nodes(self, cluster_id: str) -> None:
        wanted = {
            (each["kind"], each["metadata"]["name"]): each
            for each in manifests(self._cloud, cluster_id)
        }
        for key in self._mirrored.keys() - wanted.keys():
            self.kube.delete(self._mirrored[key])
        for key, manifest in wanted.items():
            if manifest != self._mirrored.get(key):
                self.kube.apply(manifest)
                if "status" in manifest:
                    self.kube.apply(manifest, status=True)
        self._mirrored = wanted

    def _mirrored_earlier(self) -> dict[tuple[str, str], Manifest]:
        """What earlier commands mirrored. Other Nodes and devices are the user's own, and stay."""
        found: list[Manifest] = []
        for resource in MIRRORED_KINDS:
            found += [each.to_dict() for each in self.kube.client.list(resource)]
        return {
            (each["kind"], each["metadata"]["name"]): each
            for each in found
            if where(each["metadata"].get("managedFields", []), manager=MIRROR)
        }

    def _cluster_is_gone(self) -> bool:
        return recall(self._folder / "cluster") not in ("", *self._cloud.clusters)

    def _empty(self) -> None:
        shutil.rmtree(self._folder / "etcd", ignore_errors=True)
        (self._folder / "cluster").unlink()

    def _is_ready(self) -> bool:
        with suppress(*KUBE_ERRORS):
            self.kube.http.get("/readyz").raise_for_status()
            return bool(self.kube.client.get(Namespace, "default"))
        return False

    def _spawn(self, command: str) -> None:
        name, *arguments = command.split()
        self._processes[name] = self.spawn(self._programs / name, arguments, {})

    def _choose_port(self) -> int:
        """The same as last time, because Pulumi's state holds the kubeconfig."""
        usual = int(recall(self._folder / "port") or 0)
        try:
            listener = socket.create_server(("127.0.0.1", usual))
        except OSError:
            listener = socket.create_server(("127.0.0.1", 0))
            print(
                f"Port {usual} is taken, so the control plane moves. "
                "With --real-plugins, run `pulumi refresh` in the sandbox to tell the stack.",
                file=sys.stderr,
            )
        with listener:
            return int(recall(write(self._folder / "port", str(listener.getsockname()[1]))))

    def _write_credentials(self) -> str:
        token = secret(self._folder / "token")
        write(self._folder / "tokens.csv", f"{token},admin,admin,system:masters\n")
        certificate = self._folder / "certificate.pem"
        if not recall(certificate):
            name, *arguments = OPENSSL.split()
            command = [str(self._programs / name), *arguments]
            subprocess.run(command, cwd=self._folder, umask=0o077, capture_output=True, check=True)
        cluster = {
            "server": f"https://127.0.0.1:{self._port}",
            "certificate-authority-data": base64.b64encode(certificate.read_bytes()).decode(),
        }
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "admin"}}],
            "users": [{"name": "admin", "user": {"token": token}}],
        }
        return recall(write(self._folder / "kubeconfig", yaml.safe_dump(kubeconfig)))
