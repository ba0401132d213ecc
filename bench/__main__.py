import compileall
import sys
import tempfile
from pathlib import Path

from bench import checkov, growth, manifests, metrics, preview, round_trips, why
from bench.measure import ROOT

BENCHMARKS = {
    "checkov": checkov,
    "manifests": manifests,
    "preview": preview,
    "growth": growth,
    "round-trips": round_trips,
    "why": why,
    "metrics": metrics,
}

# An installed program has its bytecode.
for package in ("capacity", "policies", "pools", "poolctl"):
    compileall.compile_dir(ROOT / package, quiet=1)

for name in sys.argv[1:] or BENCHMARKS:
    with tempfile.TemporaryDirectory() as scratch:
        for result in BENCHMARKS[name].results(Path(scratch)):
            print(result, flush=True)
