"""What `muster sandbox` refuses before it starts anything."""

import json
import subprocess
import sys

import pytest

from muster.sandbox import binaries, versions
from muster.sandbox.cli import main


@pytest.fixture
def call(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    for name in ("MUSTER_SANDBOX", "MUSTER_SANDBOX_BINARIES", "MUSTER_SANDBOX_LOGS", versions.VARIABLE):
        monkeypatch.delenv(name, raising=False)

    def call(*argv):
        with pytest.raises(SystemExit) as stopped:
            main(list(argv))
        return stopped.value.code, "".join(capsys.readouterr())

    return call


@pytest.mark.parametrize(
    ("argv", "code", "words"),
    [
        (["run"], 2, "COMMAND"),
        (["run", "--nodes", "paper", "--", "true"], 2, "simulated"),
        (["run", "--allocators", "-1", "--", "true"], 2, "--allocators"),
        (["run", "--node-count", "0", "--", "true"], 2, "--node-count"),
        (["run", "--", "no-such-command"], 127, "'no-such-command' is not an executable"),
        (["run", "--binaries", "nowhere", "--", "true"], 125, "--binaries: nowhere has no executable etcd"),
        (["up", "--binaries", "nowhere"], 125, "--binaries"),
        (["up", "--nodes", "kubelet"], 125, "Use `run"),
        (["run", "--nodes", "kubelet", "--node-count", "9", "--", "true"], 125, "--node-count: give at most 8"),
        (["load", "nowhere.tar"], 2, "nowhere.tar"),
        (["load", __file__], 125, "holds no real nodes"),
        (["status"], 1, "No sandbox"),
        (["down"], 0, "No sandbox"),
    ],
)
def test_nothing_is_written(call, tmp_path, argv, code, words):
    result, output = call(*argv)
    assert result == code
    assert words in output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("user", "words"), [(1000, "needs root"), (0, "apt-get install catatonit containerd")])
def test_real_nodes_name_what_the_machine_lacks(call, monkeypatch, user, words):
    monkeypatch.setattr("os.geteuid", lambda: user)
    monkeypatch.setenv("PATH", "")
    code, output = call("run", "--nodes", "kubelet", "--", "/bin/true")
    assert code == 125
    assert words in output


@pytest.mark.parametrize(
    ("state", "command", "code", "words"),
    [
        (None, "up", 125, "Name a new folder"),
        (None, "down", 0, "No sandbox"),
        ({"version": 1, "theirs": True}, "down", 125, "is not a sandbox's state file"),
        (["theirs"], "down", 125, "is not a sandbox's state file"),
        ({"version": 2}, "down", 125, "has version 2"),
    ],
)
def test_a_folder_that_is_not_ours_is_left_alone(call, tmp_path, state, command, code, words):
    (tmp_path / "precious").touch()
    if state:
        (tmp_path / "state.json").write_text(json.dumps(state))
    result, output = call(command, "--dir", str(tmp_path))
    assert result == code
    assert words in output
    assert (tmp_path / "precious").exists()


@pytest.mark.parametrize(
    ("wanted", "words"), [("1.32", "you asked for 1.32, but --binaries"), ("new", "'new' is not a version")]
)
def test_a_version_that_the_given_programs_are_not_of_is_refused(call, tmp_path, wanted, words):
    for name in binaries.PROGRAMS:
        (tmp_path / name).write_text("#!/bin/sh\necho Kubernetes v1.33.4+build\n")
        (tmp_path / name).chmod(0o755)
    binaries.require_version(tmp_path, "1.33")
    code, output = call("run", "--binaries", ".", "--kubernetes-version", wanted, "--", "true")
    assert code == 125
    assert words in output


def test_the_state_of_the_first_release_opens(call, tmp_path):
    state = {"version": 1, "supervisor_pid": 1, "supervisor_identity": "gone", "ready": True}
    state |= {"server": "https://127.0.0.1:20000", "allocator_urls": [], "nodes": "simulated", "node_count": 20}
    (tmp_path / "state.json").write_text(json.dumps(state))
    code, output = call("status", "--dir", str(tmp_path))
    assert code == 1
    assert "20 simulated" in output


@pytest.mark.parametrize("command", [["status", "--dir"], ["down", "--dir"], ["up", "--binaries"]])
def test_escape_codes_are_shown_as_text(call, command):
    _, output = call(*command, "\x1b]0;title\x07\x9b2J")
    assert r"\u001b]0;title\u0007\u009b2J" in output


def test_escape_codes_in_a_failed_start_are_shown_as_text(tmp_path):
    for name in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        (tmp_path / name).write_text("#!/bin/sh\nprintf '\\033[2Jbroken\\n'\nexit 1\n")
        (tmp_path / name).chmod(0o755)
    command = [sys.executable, "-m", "muster", "sandbox", "run", "--binaries", tmp_path, "--", "true"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 125
    assert r"\u001b[2Jbroken" in done.stderr
