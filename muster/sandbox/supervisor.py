"""The two processes that make sure nothing outlives a sandbox.

The front, which the user started, forks a supervisor in a process group of its own. Everything else descends from
the supervisor. Whichever of the two is killed, the other ends all descendants and removes the folder.
"""

import os
import select
import signal
import subprocess
import threading
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import FrameType

from ansible_collections.muster.agones.plugins.module_utils._host.processes import ProcessError
from muster.sandbox import family, startup
from muster.sandbox.errors import FAILED, SandboxError, report, shell_code
from muster.sandbox.state import Folder

_COMMAND_GRACE_SECONDS = 10
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# The front sends this to the supervisor on Ctrl-C, which the terminal has already sent to the command.
_CTRL_C = signal.SIGUSR1
# The supervisor sends this to the front when the sandbox is up and the front may exit.
_DETACHED = signal.SIGUSR2
_SI_KERNEL = 0x80


class _Stop(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.from_terminal = number == _CTRL_C
        self.number = signal.SIGINT if self.from_terminal else number


def launch(
    folder: Folder, options: startup.Options, command: Sequence[str] | None, logs: Path | None, owners_end: int | None
) -> int:
    """Run `command` in a new sandbox and return its exit code. Without one, leave the sandbox up.

    `owners_end` is a pidfd. A sandbox that is left up ends with that process.
    """
    family.adopt_orphans()
    awaited = {*_STOP_SIGNALS, _CTRL_C, _DETACHED, signal.SIGCHLD}
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # nohup
        awaited.remove(signal.SIGHUP)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    front = os.getpid()
    supervisor = os.fork()
    if not supervisor:
        code = FAILED
        try:
            code = _Supervisor(folder, front, awaited, owners_end).run(options, command, logs)
        except Exception:  # noqa: BLE001 - a forked child must not return into its parent's code
            traceback.print_exc()
        finally:
            os._exit(code)

    while True:
        received = signal.sigwaitinfo(awaited)
        if received.si_signo == _DETACHED and received.si_pid == supervisor:
            return 0
        if received.si_signo in _STOP_SIGNALS:
            typed = received.si_signo == signal.SIGINT and received.si_code == _SI_KERNEL
            os.kill(supervisor, _CTRL_C if typed else received.si_signo)
        ended, status = os.waitpid(supervisor, os.WNOHANG)
        if ended:
            if os.WIFSIGNALED(status):
                _clean_up(folder, logs)
            return shell_code(os.waitstatus_to_exitcode(status))


class _Supervisor:
    def __init__(self, folder: Folder, front: int, blocked: set[signal.Signals], owners_end: int | None) -> None:
        self._owners_end = owners_end
        self._folder = folder
        self._front = front
        self._blocked = blocked
        self._foreground = os.getpgrp()
        self._stopping = False

    def run(self, options: startup.Options, command: Sequence[str] | None, logs: Path | None) -> int:
        try:
            try:
                self._take_charge(own_session=command is None)
                state = startup.start(self._folder, options)
                if command is None:
                    return self._stay_up()
                return self._run_command(command, self._folder.environment(state, os.environ))
            finally:
                self._stopping = True
        except _Stop as stop:
            return shell_code(-stop.number)
        except (SandboxError, ProcessError, OSError) as error:
            report(error)
            return FAILED
        finally:
            _clean_up(self._folder, logs)

    def _take_charge(self, *, own_session: bool) -> None:
        if own_session:
            os.setsid()
        else:
            # Stay in the terminal's session, so that the command can join the foreground group.
            os.setpgid(0, 0)
        family.adopt_orphans()
        family.signal_on_parent_death(signal.SIGTERM)
        for number in self._blocked.intersection({*_STOP_SIGNALS, _CTRL_C}):
            signal.signal(number, self._on_signal)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, self._blocked)
        if os.getppid() != self._front:
            raise _Stop(signal.SIGTERM)

    def _on_signal(self, number: int, _frame: FrameType | None) -> None:
        if not self._stopping:
            self._stopping = True
            raise _Stop(number)

    def _run_command(self, command: Sequence[str], environment: dict[str, str]) -> int:
        child = subprocess.Popen(command, env=environment, process_group=self._foreground)
        try:
            while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)) and ended.si_pid != child.pid:
                os.waitpid(ended.si_pid, 0)
            # Ignore signals now. If one came between reaping the child and noting its code, Popen would report 0.
            self._stopping = True
            return shell_code(child.wait())
        except _Stop as stop:
            if not stop.from_terminal:
                child.send_signal(stop.number)
            with suppress(subprocess.TimeoutExpired):
                return shell_code(child.wait(_COMMAND_GRACE_SECONDS))
            raise

    def _stay_up(self) -> int:
        # Whoever reads the front's output waits until every copy of the pipe is closed.
        with Path(os.devnull).open("r+b") as nothing:
            for descriptor in (0, 1, 2):
                os.dup2(nothing.fileno(), descriptor)
        os.chdir("/")
        family.signal_on_parent_death(0)
        os.kill(self._front, _DETACHED)
        if self._owners_end is not None:
            threading.Thread(target=_stop_at, args=[self._owners_end, threading.get_ident()], daemon=True).start()
        while True:
            try:
                os.wait()
            except ChildProcessError:
                signal.pause()


def _stop_at(owners_end: int, main_thread: int) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)  # They must interrupt the main thread's wait.
    select.select([owners_end], [], [])
    signal.pthread_kill(main_thread, signal.SIGTERM)


def _clean_up(folder: Folder, logs: Path | None) -> None:
    try:
        with suppress(ProcessError):  # end_descendants finds the processes even without their records.
            folder.kill_recorded()
        family.end_descendants()
        if logs:
            folder.copy_logs(logs)
    finally:
        folder.remove()
