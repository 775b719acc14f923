"""What `muster init` writes. `make test-package` runs the result."""

import ast
import json
from types import SimpleNamespace

import pytest
import yaml

from muster.init import cli, requirement
from tests.support.fleets import fleet


def init(*arguments):
    with pytest.raises(SystemExit) as caught:
        cli.main(list(map(str, arguments)))
    return caught.value.code


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def loaded(path):
    return yaml.safe_load(path.read_text())


def test_every_file_parses(tmp_path):
    assert init(tmp_path / "new/game") == 0
    written = contents(tmp_path / "new/game")
    assert {"deploy.yml", "manifests/autoscaler.yml", "loadtest.conf", ".github/workflows/test.yml"} < written.keys()
    for name, content in written.items():
        assert b"%%" not in content
        if name.endswith((".yml", ".py")):
            assert (ast.parse if name.endswith(".py") else yaml.safe_load)(content)


@pytest.mark.parametrize("obstacle", ["a file", "a broken link", "a file for a folder"])
def test_it_overwrites_nothing_and_then_writes_nothing(tmp_path, capsys, obstacle):
    name = "molecule" if obstacle == "a file for a folder" else "loadtest.conf"
    if obstacle == "a broken link":
        (tmp_path / name).symlink_to(tmp_path / "elsewhere")
    else:
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    assert init(tmp_path) == 2
    assert name in capsys.readouterr().err
    assert (contents(tmp_path), [path.name for path in tmp_path.iterdir()]) == (before, [name])


def test_a_studios_manifest_is_kept_as_it_is_and_the_sandbox_is_fitted_to_it(tmp_path, capsys):
    own = fleet("123", 100, ports=[{"name": "game", "containerPort": 7777, "range": "voice"}])
    own["metadata"]["namespace"] = "games"
    rules = [{"key": "zone", "operator": "In", "values": ["a", "b"]}, {"key": "spot", "operator": "DoesNotExist"}]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": rules}]}}
    own["spec"]["template"]["spec"]["template"]["spec"] |= {
        "nodeSelector": {"games": "true"},
        "affinity": {"nodeAffinity": required},
        "priorityClassName": "high",
    }
    saved = ("# Ours\n" + yaml.safe_dump_all([own, {"apiVersion": "v1", "kind": "ConfigMap"}])).encode("utf-16")
    (tmp_path / "own.yaml").write_bytes(saved)
    assert init(tmp_path / "game", "--from", tmp_path / "own.yaml") == 0

    assert (tmp_path / "game/manifests/fleet.yml").read_bytes() == saved
    autoscaler = loaded(tmp_path / "game/manifests/autoscaler.yml")
    assert (autoscaler["metadata"], autoscaler["spec"]["fleetName"]) == ({"name": "123", "namespace": "games"}, "123")
    options = loaded(tmp_path / "game/molecule/default/create.yml")[0]["vars"]["sandbox_options"]
    assert (options["node_count"], options["node_labels"]) == (7, {"zone": "a", "games": "true"})
    assert options["extra_vars"]["control_plane_game_namespaces"] == ["default", "games"]
    assert list(options["extra_vars"]["control_plane_port_ranges"]) == ["default", "voice"]
    notes = capsys.readouterr().out
    assert "the priorityClassName high" in notes
    assert "leaves these alone: ConfigMap" in notes


def test_a_fleet_that_has_an_autoscaler_gets_no_second(tmp_path):
    scaler = {"kind": "FleetAutoscaler", "metadata": {"name": "own"}, "spec": {"fleetName": "arena"}}
    (tmp_path / "own.json").write_text(json.dumps([fleet(), scaler]))
    assert init(tmp_path / "game", "--from", tmp_path / "own.json") == 0
    assert list(contents(tmp_path / "game/manifests")) == ["fleet.json"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no file is named"),
        ("", "holds no Fleet; it holds nothing"),
        ("kind: GameServer\nmetadata: {name: solo}", "holds no Fleet; it holds GameServer"),
        ("kind: Fleet\nmetadata:\n\tname: a", "indent with spaces"),
        ("kind: Fleet\nmetadata: {name: '{{ 1 }}\"'}", "metadata.name"),
        ("kind: Fleet", "metadata.name"),
        (
            "kind: Fleet\nmetadata: {name: a}\n"
            "spec: {template: {spec: {template: {spec: {nodeSelector: {a: '{{ 1 }}'}}}}}}",
            "nodeSelector",
        ),
    ],
)
def test_a_bad_manifest_is_explained(tmp_path, capsys, content, cause):
    if content is not None:
        (tmp_path / "own.yml").write_text(content)
    assert init(tmp_path / "game", "--from", tmp_path / "own.yml") == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "game").exists()


@pytest.mark.parametrize(
    ("origin", "line"),
    [
        (None, "./vendor/"),
        ({"url": "file:///gone/muster.whl"}, "./vendor/"),
        ({"url": "https://example.com/muster.whl"}, "muster-agones[testing] @ https://example.com/muster.whl"),
        (
            {"url": "https://example.com/muster", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "muster-agones[testing] @ git+https://example.com/muster@abc",
        ),
    ],
)
def test_ci_installs_muster_from_where_it_came(monkeypatch, origin, line):
    installed = SimpleNamespace(read_text=lambda _name: origin and json.dumps(origin))
    monkeypatch.setattr(requirement, "distribution", lambda _name: installed)
    notes = []
    assert requirement.requirement_files(notes.append)["requirements.txt"].decode().startswith(line)
    assert len(notes) == line.startswith("./")
