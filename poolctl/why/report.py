"""The answers for a cluster's pods and nodes, for people and as JSON."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from capacity.account import Account
from capacity.durations import duration
from capacity.errors import Unavailable, UserError
from capacity.pool_state import PoolState, pool_states
from capacity.pricing import cents, euros
from capacity.scaleway.records import LiveCluster
from capacity.text import counted, did_you_mean, listed
from policies.findings import Finding
from policies.report import document
from poolctl.markup import Screen, note
from poolctl.why.nodes import NodeAnswer, node_answers
from poolctl.why.pods import answers
from poolctl.why.view import LivePod, View, name_of
from pools.spec import StackSpec

if TYPE_CHECKING:
    from capacity.live import LiveAccount

HAVE_A_NODE = ("running", "starting", "deleting")
# As kubectl prints a name.
KIND_PREFIX = re.compile(r"^(pod|node|job(\.batch)?|(deployment|statefulset)(\.apps)?)/(?=.)")
MAX_HOLDERS = 5  # shown for each node in text


@dataclass(frozen=True)
class Report:
    pods: dict[LivePod, Finding]
    nodes: list[NodeAnswer]

    @classmethod
    def of(cls, view: View, name: str | None = None, namespace: str | None = None) -> "Report":
        """With no name: the pods that wait, and the burst nodes.

        A name may also be a workload's or a pool's.
        """
        _check_namespace(namespace, view)
        pods = {
            pod: answer
            for pod, answer in answers(view).items()
            if namespace in (None, pod.namespace)
        }
        nodes = node_answers(view)
        if name is None:
            waiting = {
                pod: answer for pod, answer in pods.items() if answer.rule not in HAVE_A_NODE
            }
            return cls(waiting, [node for node in nodes if node.is_burst])
        name = KIND_PREFIX.sub("", name)
        report = cls(
            {
                pod: answer
                for pod, answer in pods.items()
                if name in (pod.name, str(pod), pod.controller.get("name"), pod.workload)
            },
            [node for node in nodes if name in (node.name, node.pool)],
        )
        pools = [pool.name for pool in view.pools]
        if not report.pods and not report.nodes and name not in pools:
            where = f" in the namespace {namespace}" if namespace else ""
            names = [pod.name for pod in pods] + pools + [node.name for node in nodes]
            otherwise = (
                " A Job that is suspended, or whose pods are refused, has none: "
                "see `kubectl describe job`."
            )
            raise UserError(
                f"Cluster {view.cluster.name} has no Pending or running pod named {name}{where}, "
                f"and no such node is up.{did_you_mean(name, names) or otherwise}"
            )
        return report

    @property
    def alike(self) -> dict[Finding, list[LivePod]]:
        pods = defaultdict(list)
        for pod, answer in self.pods.items():
            pods[answer].append(pod)
        return pods

    def document(self) -> dict[str, Any]:
        return {
            "pods": [
                {
                    "namespace": pod.namespace,
                    "name": pod.name,
                    "reason": answer.rule,
                    "message": answer.message,
                    **document(answer),
                }
                for pod, answer in self.pods.items()
            ],
            "nodes": [
                {
                    "name": node.name,
                    "pool": node.pool,
                    "hours": None if node.age is None else round(node.age / timedelta(hours=1), 2),
                    "cost": None if node.cost is None else float(cents(node.cost)),
                    "heldBy": node.held_by,
                }
                for node in self.nodes
            ],
        }

    def show_pods(self, screen: Screen) -> None:
        for answer, pods in self.alike.items():
            screen.finding(answer, named(pods))

    def show_nodes(self, screen: Screen) -> None:
        for node in self.nodes:
            age = "an unknown time" if node.age is None else duration(node.age)
            cost = "" if node.cost is None else f", and has cost {euros(node.cost)}"
            screen.line(f"Node {node.name} of pool {node.pool} has been up for {age}{cost}.")
            for holder in node.held_by[:MAX_HOLDERS]:
                screen.line(("  Kept up by: ", "dim"), f"{holder}.")
            if more := node.held_by[MAX_HOLDERS:]:
                screen.line(f"  `--format json` lists {len(more):,} more.")
            if not node.held_by:
                screen.line(f"  {node.otherwise}")
            screen.line()


def _check_namespace(namespace: str | None, view: View) -> None:
    """A typing error must not read as "no pod waits"."""
    known = {pod.namespace for pod in view.pods} | set(
        map(name_of, view.objects.get("Namespace", []))
    )
    if namespace is None or namespace in known:
        return
    hint = did_you_mean(namespace, known) or " `kubectl get namespaces` lists them."
    if "Namespace" in view.objects:
        raise UserError(f"Cluster {view.cluster.name} has no namespace {namespace}.{hint}")
    note(f"warning: The namespace {namespace} has no pod, and may not exist.{hint}")


def named(pods: Sequence[LivePod]) -> str:
    return f"Pod {pods[0]}" if len(pods) == 1 else f"{counted(len(pods), 'pod')} ({listed(pods)})"


def read_states(account: Account, cluster: LiveCluster) -> list[PoolState]:
    """Also starts on the account data of their types."""
    account.prefetch(account.quotas)
    states = pool_states(account, cluster)
    zones = {state.pool.zone for state in states}
    questions = (account.catalog, account.stock, account.servers)
    account.prefetch(*(partial(question, zone) for zone in zones for question in questions))
    return states


def read_view(
    account: Account,
    cluster: LiveCluster,
    states: list[PoolState],
    stack: StackSpec | None,
    kubeconfig: Path | None,
) -> View:
    """Raises `Unavailable` if the Kubernetes API does not answer, and `UserError` for a wrong `kubeconfig`."""
    if not kubeconfig and not account.is_live:
        raise Unavailable("A snapshot holds no pods. Leave out --account, or give --kubeconfig.")
    # `poolctl --help` need not pay for loading lightkube.
    from poolctl.why.kube import Access, read_objects

    if kubeconfig:
        access = Access.of_file(kubeconfig, cluster)
    else:
        access = Access.of_text(cast("LiveAccount", account).kubeconfig(cluster), cluster)
    return View(cluster, states, account, stack, read_objects(access, cluster, states))
