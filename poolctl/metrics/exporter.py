"""Reads the APIs at its own pace, and answers scrapes from the newest reading."""

import gc
import time
from collections.abc import Iterator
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


class Reading:
    """One look at both APIs. Kubernetes may fail or hang without taking the pools' series along."""

    def __init__(self, target: Target, kubeconfig: Path | None) -> None:
        account = options.open_account(None, target.file)
        cluster = start(lambda: target.find(account))
        states = start(lambda: read_states(account, cluster.result()))
        self.pools = start(
            lambda: list(pool_samples(cluster.result(), states.result(), account, target.stack))
        )

        def read_pods() -> list[Sample]:
            self.pools.result()
            view = read_view(account, cluster.result(), states.result(), target.stack, kubeconfig)
            return list(pod_samples(view))

        self.pods = start(read_pods)

    def samples(self, seconds: float) -> Iterator[Sample]:
        """What has not come in that time counts as failed."""
        wait([self.pods], seconds)
        pods, pools = _result(self.pods), _result(self.pools)
        yield Sample("kapsule_pools_up", {}, pools is not None)
        yield Sample("kapsule_pools_kubernetes_up", {}, pods is not None)
        yield from [*(pools or ()), *(pods or ())]

    def failure(self) -> BaseException | None:
        """Waits for the reading to end, which each of its requests does by a deadline of its own."""
        return self.pods.exception()


class Exporter(Collector):
    def __init__(self, target: Target, kubeconfig: Path | None, budget: float | None) -> None:
        self._target, self._kubeconfig, self._budget = target, kubeconfig, budget
        self.reading = Reading(target, kubeconfig)

    def collect(self) -> list[Metric]:
        samples = list(self.reading.samples(SCRAPE_SECONDS))
        if self._budget is not None:
            samples.append(Sample("kapsule_pools_budget_euros_per_month", {}, self._budget))
        metrics = {name: Metric(name, text, "gauge") for name, text in HELP.items()}
        for name, labels, value in samples:
            metrics[name].add_sample(name, labels, float(value))
        return [metric for metric in metrics.values() if metric.samples]

    def keep_reading(self) -> NoReturn:
        told = ""
        while True:
            if (problem := _in_words(self.reading.failure())) != told:
                note(f"warning: {problem}" if problem else "Both APIs answer again.")
                told = problem
            gc.collect()  # poolctl collects rarely, and an old reading holds sockets.
            time.sleep(PAUSE_SECONDS)
            self.reading = Reading(self._target, self._kubeconfig)


def _result(future: Future[list[Sample]]) -> list[Sample] | None:
    return future.result() if future.done() and not future.exception() else None


def _in_words(error: BaseException | None) -> str:
    if error is None or isinstance(error, UserError):
        return str(error or "")
    # Only our own errors are sure to hold no secret.
    return f"A reading failed with {type(error).__name__}. Run `poolctl doctor` to see more."
