"""`poolctl init`: write a Pulumi project that uses the installed package, or add a stack to one."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import chdir, suppress
from importlib import metadata
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from capacity.errors import UserError
from capacity.text import printable
from poolctl import options
from poolctl.markup import note, print_json
from poolctl.sandbox.cloud import Cloud, serve
from pools.spec.schema import stack_schema
from pools.spec.stack_file import find_stack_file

PACKAGE = "kapsule-pools"
TEMPLATE = files("poolctl") / "template"
WORKFLOWS = ".github/workflows"

IGNORED = ".venv/\n.sandbox/\npacks/\n__pycache__/\n.pytest_cache/\n"
# The template ends with its guardrails, so this line joins them.
MANIFESTS_KEY = "    manifests: [k8s/]".ljust(67) + "# pods that must keep a pool to run on\n"
MANIFESTS_README = """\
Put the manifests of your jobs here, as plain YAML or JSON. `poolctl check -f k8s/` says which pools can run each pod.
Every pull request runs that check, and `pulumi up` refuses an edit that takes a pod's last pool away.

Give the pods of a long job the annotation `cluster-autoscaler.kubernetes.io/safe-to-evict: "false"`, so that the
autoscaler never evicts them to remove a node.
"""


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    stack: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Name the stack. In a project that exists, add it.  [default: production]",
        ),
    ] = None,
    format: options.Format = "text",
) -> None:
    """Write a Pulumi project into DIR: a stack file to edit, the program, a test, and GitHub workflows.

    No file is ever overwritten.
    """
    name = options.DEFAULT_STACK if stack is None else stack.rpartition("/")[2]
    if not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):
        raise UserError(
            f"{name!r} is not a stack name. Give --stack up to 100 letters, digits, '-', '_' and '.', "
            "with a letter or digit first."
        )
    is_added = stack is not None and (folder / "Pulumi.yaml").is_file()
    contents = _further_stack(folder, name) if is_added else _project(folder, name)
    if taken := [str(path) for path in contents if os.path.lexists(path)]:
        fix = (
            "--stack another NAME" if is_added else "another DIR, or add a stack with --stack NAME"
        )
        raise UserError(
            f"{', '.join(taken)} would be overwritten, so nothing was written. Give {fix}."
        )
    written = _write(folder, contents, ignored="" if is_added else IGNORED)

    if format == "json":
        print_json({"files": written})
    else:
        print(*map(printable, written), sep="\n")
    chosen = "" if name == options.DEFAULT_STACK else f" --stack {name}"
    go_there = "" if folder.samefile(".") else f"cd {shlex.quote(str(folder))} && "
    note(f"Try it without an account: {go_there}poolctl sandbox up{chosen}")
    if not is_added:
        note("Run its test with pytest, which requirements.txt installs.")
        return
    note(f"Before its first deploy, run: pulumi stack init {name}")
    for path, text in _workflows(folder).items():
        if "group: pulumi-" in text and "queue:" not in text:
            note(
                f"A pull request can cancel a deploy in {path}. Add `queue: max` under `concurrency`."
            )


def _write(folder: Path, contents: dict[Path, str], ignored: str) -> list[str]:
    try:
        for path, text in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        if not ignored:
            return list(map(str, contents))
        with (folder / ".gitignore").open("a", encoding="utf-8") as file:
            # A repository often has one already.
            file.write(f"\n{ignored}" if file.tell() else ignored)
    except OSError as error:
        # Half a project would make the next attempt refuse to overwrite it.
        for path in contents:
            with suppress(OSError):
                path.unlink()
        raise UserError(
            f"Cannot write to {folder}: {error.strerror}. Fix that, or give another DIR."
        ) from None
    return list(map(str, [*contents, folder / ".gitignore"]))


def _project(folder: Path, stack: str) -> dict[Path, str]:
    cluster = "ci" if stack == options.DEFAULT_STACK else f"ci-{stack}"
    contents = {
        f"{WORKFLOWS}/{name}.yaml": _workflow(name, stack) for name in ("check", "deploy", "doctor")
    } | {
        "Pulumi.yaml": _template("Pulumi.yaml"),
        f"Pulumi.{stack}.yaml": _stack_file(cluster) + MANIFESTS_KEY,
        "__main__.py": "from pools.program import main\n\nmain()\n",
        "requirements.txt": _requirements(),
        "stack.schema.json": stack_schema(),
        "tests/test_stack.py": _template("test_stack.py.txt"),
        "tests/account.json": _sample_account(),
    }
    contents |= _unless_present(folder, ".github/actionlint.yaml", "actionlint.yaml")
    contents |= _unless_present(folder, "tests/conftest.py", "conftest.py.txt")
    if not (folder / "k8s").exists():
        contents["k8s/README.md"] = MANIFESTS_README
    return {folder / name: text for name, text in sorted(contents.items())}


def _further_stack(folder: Path, stack: str) -> dict[Path, str]:
    """It gets workflows of its own, so that no file is edited and no stack waits for another.

    Its file is the template's. A copy of another stack's would bring that one's imports and secrets.
    """
    with chdir(folder):
        path = folder / find_stack_file(stack)
    others = [folder / "Pulumi.yaml", *options.stacks_in(path.parent).values()]
    # As text, so that a name counts even in a file that has errors.
    in_use = "".join(other.read_text(encoding="utf-8", errors="replace") for other in others)
    if PACKAGE not in in_use:
        raise UserError(
            f"{folder} holds a Pulumi project that does not use {PACKAGE}. Give another DIR."
        )
    names = (f"ci-{stack}" if number == 1 else f"ci-{stack}-{number}" for number in count(1))
    cluster = next(name for name in names if not re.search(rf"{re.escape(name)}(?![\w-])", in_use))
    manifests = MANIFESTS_KEY if (path.parent / "k8s").is_dir() else ""

    contents = {}
    if workflows := _workflows(folder):  # A project may use another CI.
        contents = {
            f"{WORKFLOWS}/{name}-{stack}.yaml": _workflow(name, stack)
            for name in ("deploy", "doctor")
        } | _unless_present(folder, ".github/actionlint.yaml", "actionlint.yaml")
        if not any("Pulumi.*.yaml" in text for text in workflows.values()):
            # The check that earlier releases wrote covers production alone.
            contents[f"{WORKFLOWS}/check-stacks.yaml"] = _workflow("check", stack)
    return {path: _stack_file(cluster) + manifests} | {
        folder / name: text for name, text in sorted(contents.items())
    }


def _workflows(folder: Path) -> dict[Path, str]:
    paths = sorted((folder / WORKFLOWS).glob("*.y*ml"))
    return {path: path.read_text(encoding="utf-8", errors="replace") for path in paths}


def _unless_present(folder: Path, name: str, template: str) -> dict[str, str]:
    """A file that the project works without, and that a repository may have already."""
    return {} if os.path.lexists(folder / name) else {name: _template(template)}


def _stack_file(cluster: str) -> str:
    return _template("Pulumi.production.yaml").replace("name: ci\n", f"name: {cluster}\n", 1)


def _workflow(name: str, stack: str) -> str:
    return _template(f"workflows/{name}.yaml").replace(options.DEFAULT_STACK, stack)


def _template(name: str) -> str:
    return (TEMPLATE / name).read_text(encoding="utf-8")


def _sample_account() -> str:
    """A snapshot of the sandbox's account.

    It is taken in a process that has none of the user's credentials.
    """
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SCW_")}
    environment |= {"SCW_CONFIG_PATH": os.devnull, "no_proxy": "127.0.0.1"}
    poolctl = [sys.executable, "-P", "-c", "from poolctl.main import main; main()"]
    arguments = ["account", "--config", str(TEMPLATE / "Pulumi.production.yaml")]
    with serve(Cloud.open()) as api:
        result = subprocess.run(
            poolctl + arguments, env=environment | api.environment, capture_output=True, text=True
        )
    if result.returncode:
        raise UserError(
            "Cannot make the test's sample account, so nothing was written: "
            f"{result.stderr.strip()}"
        )

    data = json.loads(result.stdout)
    for version in data["versions"]:  # With these dates, the test would one day fail by itself.
        version.pop("deprecatedAt", None)
        version.pop("endOfLifeAt", None)
    return json.dumps(data, indent=1) + "\n"


def _requirements() -> str:
    """This very release, from where it was installed, and what it depends on as installed beside it."""
    package = metadata.distribution(PACKAGE)
    requirement = f"{PACKAGE}=={package.version}"
    if recorded := package.read_text("direct_url.json"):
        origin = json.loads(recorded)
        vcs = origin.get("vcs_info")
        url = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"]
        requirement = f"{PACKAGE} @ {url}"
    names = [
        re.split(r"[^\w.-]", each)[0] for each in package.requires or [] if "extra ==" not in each
    ]
    pins = [f"{name}=={metadata.version(name)}" for name in names]
    return "\n".join([requirement, *pins, "pytest\n"])
