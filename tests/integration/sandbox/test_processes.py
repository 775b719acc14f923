import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._host.processes import ProcessError, Processes, Program
from tests.support.waiting import eventually

DEAF = Program(["/bin/sh", "-c", "trap '' TERM; echo deaf; exec sleep 60"], {"PATH": "/usr/bin:/bin"})


@pytest.fixture
def processes(tmp_path):
    processes = Processes(tmp_path)
    processes.start("deaf", DEAF)
    eventually(lambda: processes.log("deaf").read_text())
    yield processes
    processes.stop("deaf", grace_seconds=0)


def test_a_process_that_ignores_sigterm_is_killed_and_can_start_again(processes):
    first = processes.pid("deaf")
    processes.stop("deaf", grace_seconds=0.05)
    with pytest.raises(ProcessError, match=r"deaf has stopped\. Its log ends:\ndeaf"):
        processes.require_running("deaf")
    processes.start("deaf")
    assert processes.pid("deaf") not in (None, first)


def test_a_reused_process_id_is_not_signalled(processes):
    record = json.loads((processes.folder / "deaf.process").read_text())
    (processes.folder / "old.process").write_text(json.dumps(record | {"identity": "another boot/1"}))
    assert processes.pid("old") is None
    processes.stop("old", grace_seconds=0)
    assert processes.pid("deaf") == record["pid"]
