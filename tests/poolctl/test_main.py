"""What all commands share: the global options, and output that cannot be written."""

import logging
import os
import subprocess
import sysconfig
from importlib import metadata

import pytest

from poolctl import main
from poolctl.sandbox.cloud import SECRET_KEY
from tests.poolctl.operating import ROOT, poolctl, write_stack


@pytest.fixture(autouse=True)
def quiet_afterwards():
    yield
    for logger in map(logging.getLogger, main.OUR_LOGGERS):
        logger.handlers.clear()
        logger.setLevel(logging.NOTSET)


def shell(line, **streams):
    environment = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(["bash", "-c", line], cwd=ROOT, env=environment, text=True, **streams)


@pytest.mark.parametrize("entry", [main.main, main.check_gpu_availability])
def test_the_version(entry):
    result = poolctl("--version", entry=entry)
    assert (result.code, result.out) == (0, f"poolctl {metadata.version('kapsule-pools')}\n")


@pytest.mark.parametrize("words", ["", *main.COMMANDS, "sandbox up", "sandbox run"])
def test_short_help_everywhere(words):
    result = poolctl(*words.split(), "-h")
    assert result.code == 0
    assert result.out.startswith(f"Usage: poolctl {words}")


def test_the_overview_gives_every_command_one_line():
    lines = poolctl("-h").out.splitlines()
    modules = {file.stem for file in (ROOT / "poolctl/commands").glob("[a-z]*.py")}
    assert modules == set(main.COMMANDS)
    for title, group in main.OVERVIEW.items():
        start = lines.index(f"{title}:") + 1
        assert [tuple(line.split(maxsplit=1)) for line in lines[start : start + len(group)]] == list(group.items())


def test_a_misspelt_command_gets_a_hint():
    result = poolctl("--verbose", "chek")
    assert result.code == 2
    assert "Did you mean 'check'?" in result.err


@pytest.mark.parametrize("words", ["--verbose check", "check --verbose"])
def test_verbose_logs_each_call_and_no_secret(api, words):
    quiet = poolctl("check", "--format", "json")
    api.requests.clear()
    result = poolctl(*words.split(), "--format", "json")
    assert (result.code, result.json["findings"], quiet.err) == (0, quiet.json["findings"], "")
    assert result.err.count("GET") == len(api.requests) > 0
    assert SECRET_KEY not in result.err
    assert not logging.getLogger("urllib3").isEnabledFor(logging.DEBUG)


@pytest.mark.parametrize(("redirection", "cause"), [(">/dev/full", "No space left"), (">&-", "Bad file descriptor")])
def test_output_that_is_lost_is_one_error(api, redirection, cause):
    result = shell(f"poolctl account {redirection}")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert line.startswith(f"error: Cannot write to standard output: {cause}")


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&- <&-"])
def test_an_error_that_cannot_be_shown_keeps_its_exit_code(redirection):
    result = shell(f"poolctl check --stack absent {redirection}")
    assert (result.returncode, result.stdout) == (2, "")


def test_a_closed_pipe_keeps_the_result(api, tmp_path):
    file = write_stack(tmp_path, {"big": {"kind": "l40s", "maxSize": 50}})
    reader, writer = os.pipe()
    os.close(reader)
    result = shell(f"poolctl check --config {file}", stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, "")
