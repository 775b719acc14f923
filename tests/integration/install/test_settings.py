"""The role's check of its variables, run by Ansible as an installation runs it."""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.modules import ansible_playbook, environment

RANGES = {
    "apart": ({"default": [7000, 8000], "voice": [8001, 8100]}, True),
    "one_port": ({"default": [65535, 65535]}, True),
    "touching": ({"default": [7000, 8000], "voice": [8000, 8100]}, False),
    "inside": ({"default": [7000, 8000], "voice": [7100, 7200]}, False),
    "downwards": ({"default": [8000, 7000]}, False),
    "too_high": ({"default": [7000, 65536]}, False),
    "zero": ({"default": [0, 10]}, False),
}
MISTAKES = {
    "namespace": ("Muster", '"Muster" is not a namespace\'s name'),
    "game_namespaces": ("default", "must be a list"),
    "port_ranges": ({"voice": [1, 2]}, "must be a dictionary with a range named default"),
    "sidecar_image": ("two words", "must name an image"),
    "allocator_names": (["a b"], '"a b" is neither a DNS name nor an IP address'),
    "image_pull_secrets": ("registry", "must be a list"),
    "allocator_max_writes": ("129", "must be from 1 to 128"),
    "controller_lease_seconds": (1, "must be from 2 to 300"),
    "allocator_lease_seconds": ("301", "must be from 2 to 300"),
    "wait_timeout": (0, "must be 1 or more"),
    "host_address": ("", "must be an address"),
    "host_peer_address": ("[::1]", "write an IPv6 address without brackets"),
    "ping_udp_rate_limit": (0, "must be from 1 to 1000000"),
    "sidecar_resources": ("small", "must be a mapping"),
    "sidecar_security_context": (["restricted"], "must be a mapping"),
    "services": ("LoadBalancer", "must be a mapping"),
    "api_annotations": ({"a b": "c"}, "key 'a b' is not valid"),
}
CASES = {
    **{name: {"control_plane_port_ranges": ranges} for name, (ranges, _) in RANGES.items()},
    **{name: {f"control_plane_{name}": value} for name, (value, _) in MISTAKES.items()},
    "leaving": {"control_plane_port_ranges": RANGES["inside"][0], "__control_plane_purpose": "uninstall"},
    "leaving_pods": {"control_plane_pods": {"ping": {"env": "A"}}, "__control_plane_purpose": "uninstall"},
    "port_twice": {"control_plane_host_pings": [{"http_port": 8110, "udp_port": 8120, "health_port": 8130}]},
}
LEASES = {"control_plane_controller_lease_seconds": 20, "control_plane_allocator_lease_seconds": "7"}
# A public import makes the role's variables visible. The condition keeps its tasks from running.
ROLE = {"name": "muster.agones.control_plane", "public": True, "rolespec_validate": False}
LOAD_VARIABLES = {"ansible.builtin.import_role": ROLE | {"tasks_from": "steps/check.yml"}, "when": False}


@pytest.fixture(scope="module")
def problems(tmp_path_factory):
    """By case, the lines with which the role would refuse its variables."""
    tasks = [
        {
            "ansible.builtin.debug": {"msg": name + "={{ __control_plane_problems | to_json | b64encode }}"},
            "vars": {"__control_plane_purpose": "install"} | variables,
        }
        for name, variables in CASES.items()
    ]
    book = tmp_path_factory.mktemp("settings") / "play.json"
    book.write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [LOAD_VARIABLES, *tasks]}]))
    found = re.findall(r'"msg": "(\w+)=([\w+/=]+)"', ansible_playbook(os.devnull, book))
    return {name: json.loads(base64.b64decode(text)) for name, text in found}


@pytest.mark.parametrize("case", RANGES)
def test_the_role_and_the_controller_agree_on_port_ranges(problems, case, tmp_path):
    ranges, valid = RANGES[case]
    flags = [f"--port-range={name}={low}-{high}" for name, (low, high) in ranges.items()]
    # A controller that accepts its ranges goes on to read the kubeconfig, and stops there.
    missing = tmp_path / "no-such-file"
    argv = [sys.executable, "-m", "muster", "controller", "--sidecar-image=a", f"--kubeconfig={missing}", *flags]
    controller = subprocess.run(argv, env=environment(missing), capture_output=True, text=True, check=False)
    output = controller.stdout + controller.stderr
    assert ("no-such-file" in output, "port range" in output) == (valid, not valid)
    assert [line.startswith("control_plane_port_ranges") for line in problems[case]] == [True] * (not valid)


def test_settings_that_an_uninstall_does_not_use_do_not_stand_in_its_way(problems):
    assert problems["leaving"] == problems["leaving_pods"] == []


@pytest.mark.parametrize("variable", MISTAKES)
def test_a_mistake_names_its_variable(problems, variable):
    (line,) = problems[variable]
    assert line.startswith(f"control_plane_{variable}: {MISTAKES[variable][1]}")


@pytest.mark.parametrize(("variables", "seconds"), [({}, ["10", "3"]), (LEASES, ["20", "7"])])
def test_the_lease_times_reach_the_services(tmp_path, variables, seconds):
    flags = "{% import 'arguments.j2' as flags with context %}{{ flags.controller() }}{{ flags.allocator('a', 1, 2) }}"
    shutil.copy(Path(__file__).parents[3] / "roles/control_plane/templates/arguments.j2", tmp_path)
    (tmp_path / "flags.j2").write_text(flags)
    show = {"ansible.builtin.debug": {"msg": "{{ lookup('ansible.builtin.template', 'flags.j2') }}"}}
    show["vars"] = variables | {"control_plane_image": "a"}
    book = tmp_path / "play.json"
    book.write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [LOAD_VARIABLES, show]}]))
    assert re.findall(r"--lease-seconds=(\d+)", ansible_playbook(os.devnull, book)) == seconds


def test_services_on_a_host_get_their_settings_as_they_were_written(tmp_path):
    shutil.copytree(Path(__file__).parents[3] / "roles/control_plane/templates", tmp_path / "templates")
    services = "{{ lookup('ansible.builtin.template', 'host/services.yml.j2') | from_yaml | to_json | b64encode }}"
    reply = 'eu-1: "up" # $(HOME)\n'
    variables = {
        "image": "a",
        "host_pings": [{"http_port": 1, "udp_port": 2, "health_port": 3}],
        "log_level": "error",
        "allocator_no_capacity_status": "404",
        "ping_http_response": reply,
        "ping_udp_rate_limit": 5,
    }
    show = {"ansible.builtin.debug": {"msg": f"services={services}"}}
    show["vars"] = {f"control_plane_{name}": value for name, value in variables.items()}
    book = tmp_path / "play.json"
    book.write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [LOAD_VARIABLES, show]}]))
    shown = re.search(r"services=([\w+/=]+)", ansible_playbook(os.devnull, book))[1]
    controller, allocator, ping = (set(each["arguments"]) for each in json.loads(base64.b64decode(shown)))
    assert "--log-level=error" in controller & allocator & ping
    assert "--http-unallocated-status-code=404" in allocator
    assert {f"--http-response={reply}", "--udp-rate-limit=5"} < ping


def test_only_tcp_ports_of_a_host_can_clash(problems):
    (line,) = problems["port_twice"]
    assert "port 8110 must be from 1 to 65535 and used once" in line
