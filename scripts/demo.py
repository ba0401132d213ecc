"""`make demo`: the real Pulumi engine on the production stack, and then two pools and a job that are refused."""

import re
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import yaml

from capacity.errors import UserError
from poolctl.sandbox import Sandbox
from pools.spec.stack_file import load_yaml

ROOT = Path(__file__).parent.parent
PRODUCTION = ROOT / "Pulumi.production.yaml"
JOB = "docs/examples/rebuild.yaml"
# Progress lines that say what a later line says again.
NOISE = re.compile(r"^@|^\s*$| creating \(|pulumi:pulumi:Stack [^(]|kapsule-pools:index:")
BAD_EDITS = {
    "zero-quota": (
        "Someone adds an H100-SXM pool, for which the account has no quota",
        "pools: {ci-training-h100-sxm: {kind: h100, type: H100-SXM-2-80G, maxSize: 1}}",
    ),
    "dra-scale-from-zero": (
        "Someone moves the L40S pool to DRA at a minimum of 0, from which nothing could wake it",
        "pools: {ci-training-l40s: {kind: l40s, gpuAccess: dra, minSize: 0}}",
    ),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (stack_file := Path(scratch, "stack.yaml")).write_bytes(PRODUCTION.read_bytes())
        print(
            "Starting a sandbox. Real: the Pulumi engine and Kubernetes. "
            "Simulated: Scaleway and the plugins."
        )
        with Sandbox(Path(scratch, "sandbox"), ROOT, config=stack_file) as sandbox:
            for title, command in (
                ("Preview the production stack, with both policy packs", ["preview"]),
                ("Create it", ["up", "--yes", "--skip-preview"]),
                ("Preview again", ["preview", "--expect-no-changes"]),
            ):
                expect(pulumi(sandbox, title, command)[0] == 0, "Pulumi failed.")
            for rule, (title, edit) in BAD_EDITS.items():
                edited = load_yaml(PRODUCTION)
                for section, entries in yaml.safe_load(edit).items():
                    edited["config"][f"kapsule-pools:{section}"] |= entries
                stack_file.write_text(yaml.safe_dump(edited), encoding="utf-8")
                sandbox.reload()
                sandbox.api.requests.clear()
                code, output = pulumi(
                    sandbox, f"{title}\n    {edit}", ["up", "--yes", "--skip-preview"]
                )
                expect(
                    code != 0 and f"block [{rule}]" in output and not sandbox.api.writes,
                    f"{rule} did not refuse.",
                )
                print(
                    f"Refused, after {len(sandbox.api.writes)} write calls. "
                    f"Pools: {len(sandbox.cloud.pools)}."
                )
            stack_file.write_bytes(PRODUCTION.read_bytes())
            sandbox.reload()
            check_job(sandbox)
    print(
        "\n"
        "Done. To try edits of your own, change Pulumi.production.yaml and run .venv/bin/poolctl "
        "sandbox up"
    )


def check_job(sandbox: Sandbox) -> None:
    print(
        "\n"
        "==> Someone sends a job of 60Gi to the pool whose nodes have 64 GiB\n"
        f"$ poolctl check -f {JOB}",
        flush=True,
    )
    poolctl = str(Path(sys.executable).with_name("poolctl"))
    code, output = show(sandbox, [poolctl, "check", "-f", JOB])
    expect(code == 1 and "block [pod-placement]" in output, "pod-placement did not refuse.")
    expect("ci-compile-cpu-hm" in output, "The refusal does not name the high-memory pool.")


def pulumi(sandbox: Sandbox, title: str, command: list[str]) -> tuple[int, str]:
    print(f"\n==> {title}\n$ pulumi {' '.join(command)}", flush=True)
    return show(
        sandbox,
        ["pulumi", *command, "--non-interactive", "--suppress-outputs", *sandbox.pack_arguments()],
    )


def show(sandbox: Sandbox, words: list[str]) -> tuple[int, str]:
    started, lines = time.monotonic(), []
    with sandbox.start(*words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        for line in process.stdout or []:
            lines.append(line)
            if not NOISE.search(line):
                print(
                    textwrap.fill(
                        line.rstrip(),
                        118,
                        initial_indent="  ",
                        subsequent_indent=" " * 8,
                        break_on_hyphens=False,
                    ),
                    flush=True,
                )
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
