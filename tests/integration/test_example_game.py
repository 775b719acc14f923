import signal
import subprocess
import sys
import time

from muster.sandbox.ports import LOOPBACK, claim_port
from tests.support.games.example_game import ROOT, say
from tests.support.games.sidecar import running_sidecar
from tests.support.waiting import eventually


def test_the_game_plays_on_after_its_process_was_paused(tmp_path):
    port = claim_port()
    server = {"status": {"address": LOOPBACK, "ports": [{"port": port}]}}
    with running_sidecar(tmp_path, "--local") as sidecar:
        argv = [sys.executable, ROOT / "examples/arena.py", f"--port={port}"]
        with subprocess.Popen(argv, env={"AGONES_SDK_HTTP_PORT": str(sidecar.http_port)}) as game:
            try:
                eventually(lambda: sidecar.state() == "Ready")
                for _ in range(3):
                    game.send_signal(signal.SIGSTOP)
                    time.sleep(0.7)
                    game.send_signal(signal.SIGCONT)
                    time.sleep(0.3)
                assert say(server, "HELLO").endswith("is Ready")
            finally:
                game.terminate()
    assert game.returncode == 0
