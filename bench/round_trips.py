"""How many round trips `poolctl gpus --best` spends one after another. Run it with the project's Python.

The command runs as its own process against the sandbox's API, whose lists are padded to a real zone's length so
that they take two pages. Round trips are counted by holding every reply until no further request comes: what is
answered together is one round. The times come from other runs, with a plain delay on each request.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from poolctl.sandbox.cloud import Api, Cloud, Request, serve

ROOT = Path(__file__).parent.parent
DELAY_SECONDS = 0.1
QUIET_SECONDS = 0.5
TYPES_IN_A_ZONE = 135
RUNS = 5
MOST_ROUNDS = 4


class LockStep:
    def __init__(self) -> None:
        self.rounds = 0
        self._arrivals = 0
        self._changed = threading.Condition()

    def __call__(self, request: Request) -> None:
        with self._changed:
            self._arrivals += 1
            round, arrival = self.rounds, self._arrivals
            if not self._changed.wait_for(lambda: self.rounds > round, QUIET_SECONDS) and arrival == self._arrivals:
                self.rounds += 1
                self._changed.notify_all()
            self._changed.wait_for(lambda: self.rounds > round)


def padded_cloud() -> Cloud:
    cloud = Cloud.open(scenario="quota-jam")
    for number in range(TYPES_IN_A_ZONE - len(cloud.catalog)):
        cloud.catalog[f"POP2-PAD-{number}"] = cloud.catalog["POP2-2C-8G"]
        cloud.quota[f"POP2-PAD-{number}"] = 1
    return cloud


def run(api: Api, folder: Path, arguments: list[str], code: int) -> float:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SCW_")}
    environment |= api.environment | {"SCW_CONFIG_PATH": os.devnull, "no_proxy": "127.0.0.1"}
    command = [Path(sys.executable).with_name("poolctl"), "gpus", "--best", *arguments]
    start = time.perf_counter()
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if result.returncode != code:
        sys.exit(f"gpus exited with {result.returncode}, not {code}: {result.stderr}")
    return time.perf_counter() - start


def measure(title: str, folder: Path, arguments: list[str], code: int) -> int:
    with serve(padded_cloud()) as api:
        api.intercept = lock_step = LockStep()
        run(api, folder, arguments, code)
        asked = [(request.path, *sorted(request.query.items())) for request in api.requests]
        times = []
        for delay in (0, DELAY_SECONDS):
            api.intercept = lambda request, delay=delay: time.sleep(delay)
            times.append(statistics.median(run(api, folder, arguments, code) for _ in range(RUNS)))
    repeats = len(asked) - len(set(asked))
    print(f"{title:<30} {lock_step.rounds:>6} {len(asked):>9} {repeats:>8} {times[0]:>8.2f} s {times[1]:>8.2f} s")
    return lock_step.rounds


def main() -> None:
    print(f"{'gpus --best':<30} Rounds  Requests  Repeats   No delay    +100 ms")
    with tempfile.TemporaryDirectory() as empty:
        rounds = [
            measure("stack file, a pool found", ROOT, [], 0),
            measure("stack file, none usable", ROOT, ["h100"], 1),
            measure("no stack file, a pool found", Path(empty), [], 0),
            measure("no stack file, none usable", Path(empty), ["h100"], 1),
        ]
    print(f"At most {max(rounds)} round trips in a row; the limit is {MOST_ROUNDS}. Times are medians of {RUNS} runs.")
    sys.exit(max(rounds) > MOST_ROUNDS)


if __name__ == "__main__":
    main()
