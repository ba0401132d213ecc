"""`make demo`: the real Pulumi engine on the production stack, and then two pools that are refused."""

import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

from capacity.errors import UserError
from poolctl.sandbox import Sandbox

ROOT = Path(__file__).parent.parent
MISTAKES = {
    "zero-quota": (
        "Someone adds an H100-SXM pool, for which the account has no quota",
        "ci-training-h100-sxm: {kind: h100, type: H100-SXM-2-80G, maxSize: 1}",
    ),
    "dra-scale-from-zero": (
        "Someone adds a DRA pool with a minimum of 0, which nothing could wake",
        "ci-training-dra: {kind: gpu, type: RENDER-S, gpuAccess: dra, minSize: 0}",
    ),
}


def main() -> None:
    production = (ROOT / "Pulumi.production.yaml").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        (stack_file := Path(scratch, "stack.yaml")).write_text(production, encoding="utf-8")
        print("Starting a sandbox. Real: the Pulumi engine and Kubernetes. Simulated: Scaleway and the plugins.")
        with Sandbox(Path(scratch, "sandbox"), ROOT, config=stack_file) as sandbox:
            for title, command in (
                ("Preview the production stack, with both policy packs", ["preview"]),
                ("Create it", ["up", "--yes", "--skip-preview"]),
                ("Preview again", ["preview", "--expect-no-changes"]),
            ):
                expect(pulumi(sandbox, title, command)[0] == 0, "Pulumi failed.")
            for rule, (title, pool) in MISTAKES.items():
                edited = production.replace("kapsule-pools:pools:\n", f"kapsule-pools:pools:\n    {pool}\n")
                stack_file.write_text(edited, encoding="utf-8")
                sandbox.reload()
                sandbox.api.requests.clear()
                code, output = pulumi(sandbox, f"{title}\n    {pool}", ["up", "--yes", "--skip-preview"])
                expect(code != 0 and f"block [{rule}]" in output and not sandbox.api.writes, f"{rule} did not refuse.")
                print(f"Refused, after {len(sandbox.api.writes)} write calls. Pools: {len(sandbox.cloud.pools)}.")
    print("\nDone. To try edits of your own, change Pulumi.production.yaml and run .venv/bin/poolctl sandbox up")


def pulumi(sandbox: Sandbox, title: str, command: list[str]) -> tuple[int, str]:
    print(f"\n==> {title}\n$ pulumi {' '.join(command)}", flush=True)
    started, lines = time.monotonic(), []
    words = ["pulumi", *command, "--non-interactive", "--suppress-outputs", *sandbox.pack_arguments()]
    with sandbox.start(*words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        for line in process.stdout or []:
            lines.append(line)
            if line.strip() and not line.startswith("@"):
                print(textwrap.fill(line.rstrip(), 118, initial_indent="  ", subsequent_indent=" " * 8), flush=True)
    print(f"({time.monotonic() - started:.0f} s)")
    return process.returncode, "".join(lines)


def expect(holds: bool, failure: str) -> None:
    if not holds:
        raise UserError(failure)


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"The demo stopped: {error}")
