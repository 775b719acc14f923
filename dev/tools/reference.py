"""`make docs`: write docs/reference/modules/ from the documentation in the plugins and the roles."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import yaml
from antsibull_docs_parser import dom
from antsibull_docs_parser.parser import Context, parse

from ansible_collections.muster.agones.plugins.doc_fragments.connection import ModuleDocFragment
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "docs/reference/modules"

_PREFIX = "muster.agones."
_KINDS = {"module": "modules", "inventory": "inventory", "lookup": "lookup", "filter": "filter"}
_CONNECTION: Json = yaml.safe_load(ModuleDocFragment.DOCUMENTATION)


def pages() -> dict[str, str]:
    """Returns the text of each page, by file name."""
    found, index = {}, []
    for kind in _KINDS:
        for name, plugin in _plugins(kind).items():
            file, title = (f"{name}.md", name) if kind == "module" else (f"{name}-{kind}.md", f"{name} ({kind})")
            found[file] = _page(_PREFIX + title, _sections(plugin))
            index.append((f"[{title}]({file})", _text(plugin["doc"]["short_description"])))
    for path in sorted(ROOT.glob("roles/*/meta/argument_specs.yml")):
        name, entry_points = path.parents[1].name, yaml.safe_load(path.read_text())["argument_specs"]
        found[f"{name}-role.md"] = _page(f"{_PREFIX}{name} (role)", _role_sections(entry_points), source="roles/")
        index.append((f"[{name} (role)]({name}-role.md)", _text(entry_points["main"]["short_description"])))
    introduction = (
        "All modules take the same [connection options](connection.md). To read a page in a terminal, run\n"
        "`ansible-doc muster.agones.NAME`, with its type if it is not a module: `-t role`, `-t lookup` and so on."
    )
    found["README.md"] = _page("Modules, plugins and roles", [introduction, _table(("Name", "Purpose"), index)])
    found["connection.md"] = _page(
        "Connection options", [_list(_CONNECTION["notes"]), _options(_CONNECTION["options"])]
    )
    return found


def _plugins(kind: str) -> dict[str, Json]:
    files = sorted((ROOT / "plugins" / _KINDS[kind]).glob("[a-z]*.py"))
    names = [file.stem for file in files if not file.stem.startswith("internal_")]
    if not names:
        return {}
    argv = [sys.executable, "-m", "ansible", "doc", "--json", "--type", kind, *(_PREFIX + name for name in names)]
    # An installed release of the collection would come before this one.
    environment = os.environ | {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / ".links"), "LC_ALL": "C.UTF-8"}
    process = subprocess.run(argv, env=environment, input="", capture_output=True, text=True, check=False)
    if process.returncode:
        sys.exit(process.stderr)
    documents = json.loads(process.stdout)
    return {name: documents[_PREFIX + name] for name in names}


def _sections(plugin: Json) -> Iterator[str]:
    doc = plugin["doc"]
    yield _text(doc["short_description"]) + "."
    notes = [note for note in doc.get("notes", ()) if note not in _CONNECTION["notes"]]
    yield _list([*doc["description"], *notes])
    modes = {name: doc.get("attributes", {}).get(f"{name}_mode") for name in ("check", "diff")}
    yield " ".join(
        f"{name.capitalize()} mode: {mode['support']}. {_text(mode.get('details', ''))}".strip()
        for name, mode in modes.items()
        if mode
    )
    yield "## Options"
    own = {name: option for name, option in doc["options"].items() if option != _CONNECTION["options"].get(name)}
    own.pop("controller_files", None)  # Only the action plugin sets it.
    if own != doc["options"]:
        yield "It takes the [connection options](connection.md)" + (", and these." if own else ".")
    yield _options(own) if own else ""
    yield f"## Examples\n\n```yaml\n{plugin['examples'].strip()}\n```"
    if plugin.get("return"):
        rows = [
            (f"`{name}`", _type(value), _text(value.get("returned", "")), _text(value["description"]))
            for name, value in _nested(plugin["return"], "contains")
        ]
        yield "## Return values\n\n" + _table(("Name", "Type", "Returned", "Meaning"), rows)


def _role_sections(entry_points: Json) -> Iterator[str]:
    """Lists the variables of `main` once, and under each other entry point only those that differ."""
    shared = entry_points["main"]["options"]
    for name, entry in entry_points.items():
        options = entry["options"]
        if name != "main":
            options = {key: option for key, option in options.items() if option != shared.get(key)}
            yield f"## `tasks_from: {name}`"
        yield _text(entry["short_description"]) + "."
        yield _list(entry["description"])
        yield "## Variables" if name == "main" else "It takes the [variables](#variables) above, and these."
        yield _options(options, nested_under="options")


def _options(options: Json, nested_under: str = "suboptions") -> str:
    rows = [
        (f"`{name}`", _type(option), _default(option), _meaning(option))
        for name, option in _nested(options, nested_under)
    ]
    return _table(("Option", "Type", "Default", "Meaning"), rows)


def _nested(entries: Json, key: str, prefix: str = "") -> Iterator[tuple[str, Json]]:
    """Lists the keys of each entry below it, unless an earlier entry beside it has the same keys."""
    for name, entry in sorted(entries.items()):
        first = min(each for each in entries if entries[each].get(key) == entry.get(key))
        if entry.get(key) and first != name:
            lines = [entry["description"]] if isinstance(entry["description"], str) else entry["description"]
            yield prefix + name, entry | {"description": [*lines, f"It has the same keys as C({prefix}{first})."]}
        else:
            yield prefix + name, entry
            yield from _nested(entry.get(key) or {}, key, f"{prefix}{name}.")


def _type(entry: Json) -> str:
    return " of ".join(filter(None, (entry.get("type", "str"), entry.get("elements"))))


def _default(option: Json) -> str:
    if option.get("required"):
        return "required"
    return "" if option.get("default") is None else _code(option["default"])


def _meaning(option: Json) -> str:
    lists = {"Choices": option.get("choices"), "Also spelled": option.get("aliases")}
    extras = [f"{label}: {', '.join(map(_code, values))}." for label, values in lists.items() if values]
    return " ".join([_text(option["description"]), *extras])


def _code(value: object) -> str:
    return f"`{value if isinstance(value, str) and value else json.dumps(value)}`"


def _text(markup: str | list[str]) -> str:
    """Turns Ansible's markup into Markdown. The parser's own converter writes HTML, which is hard to read as text."""
    return " ".join("".join(map(_part, parts)) for parts in parse(markup, Context(), errors="exception"))


def _part(part: dom.AnyPart) -> str:
    match part:
        case dom.TextPart() | dom.ItalicPart() | dom.BoldPart() | dom.RSTRefPart():
            return re.sub(r"([*<])", r"\\\1", part.text)
        case dom.CodePart():
            return _code(part.text)
        case dom.OptionValuePart():
            return _code(part.value)
        case dom.EnvVariablePart():
            return _code(part.name)
        case dom.OptionNamePart() | dom.ReturnValuePart():
            return _code(part.name if part.value is None else f"{part.name}={part.value}")
        case dom.ModulePart():
            name = part.fqcn.removeprefix(_PREFIX)
            return _code(name) if name == part.fqcn else f"[{name}]({name}.md)"
        case dom.PluginPart():
            return _code(part.plugin.fqcn)
        case dom.URLPart():
            return f"<{part.url}>"
        case dom.LinkPart():
            return f"[{part.text}]({part.url})"
    raise ValueError(f"no Markdown is defined for {part}")


def _list(paragraphs: Iterable[str]) -> str:
    return "\n".join(f"- {_text(paragraph)}" for paragraph in paragraphs)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _page(title: str, sections: Iterable[str], source: str = "plugins/") -> str:
    notice = f"<!-- Written by `make docs` from {source}. Edit it there. -->"
    return "\n\n".join([f"# {title}", notice, *filter(None, sections)]) + "\n"


if __name__ == "__main__":
    written = pages()
    FOLDER.mkdir(exist_ok=True)
    for stale in FOLDER.glob("*.md"):
        stale.unlink()
    for file_name, content in written.items():
        (FOLDER / file_name).write_text(content)
