"""`muster sandbox run` ends cleanly, however it ends."""

import json
import os
import pty
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from ansible_collections.muster.agones.plugins.module_utils._host.processes import identity
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ApiError, ForbiddenError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NODES
from muster.sandbox import binaries
from tests.support.clusters.api import Api
from tests.support.clusters.sandbox import SANDBOX, Sandbox
from tests.support.waiting import eventually

RUN = [*SANDBOX, "run", "--no-install"]


@pytest.fixture
def programs(tmp_path):
    """A user's own folder of binaries."""
    source = Path(os.environ.get("MUSTER_SANDBOX_BINARIES") or binaries.downloaded()).absolute()
    (tmp_path / "bin").mkdir()
    for name in binaries.PROGRAMS:
        (tmp_path / "bin" / name).symlink_to(source / name)
    return tmp_path / "bin"


@pytest.fixture
def temp(tmp_path):
    (tmp_path / "temp").mkdir()
    return tmp_path / "temp"


@pytest.fixture
def start(tmp_path, temp, programs):
    def start(*argv, prefix=(), variables=None, **streams):
        own = {"HOME": str(tmp_path), "TMPDIR": str(temp), "XDG_CACHE_HOME": str(tmp_path / "cache")}
        argv = [*prefix, *RUN, "--binaries", str(programs), *argv]
        environment = {"PATH": os.environ["PATH"]} | own | (variables or {})
        process = started.enter_context(subprocess.Popen(argv, env=environment, cwd=temp, text=True, **streams))
        started.callback(process.terminate)
        return process

    with ExitStack() as started:
        yield start


def leftovers(temp):
    """Every process of a run works in `temp` or below, where its folder is too."""
    found = list(temp.iterdir())
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd().startswith(str(temp)):
                found.append(process.cmdline())
    return found


@pytest.mark.second_sandbox
def test_two_run_side_by_side_until_an_exit_and_a_ctrl_c(start, tmp_path, temp):
    users_kubeconfig = tmp_path / ".kube/config"
    users_kubeconfig.parent.mkdir()
    users_kubeconfig.write_text("the user's own")
    inherited = {"KUBECONFIG": str(users_kubeconfig), "K8S_AUTH_CONTEXT": "production"}
    daemon = "(setsid sh -c 'trap \"\" TERM; exec sleep 600' >/dev/null & echo $!)"
    script = f'echo "$MUSTER_SANDBOX"; echo "$KUBECONFIG ${{K8S_AUTH_CONTEXT-unset}}"; {daemon}; read code; exit $code'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    first = start("--", "sh", "-c", script, variables=inherited, **pipes)

    keyboard, terminal = pty.openpty()
    script = 'trap \'echo interrupted; exit 9\' INT; echo "$MUSTER_SANDBOX"; read line; echo "$line"; read line'
    on_terminal = {"prefix": ["setsid", "--ctty"], "stdin": terminal, "stdout": subprocess.PIPE}
    second = start("--node-count", "2", "--", "sh", "-c", script, **on_terminal)

    one, other = (Sandbox(process.stdout.readline().strip()) for process in (first, second))
    assert first.stdout.readline().split() == [str(one.kubeconfig), "unset"]
    stray = int(first.stdout.readline())
    assert one.path.stat().st_mode & 0o777 == 0o700
    assert sum(int(node["status"]["allocatable"]["pods"]) for node in Api(one.kubeconfig).list(NODES, None)) >= 2000

    listening = {
        (name, socket.laddr.ip)
        for name in one.cluster.names()
        for socket in psutil.Process(one.cluster.pid(name)).net_connections()
        if socket.status == psutil.CONN_LISTEN
    }
    assert listening == {("kube-apiserver", "127.0.0.1")}
    token = json.loads(other.kubeconfig.read_text())["users"][0]["user"]["token"]
    with pytest.raises(ApiError, match="401"):
        Api(one.kubeconfig, api_key=token).list(NODES, None)
    with pytest.raises(ForbiddenError):
        Api(one.kubeconfig_for("default", "default")).list(NODES, None)

    assert identity(stray)
    first.communicate("7\n")
    assert first.returncode == 7
    assert not identity(stray)
    assert len(Api(other.kubeconfig).list(NODES, None)) == 2

    os.write(keyboard, b"typed\n")
    assert second.stdout.readline() == "typed\n"
    os.write(keyboard, b"\x03")
    assert second.communicate()[0] == "interrupted\n"
    assert second.returncode == 9
    os.close(keyboard)
    os.close(terminal)

    assert not leftovers(temp)
    assert users_kubeconfig.read_text() == "the user's own"
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("victim", "number", "code"),
    [("front", signal.SIGTERM, 143), ("front", signal.SIGKILL, -9), ("supervisor", signal.SIGKILL, 137)],
)
@pytest.mark.second_sandbox
def test_a_signal_leaves_nothing(start, temp, victim, number, code):
    front = start("--", "sleep", "600")
    [record] = eventually(lambda: list(temp.glob("*/cluster/kube-apiserver.process")), timeout=60)
    assert len(leftovers(temp)) >= 5
    os.kill(front.pid if victim == "front" else Sandbox(record.parents[1]).state.supervisor_pid, number)
    assert front.wait() == code
    eventually(lambda: not leftovers(temp))


@pytest.mark.second_sandbox
def test_a_failed_start_says_why_and_leaves_only_the_logs(start, tmp_path, temp, programs):
    (programs / "kube-apiserver").unlink()
    (programs / "kube-apiserver").write_text("#!/bin/sh\necho unknown flag >&2\nexit 1\n")
    (programs / "kube-apiserver").chmod(0o755)
    front = start("--logs", str(tmp_path / "logs"), "--", "touch", "ran", stderr=subprocess.PIPE)
    assert front.communicate()[1].endswith("kube-apiserver has stopped. Its log ends:\nunknown flag\n")
    assert front.returncode == 125
    assert not leftovers(temp)
    assert (tmp_path / "logs/kube-apiserver.log").read_text() == "unknown flag\n"
