import sys
import tempfile
from pathlib import Path

from bench import checkov, growth, preview, round_trips

BENCHMARKS = {"checkov": checkov, "preview": preview, "growth": growth, "round-trips": round_trips}

for name in sys.argv[1:] or BENCHMARKS:
    with tempfile.TemporaryDirectory() as scratch:
        for result in BENCHMARKS[name].results(Path(scratch)):
            print(result, flush=True)
