"""Follows the manual's examples as a reader would, each in a namespace of the shared sandbox.

test_guides.py follows the three users' guides, and `make test-package` follows Getting started. What no test can run
is checked in tests/unit/manual.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import ALLOCATION_POLICIES, FLEETS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import node_of
from muster.sandbox.ports import claim_port
from tests.support.clusters.nodes import fleet_on, private_nodes, selector_for
from tests.support.fleets import servers_of, wait_ready
from tests.support.manual import ROOT, blocks, shell
from tests.support.modules import environment, run_module

# The sandbox is up already, and a reader takes a moment between two commands.
PRELUDE = """
make() { :; }
curl() { command curl --silent --fail --retry 20 --retry-delay 1 --retry-connrefused "$@"; }
muster() {
    case "$1 $2" in
        "sandbox up" | "sandbox down") ;;
        "sandbox run") while [ "$1" != -- ]; do shift; done; shift; "$@" ;;
        *) command muster "$@" ;;
    esac
}
"""


def examples(page, containing):
    found = [block for block in blocks(page) if containing in block.text]
    assert found, f"{page} no longer has an example with {containing!r}"
    return found


@pytest.fixture
def reader(sandbox, namespace, tmp_path):
    """Has a copy of examples/ with a small fleet, and a context whose namespace stands for `default`."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    small = (ROOT / "examples/fleet.yml").read_text().replace("replicas: 300", "replicas: 3")
    for path in ("examples/fleet.yml", "fleet.yml"):
        (tmp_path / path).write_text(small)
    (tmp_path / "loadtest").symlink_to(ROOT / "loadtest")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/activate").touch()
    config = json.loads(sandbox.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    variables = environment(tmp_path / "kubeconfig") | {"MUSTER_ALLOCATOR_URL": sandbox.allocator_urls[0]}
    # The shared sandbox's folder must be out of reach of `muster sandbox down`.
    variables |= {"MUSTER_SANDBOX": str(tmp_path / "none"), "ANSIBLE_ASYNC_DIR": str(tmp_path / "jobs")}

    def follow(found, *, edits=None):
        script = PRELUDE
        for number, block in enumerate(found):
            text = block.text
            here = {"namespace: default": f"namespace: {namespace}", '"default"': f'"{namespace}"'}
            for old, new in (here | (edits or {})).items():
                text = text.replace(old, new)
            if block.language == "sh":
                script += text
            elif block.file_name:
                (tmp_path / block.file_name).write_text(text)
            else:
                (tmp_path / f"{number}.json").write_text(json.dumps(as_playbook(yaml.safe_load(text))))
                script += f"ansible-playbook {number}.json\n"
        return shell(script, tmp_path, variables | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"})

    return follow


def as_playbook(entries):
    return entries if "hosts" in entries[0] else [{"hosts": "localhost", "gather_facts": False, "tasks": entries}]


def test_readme(reader, api, namespace):
    """`make test-package` runs the new repository's scenario, which needs a sandbox of its own."""
    edits = {"../game": "game", "cd game && molecule test": "test -f game/molecule/default/molecule.yml"}
    reader([block for block in blocks("README.md") if block.language in ("sh", "yaml")], edits=edits)
    assert servers_of(api, namespace, "arena", "Allocated")


def test_a_first_playbook(reader, api, namespace):
    output = reader(examples("docs/reference/module-behaviour.md", "hosts: localhost")[:1])
    (match,) = servers_of(api, namespace, "arena", "Allocated")
    assert f"{match['status']['address']}:{match['status']['ports'][0]['port']}" in output


def test_patching_and_sdk_versions(reader, api, namespace, make_fleet):
    (server,) = make_fleet(replicas=1, lists={"players": {"values": ["p1"]}})
    found = examples("docs/reference/module-behaviour.md", ".gameserver_patch:") + examples(
        "docs/reference/sdk-compatibility.md", "target_version"
    )
    reader(found, edits={"{{ final.gameserver.name }}": server["metadata"]["name"]})
    assert servers_of(api, namespace, "arena")[0]["status"]["lists"]["players"]["values"] == ["p9"]


def test_several_clusters(reader, api, namespace, make_fleet):
    """No endpoint is stored, or the allocator would call it. A policy without one means this cluster."""
    make_fleet(replicas=1)
    reader(examples("docs/reference/module-behaviour.md", ".allocation_policy:"), edits={"allocation_endpoints:": "#"})
    assert servers_of(api, namespace, "arena", "Allocated")
    (policy,) = examples("docs/reference/allocation.md", "kind: GameServerAllocationPolicy")
    assert api.create(ALLOCATION_POLICIES, namespace, yaml.safe_load(policy.text), dry_run=True)["spec"]["weight"]


def test_rest_the_doctor_and_the_inventory(reader, api, namespace, make_fleet):
    make_fleet()
    found = examples("docs/reference/allocation.md", "curl") + examples("docs/guides/diagnosing.md", "agones.doctor")
    edits = {"agones.doctor": f"agones.doctor -e doctor_namespace={namespace}"}
    output = reader(found + examples("docs/guides/diagnosing.md", ".gameservers.yml"), edits=edits)
    (match,) = servers_of(api, namespace, "arena", "Allocated")
    assert match["metadata"]["name"] in output.partition("@map_dunes:")[2]


def test_kubectl(reader, api, namespace, make_fleet):
    make_fleet(replicas=1)
    folder = subprocess.check_output([sys.executable, "-m", "tools.kubectl"], cwd=ROOT, text=True).strip()
    output = reader(
        examples("docs/reference/fleets.md", "kubectl"), edits={"kubectl": f"{folder}/kubectl --cache-dir=."}
    )
    assert "condition met" in output
    assert annotations_of(api.get(FLEETS, namespace, "arena"))[names.END_MATCHES_ANNOTATION] == "true"


def test_autoscalers(reader, sandbox, api, namespace, make_fleet):
    make_fleet(replicas=0)
    reader(examples("docs/reference/autoscaling.md", ".fleet_autoscaler:"))
    assert api.get(FLEETS, namespace, "arena")["spec"]["replicas"] == 5
    (chain,) = examples("docs/reference/autoscaling.md", "type: Chain")
    options = {"name": "arena", "namespace": namespace, "policy": yaml.safe_load(chain.text)}
    assert run_module("fleet_autoscaler", options, sandbox.kubeconfig, check=True)["changed"]


def test_a_load_test(reader, api, namespace):
    reader(
        examples("docs/reference/loadtest.md", "--headless")[:1], edits={"fleet.yml": "fleet.yml -e fleet_replicas=20"}
    )
    assert servers_of(api, namespace, "arena", "Allocated")


def test_module_defaults(reader, sandbox):
    context = json.loads(sandbox.kubeconfig.read_text())["current-context"]
    assert "ok=1" in reader(examples("docs/reference/configuration.md", "module_defaults"), edits={"staging": context})


def test_a_drain_and_a_repack(reader, api, namespace):
    with private_nodes(api, namespace, 2) as nodes:
        fleet_on(api, namespace, nodes, [1, 1])
        ((key, value),) = selector_for(namespace).items()
        edits = {"pool=games": f"{key}={value}", "node-7": nodes[0], "min_ready: 20": "min_ready: 1", "l: 15": "l: 1"}
        found = examples("docs/guides/node-maintenance.md", ".node_compact:") + examples(
            "docs/guides/node-maintenance.md", ".node_drain:"
        )
        output = reader(found, edits=edits)
        assert re.findall(r" changed=(\d)", output) == ["1", "2"]
        assert set(map(node_of, wait_ready(api, namespace, "arena", 2))) == {nodes[1]}


def test_a_local_sidecar(reader):
    port = claim_port()
    edits = {"--local": f"--local --http-port={port} --grpc-port={claim_port()}", ":9358": f":{port}"}
    assert '"Allocated"' in reader(examples("docs/reference/sdk.md", "--local")[:1], edits=edits)
