"""What can be checked of every page without a cluster, the examples that no test can run included."""

import importlib
import json
import re

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.muster.agones.plugins.module_utils._tasks.connection_options import CONNECTION_OPTIONS
from ansible_collections.muster.agones.plugins.module_utils._tasks.controller_files import CONTROLLER_FILES_OPTION
from tests.support.manual import PAGES, ROOT, blocks, tokens

MODULES = "ansible_collections.muster.agones.plugins.modules"
PUBLIC = sorted(path.stem for path in ROOT.glob("plugins/modules/[a-z]*.py") if "internal_" not in path.stem)


def inline(page, kind):
    return [child for token in tokens(page) for child in token.children or () if child.type == kind]


def anchors(page):
    parsed = tokens(page)
    headings = [parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in inline(page, "link_open"):
        path, _, anchor = link.attrs["href"].partition("#")
        if "://" not in path:
            target = (ROOT / page).parent / path if path else ROOT / page
            assert target.exists(), link.attrs["href"]
            assert not anchor or anchor in anchors(target), link.attrs["href"]


def module_calls(value):
    if isinstance(value, dict):
        yield from ((key.rpartition(".")[2], args) for key, args in value.items() if str(key).startswith("muster.ag"))
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from module_calls(item)


def task_of(name):
    return importlib.import_module(f"{MODULES}.{name}").TASK


def without_templates(value):
    """Their values are not known here. An option that is null still counts as given."""
    if isinstance(value, dict):
        return {key: without_templates(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(without_templates, value))
    return None if isinstance(value, str) and "{{" in value else value


@pytest.mark.parametrize("page", PAGES)
def test_tasks_fit_their_modules(page):
    documents = [each for block in blocks(page) if block.language == "yaml" for each in yaml.safe_load_all(block.text)]
    for name, args in module_calls(documents):
        options, rules = task_of(name).argument_spec, task_of(name).constraints
        known = without_templates(args or {})
        lenient = {key: {"type": "raw"} for key, value in known.items() if value is None and key in options}
        result = ArgumentSpecValidator(options | lenient, **rules).validate(known | dict.fromkeys(lenient, ""))
        assert not result.error_messages, name


@pytest.mark.parametrize("name", PUBLIC)
def test_the_reference_has_each_option_with_its_type_and_default(name):
    documented = re.findall(r"(?m)^\| `(\w+)` \| (\w+)[^|]* \| `?([^|`]*)`? \|", options_table(name))
    assert {option: (kind, default) for option, kind, default in documented} == {
        option: (spec["type"], "required" if spec.get("required") else shown(spec.get("default")))
        for option, spec in task_of(name).argument_spec.items()
        if option not in CONNECTION_OPTIONS | CONTROLLER_FILES_OPTION
    }


def options_table(name):
    page = (ROOT / f"docs/reference/modules/{name}.md").read_text()
    return page.partition("## Options")[2].partition("## Examples")[0]


def shown(default):
    return "" if default is None else default if isinstance(default, str) else json.dumps(default)
