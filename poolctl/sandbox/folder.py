"""The folder in which a sandbox keeps everything from one command to the next."""

import fcntl
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from capacity.errors import UserError

MARKER = ".poolctl-sandbox"
FOLDER_VARIABLE = "POOLCTL_SANDBOX"  # tells a command which sandbox it runs in
# Each process of one run inherits this variable, with a value that no other process has.
MARK = "POOLCTL_SANDBOX_RUN"
# Waits for its input to close. Then it removes etcd's sockets, and kills what carries the mark.
SWEEP = """
read -r _
rm -f control-plane/client:0 control-plane/peer:0
while files=$(grep -slzxF "$1" /proc/[0-9]*/environ); [ -n "$files" ]; do
    for file in $files; do folder=${file%/environ}; kill -KILL "${folder#/proc/}"; done
done
"""


class InUse(UserError):
    """Another command has the sandbox open."""


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make the folder a sandbox if it is new or empty, and keep other commands out of it."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / MARKER).exists():
            raise UserError(
                f"{folder} is not empty and is not a sandbox. Give --dir a new or empty folder."
            )
        lock = (folder / MARKER).open("a")
    except OSError as error:
        raise UserError(
            f"cannot keep a sandbox in {folder}: {error.strerror}. Choose another --dir."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUse(
                f"another command is using the sandbox in {folder}. "
                "Wait for it, or choose another --dir."
            ) from None
        (folder / ".gitignore").write_text("*\n")
        yield


@contextmanager
def watched(folder: Path) -> Iterator[dict[str, str]]:
    """Have a watchdog end the sandbox's processes if it is killed outright.

    Gives the variable that marks each of them. The caller must hold the folder's lock.
    """
    running = folder / "running"
    if killed := recall(running):
        _start_watchdog(folder, killed).communicate()  # its watchdog may have been killed with it
        for lock in folder.glob("state/.pulumi/locks/**/*.json"):
            lock.unlink()
    run = recall(write(running, secrets.token_hex(16)))
    with _start_watchdog(folder, run) as watchdog:
        try:
            yield {MARK: run}
        finally:
            watchdog.kill()
            running.unlink(missing_ok=True)


def _start_watchdog(folder: Path, run: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", SWEEP, "sh", f"{MARK}={run}"],
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def recall(file: Path) -> str:
    return file.read_text(encoding="utf-8") if file.exists() else ""


def write(file: Path, text: str, mode: int = 0o600) -> Path:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(mode)
    file.write_text(text, encoding="utf-8")
    return file


def secret(file: Path) -> str:
    """A random value that stays the same for as long as the file exists."""
    return recall(file) or recall(write(file, secrets.token_hex(24)))
