import yaml

from tools import reference


def test_the_reference_is_current():
    pages = reference.pages()
    assert "| `replicas` | int |" in pages["fleet.md"]
    assert "| `control_plane_uninstall_purge` | bool | `false` |" in pages["control_plane-role.md"]
    assert {path.name: path.read_text() for path in reference.FOLDER.iterdir()} == pages, "run `make docs`"


def test_every_module_takes_the_group_s_defaults():
    group = yaml.safe_load((reference.ROOT / "meta/runtime.yml").read_text())["action_groups"]["all"]
    assert sorted(group) == sorted(path.stem for path in reference.ROOT.glob("plugins/modules/[a-z]*.py"))
