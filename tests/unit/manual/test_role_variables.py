"""The pages about the control_plane role name only variables and keys that it has."""

import re

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from tests.support.manual import ROOT, blocks

SPECS = yaml.safe_load((ROOT / "roles/control_plane/meta/argument_specs.yml").read_text())["argument_specs"]
OPTIONS = {name: option for entry in SPECS.values() for name, option in entry["options"].items()}
PAGES = ["docs/reference/helm-values.md", "docs/reference/control-plane.md", "docs/guides/install.md"]
PLACEHOLDERS = {"SERVICE": ("controller", "allocator", "ping"), "NAME": ("allocator", "ping_http", "ping_udp")}


def exists(path, options):
    if not path:
        return True
    keys = PLACEHOLDERS.get(path[0], path[:1])
    return all(key in options and exists(path[1:], options[key].get("options", {})) for key in keys)


@pytest.mark.parametrize("page", PAGES)
def test_each_named_variable_exists(page):
    names = set(re.findall(r"`(control_plane_[\w.]+)[`:=]", (ROOT / page).read_text()))
    assert names
    assert [name for name in sorted(names) if not exists(name.split("."), OPTIONS)] == []


@pytest.mark.parametrize("page", PAGES)
def test_examples_fit_the_argument_specs(page):
    examples = [yaml.safe_load(block.text) for block in blocks(page) if block.language == "yaml"]
    assert examples
    for variables in examples:
        assert ArgumentSpecValidator(OPTIONS).validate(variables).error_messages == []
