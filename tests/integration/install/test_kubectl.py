import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from tests.support.fleets import servers_of

MANIFEST = """
apiVersion: allocation.agones.dev/v1
kind: GameServerAllocation
spec:
  selectors:
    - matchLabels: {agones.dev/fleet: arena}
"""


def test_kubectl_allocates_and_its_dry_run_does_not(api, sandbox, namespace, make_fleet, tmp_path):
    binaries = Path(sandbox.cluster.program("kube-apiserver").argv[0]).parent
    if not (kubectl := shutil.which("kubectl", path=f"{binaries}{os.pathsep}{os.environ['PATH']}")):
        pytest.skip("kubectl is not installed")

    def create(*flags):
        argv = [kubectl, "create", "-f", "-", "-o", "json", "-n", namespace, f"--cache-dir={tmp_path}", *flags]
        done = subprocess.run(argv, input=MANIFEST, env=sandbox.environment(), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["status"]["gameServerName"]

    (ready,) = make_fleet(replicas=1)
    assert create("--dry-run=server") == name_of(ready)
    assert servers_of(api, namespace, "arena") == [ready]
    assert create() == name_of(ready)
    assert [name_of(each) for each in servers_of(api, namespace, "arena", "Allocated")] == [name_of(ready)]
