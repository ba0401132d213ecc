"""The sandbox and its command, as far as they go without a Pulumi operation."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from poolctl.main import main
from poolctl.sandbox import Sandbox, tools
from poolctl.sandbox.cloud import SECRET_KEY

POOLCTL = Path(sys.executable).with_name("poolctl")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def poolctl(monkeypatch, capfd):
    def poolctl(*arguments):
        monkeypatch.setattr(sys, "argv", ["poolctl", "sandbox", *arguments])
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capfd.readouterr()

    return poolctl


@pytest.fixture
def other_platform(monkeypatch):
    monkeypatch.setenv("PATH", f"{tools.pulumi().parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("platform.machine", lambda: "arm64")


def sandbox(**options):
    return Sandbox(Path("box"), Path(), control_plane=False, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--scenario nope up", "There is no scenario 'nope'. Use default, quota-jam"),
        ("--scenario default --account a.json up", "Give only one"),
        ("--account a.json preview", "Cannot read the snapshot a.json"),
        ("--account Pulumi.yaml preview", "is not a snapshot"),
        ("--stack prod up", "Use --stack for one of production"),
        ("up --stack ../prod", "is not a stack name"),
        ("--config nope.yaml up", "Cannot read the Pulumi file nope.yaml"),
        ("--dir . destroy", "is not empty and is not a sandbox"),
        ("--dir Pulumi.yaml up", "Choose another --dir"),
        ("--real up", "No such option"),
        ("apply", "No such command"),
        ("run", "Missing argument"),
    ],
)
def test_bad_arguments_are_explained(poolctl, arguments, message):
    Path("Pulumi.yaml").write_text("name: p\nruntime: python")
    Path("Pulumi.production.yaml").write_text("config: {}")
    code, out, err = poolctl(*arguments.split())
    assert (code, out) == (2, "")
    assert message in err


def test_pulumi_needs_a_project(poolctl):
    code, _, err = poolctl("up")
    assert (code, list(Path().iterdir())) == (2, [])
    assert "has no Pulumi.yaml" in err


def test_another_platform_gets_all_but_the_control_plane(poolctl, other_platform):
    code, out, err = poolctl("run", "--", "sh", "-c", 'echo "$SCW_SECRET_KEY"; cat "$KUBECONFIG"; exit 7')
    assert (code, out) == (7, f"{SECRET_KEY}\n")
    assert "no Kubernetes control plane for this platform" in err


def test_an_unknown_command_is_explained(poolctl, other_platform):
    code, _, err = poolctl("run", "--", "no-such-command")
    assert code == 2
    assert "cannot run no-such-command" in err


def test_no_variable_leads_to_the_users_backend_account_or_cluster(monkeypatch):
    names = """SCW_SECRET_KEY SCW_PROFILE SCW_CONFIG_PATH SCW_DEFAULT_REGION PULUMI_BACKEND_URL PULUMI_ACCESS_TOKEN
        PULUMI_HOME PULUMI_CONFIG_PASSPHRASE_FILE PULUMI_STACK KUBECONFIG KUBERNETES_SERVICE_HOST HELM_KUBETOKEN"""
    for name in [*names.split(), "EDITOR"]:
        monkeypatch.setenv(name, "the user's")
    with sandbox() as box:
        assert [name for name, value in box.environment.items() if value == "the user's"] == ["EDITOR"]
        # Unset, each of these would mean a file in the home folder, or Pulumi Cloud.
        for name in ("SCW_CONFIG_PATH", "PULUMI_HOME", "KUBECONFIG", "PULUMI_BACKEND_URL"):
            assert Path(box.environment[name].removeprefix("file://")).is_relative_to(box.folder)


def test_one_command_at_a_time(poolctl):
    with sandbox():
        code, _, err = poolctl("--dir", "box", "run", "true")
    assert code == 2
    assert "another command is using the sandbox" in err


def test_the_account_lasts_until_another_is_asked_for(capfd):
    with sandbox(scenario="quota-jam") as box:
        box.cloud.scale("ci-compile-cpu", 2)
    for options in ({}, {"scenario": "quota-jam"}):
        with sandbox(**options) as box:
            assert box.cloud.pool("ci-compile-cpu")["size"] == 2
    with sandbox(scenario="default") as box:
        assert box.cloud.is_empty()
    assert capfd.readouterr().err.count("starting afresh") == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_the_command_and_then_stops_the_services(number):
    # The name spares it a control plane.
    Path("poolctl").write_text('#!/bin/sh\necho "$SCW_API_URL"; exec sleep 60')
    Path("poolctl").chmod(0o700)
    command = [POOLCTL, "sandbox", "run", "./poolctl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        port = urlsplit(process.stdout.readline().strip()).port
        process.send_signal(number)
        assert process.communicate(timeout=30)[0] == ""  # the command has let go of the pipe too
    assert process.returncode == 128 + number
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
