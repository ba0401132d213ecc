"""Nodes that do not offer the GPU slices which their pool's labels ask for."""

from collections.abc import Iterator
from datetime import timedelta

from capacity.scheduling import GPU
from capacity.slices import MIG_LABEL, USE_CONFIG_MAP
from capacity.text import counted
from policies.findings import Finding
from poolctl.why.view import View

SET_UP_WITHIN = timedelta(minutes=10)  # NVIDIA's operator may have to reboot the node.
MIG_LOG = "read the MIG manager's log with `kubectl logs -n kube-system -l app=nvidia-mig-manager`"


def missing_slices(view: View) -> Iterator[Finding]:
    for pool in view.pools:
        slices, wanted = pool.pool.slices, pool.next_node.capacity.get(GPU)
        if not slices.is_shared or not wanted or pool.next_node.dra_gpus:
            continue
        settled = (node for node in pool.state.ready if pool.state.age(node) > SET_UP_WITHIN)
        detail = []
        for machine in filter(None, map(pool.machine_of, settled)):
            node = machine.empty
            # With the operator's `mixed` strategy, slices have resource names of their own.
            offered = sum(
                amount or 0
                for name, amount in node.allocatable.items()
                if name.startswith((GPU, "nvidia.com/mig-"))
            )
            if offered != wanted:
                state = node.labels.get(f"{MIG_LABEL}.state")
                also = (
                    f", and its MIG set-up is in the state {state}" if slices.mig and state else ""
                )
                detail.append(f"Node {machine.name} offers {offered} of {wanted}{also}.")
        if detail:
            yield Finding(
                "problem",
                f"Pool {pool.name} has {counted(len(detail), 'node')} without its GPU slices.",
                pool.name,
                rule="no-slices",
                detail=detail[:3],
                effect="Fewer pods run there than the stack counts on.",
                fixes=[
                    f"run `{USE_CONFIG_MAP}`" * (slices.time_slices > 1),
                    MIG_LOG * bool(slices.mig),
                ],
            )
