"""Reads the APIs at its own pace, and answers scrapes from the newest reading."""

import gc
import time
from concurrent.futures import Future, wait
from pathlib import Path
from typing import NoReturn

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from capacity.errors import UserError
from capacity.scaleway.background import start
from poolctl import options
from poolctl.markup import note
from poolctl.metrics.series import HELP, Sample, pod_samples, pool_samples
from poolctl.target import Target
from poolctl.why.report import read_states, read_view

PAUSE_SECONDS = 30  # between two readings
SCRAPE_SECONDS = 4  # that a scrape waits for one. Prometheus gives up after 10.

Part = Future[list[Sample]]  # It ends by the deadlines of its requests.


class Exporter(Collector):
    def __init__(self, target: Target, kubeconfig: Path | None, budget: float | None) -> None:
        self._target, self._kubeconfig, self._budget = target, kubeconfig, budget
        self.reading = self._read()

    def collect(self) -> list[Metric]:
        """A part that has not come in time counts as failed."""
        wait(reading := self.reading, SCRAPE_SECONDS)
        samples: list[Sample] = []
        for name, part in zip(
            ("kapsule_pools_up", "kapsule_pools_kubernetes_up"), reading, strict=True
        ):
            is_up = part.done() and not part.exception()
            samples += [(name, {}, is_up), *(part.result() if is_up else ())]
        if self._budget is not None:
            samples.append(("kapsule_pools_budget_euros_per_month", {}, self._budget))
        metrics = {name: Metric(name, text, "gauge") for name, text in HELP.items()}
        for name, labels, value in samples:
            metrics[name].add_sample(name, labels, float(value))
        return [metric for metric in metrics.values() if metric.samples]

    def keep_reading(self) -> NoReturn:
        while True:
            if error := self.reading[-1].exception():
                # Only our own errors are sure to hold no secret.
                note(f"warning: {error if isinstance(error, UserError) else type(error).__name__}")
            gc.collect()  # poolctl collects rarely, and an old reading holds sockets.
            time.sleep(PAUSE_SECONDS)
            self.reading = self._read()

    def _read(self) -> tuple[Part, Part]:
        """Pools, and then pods. Kubernetes may fail or hang without taking the first along."""
        account, stack = options.open_account(None, self._target.file), self._target.stack
        cluster = start(lambda: self._target.find(account))
        states = start(lambda: read_states(account, cluster.result()))
        pools = start(lambda: list(pool_samples(cluster.result(), states.result(), account, stack)))

        def read_pods() -> list[Sample]:
            pools.result()
            view = read_view(account, cluster.result(), states.result(), stack, self._kubeconfig)
            return list(pod_samples(view))

        return pools, start(read_pods)
