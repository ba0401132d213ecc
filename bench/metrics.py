"""What scrapes of `poolctl metrics --listen` cost Scaleway, and the server's memory.

The server is a process of its own, against the sandbox's API and control plane.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.measure import ROOT, Result, timed
from poolctl.sandbox import Sandbox
from tests.poolctl.scraping import scrape, serving

# A leak in reading would take days to show at the real pace.
SHORT_PAUSE = """
from poolctl import main
from poolctl.metrics import exporter

exporter.PAUSE_SECONDS = 0.1
main.main()
"""
MOST_GROWTH_MIB = 5


def results(scratch: Path) -> Iterator[Result]:
    with Sandbox(scratch, ROOT, scenario="quota-jam") as sandbox:
        requests = sandbox.api.requests
        with serving(sandbox.start, "poolctl") as (_, url):
            _scrape(url, 1)
            first = len(requests)
            seconds = timed(lambda: _scrape(url, 99))
        measured = (
            f"{len(requests)}, against {first} for one; {seconds / 99 * 1000:.0f} ms a scrape"
        )
        yield Result(
            "metrics' requests for 100 scrapes", measured, "the same", len(requests) == first
        )

        with serving(sandbox.start, sys.executable, "-c", SHORT_PAUSE) as (process, url):
            _scrape(url, 100)
            requests.clear()
            before = _mebibytes(process.pid)
            _scrape(url, 1000)
            after = _mebibytes(process.pid)
        readings = len(requests) // first
        measured = f"{before:.1f} MiB before and {after:.1f} after, with {readings} readings"
        goal, met = f"grows by under {MOST_GROWTH_MIB} MiB", after - before < MOST_GROWTH_MIB
        yield Result("metrics' memory over 1,000 scrapes", measured, goal, met)


def _scrape(url: str, times: int) -> None:
    for _ in range(times):
        assert scrape(url).value("kapsule_pools_kubernetes_up") == 1


def _mebibytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024
