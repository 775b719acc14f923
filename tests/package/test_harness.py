"""A studio's CI, from the installed wheel and tarball."""

import json
import os
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest
import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.names import VERSION
from tests.support.fleets import fleet
from tests.support.guides import follow, save_files
from tests.support.manual import blocks
from tests.support.waiting import eventually

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def studio(install, wheel):
    return install(f"muster-agones[testing] @ {wheel}")


def processes_of(user):
    """Every process of a scenario has its folder in a variable, in its arguments or as its working folder."""
    every = psutil.process_iter(["cmdline", "cwd", "environ"])
    return [each.info["cmdline"] for each in every if each.pid != os.getpid() and str(user.folder) in str(each.info)]


def test_the_guide_for_ci_authors_runs_as_written(studio, dist):
    variables = studio.environment() | {"XDG_STATE_HOME": str(studio.folder / "state")}
    del variables["MUSTER_SANDBOX"]
    follow("docs/guides/ci.md", studio.folder, variables)
    game = studio.folder / "game"
    assert 'errors="0" failures="0" skipped="0" tests="5"' in (game / "reports/tests.xml").read_text()
    assert (game / "reports/sandbox/controller-1.log").exists()
    assert not processes_of(studio)

    # The workflow's install needs no edit either.
    (vendored,) = (game / "vendor").iterdir()
    assert vendored.read_bytes() == (dist / vendored.name).read_bytes()
    assert (game / "requirements.txt").read_text() == f"./vendor/{vendored.name}[testing]\n"


def test_a_studios_own_manifest_passes_with_the_collection_from_its_tarball(studio, dist):
    studio.run(
        "ansible-galaxy", "collection", "install", "--offline", "--force", dist / f"muster-agones-{VERSION}.tar.gz"
    )
    own = fleet("duel", 4, ports=[{"name": "voice", "containerPort": 7000, "range": "voice"}])
    own["metadata"]["namespace"] = "games"
    own["spec"]["template"]["spec"]["template"]["spec"]["nodeSelector"] = {"example.com/pool": "games"}
    (studio.folder / "duel.yaml").write_text(yaml.safe_dump(own))
    output = studio.run("sh", "-ec", "muster init . --from duel.yaml; molecule -v test 2>&1")
    assert "5 passed" in output
    assert str(studio.folder / "ansible/collections") in studio.run(
        "ansible-galaxy", "collection", "list", "muster.agones"
    )


@pytest.mark.parametrize("ending", ["failure", signal.SIGINT, signal.SIGKILL, "SIGINT during create"])
def test_a_scenario_of_ones_own_leaves_no_process(studio, ending):
    save_files(blocks("docs/reference/molecule.md"), studio.folder)
    scenario, seen = studio.folder / "molecule/default", studio.folder / "seen"
    if ending != "failure":
        with (scenario / "create.yml").open("a") as file:
            file.write("  vars: {sandbox_options: {install: false, node_count: 1}}\n")
    tasks = [
        {"ansible.builtin.copy": {"dest": str(seen), "content": "{{ muster_kubeconfig }} {{ muster_allocator_url }}"}},
        {"ansible.builtin.fail": {}} if ending == "failure" else {"ansible.builtin.wait_for": {"timeout": 600}},
    ]
    (scenario / "converge.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))

    def has_etcd():
        return any("etcd" in words[0] for words in processes_of(studio) if words)

    options = {"cwd": studio.folder, "env": studio.environment(), "stdin": subprocess.DEVNULL, "process_group": 0}
    with subprocess.Popen([studio.venv / "bin/molecule", "test"], **options) as molecule:
        try:
            eventually(has_etcd if ending == "SIGINT during create" else seen.exists, 240)
            if ending == signal.SIGKILL:
                molecule.kill()
            elif ending != "failure":
                os.killpg(molecule.pid, signal.SIGINT)
            assert molecule.wait(120) != 0
            eventually(lambda: not has_etcd(), 60)
        finally:
            # After SIGKILL, the playbook that Molecule was running is still there.
            with suppress(ProcessLookupError):
                os.killpg(molecule.pid, signal.SIGINT)
    eventually(lambda: not processes_of(studio), 60)
    assert not list(studio.folder.rglob("sandbox/state.json"))
    if ending == "failure":
        assert "/sandbox/kubeconfig http://127.0.0.1:" in seen.read_text()


def test_the_public_names_are_typed(studio):
    assert (
        studio.run(
            "python", "-c", "from importlib.resources import files; print((files('muster') / 'py.typed').is_file())"
        )
        == "True\n"
    )
