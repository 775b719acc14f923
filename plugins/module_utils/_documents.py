"""Private. Turns a YAML or JSON file, as editors and shells save them, into documents of bounded size."""

from __future__ import annotations

import json
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._rules.errors import InvalidError
from ._rules.kube.objects import Json
from ._rules.manifests.schema import Unquoted
from ._yaml_limits import MAX_DEPTH, MAX_VALUES, check_yaml, too_deep, too_many_values

if TYPE_CHECKING:
    from yaml import Node

MAX_BYTES = 3 * 1024 * 1024
MAX_MERGES = 1000

_TAG = "tag:yaml.org,2002:"
_USUAL_SLIPS = (
    (re.compile(r"^```", re.MULTILINE), "remove the Markdown fence"),
    (re.compile(r"^ *//", re.MULTILINE), "remove the // comments"),
    (re.compile(r"^ *\t", re.MULTILINE), "indent with spaces, not tabs"),
    (re.compile("\u00a0"), "replace the no-break spaces with plain ones"),
    (re.compile(r"\{[{%]"), "if it is a template, render it first"),
)


def read_bytes(path: str, field: str) -> bytes:
    file = Path(path)
    try:
        if not file.is_file():
            places = "in the role's files folder or beside the playbook"
            raise InvalidError(field, f"{path} is not a file on the host that runs this task, nor {places}")
        with file.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidError(field, f"cannot read {path}: {error.strerror}") from None


def decode(data: bytes, path: str, field: str) -> str:
    _require_small(len(data), field)
    try:
        # JSON and YAML 1.2 tell UTF-8, UTF-16 and UTF-32 apart by the same rule. PyYAML knows only part of it.
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"line {line} of {path} is not {error.encoding.upper()}; save the file as UTF-8"
        raise InvalidError(field, problem) from None


def parse(text: str, field: str) -> list[object]:
    """Returns every document, with its anchors expanded."""
    _require_small(len(text), field)
    # Joined files have a byte order mark each; DOS tools end a file with Ctrl-Z.
    text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n").rstrip("\x1a")
    if text.lstrip()[:1] in ("{", "["):
        try:
            return [bounded(json.loads(text, object_pairs_hook=lambda pairs: _unique(pairs, field)), field)]
        except RecursionError:
            raise too_deep(field) from None
        except InvalidError:
            raise
        except ValueError:
            pass  # YAML's flow style starts the same way.
    return _parse_yaml(text, field)


def bounded(value: object, field: str) -> Any:
    """Copies a document that was given as data, and holds it to the same limits as a file."""
    budget = _Budget(field)

    def copy(item: object, depth: int) -> object:
        budget.spend(depth)
        if isinstance(item, dict):
            return {str(key): copy(inner, depth + 1) for key, inner in item.items()}
        if isinstance(item, float) and not math.isfinite(item):
            return str(item)
        return [copy(inner, depth + 1) for inner in item] if isinstance(item, list) else item

    result = copy(value, 0)
    _require_small(len(json.dumps(result)), field)
    return result


class _Budget:
    def __init__(self, field: str) -> None:
        self.field = field
        self._values = 0
        self._characters = 0

    def spend(self, depth: int, characters: int = 0) -> None:
        self._values += 1
        self._characters += characters
        _require_small(self._characters, self.field)
        if depth > MAX_DEPTH:
            raise too_deep(self.field)
        if self._values > MAX_VALUES:
            raise too_many_values(self.field)


def _parse_yaml(text: str, field: str) -> list[object]:
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        check_yaml(text, field)
        budget = _Budget(field)
        return [_construct(node, 0, budget) for node in yaml.compose_all(text, loader)]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        line = "".join(text.splitlines()[mark.line : mark.line + 1]) if mark else ""
        advice = next((f"; {fix}" for where in (line, text) for sign, fix in _USUAL_SLIPS if sign.search(where)), "")
        raise InvalidError(field, f"invalid YAML{place}: {error.problem}{advice}") from None
    except (yaml.YAMLError, UnicodeError):
        raise InvalidError(field, "holds control characters; it must be YAML or JSON text") from None


def _construct(node: Node, depth: int, budget: _Budget) -> object:
    from yaml import MappingNode, SequenceNode

    budget.spend(depth, len(node.value) if isinstance(node.value, str) else 0)
    if not node.tag.startswith(_TAG) or node.tag.startswith(f"{_TAG}python"):
        raise _at(node, budget, f"the tag {node.tag} is not supported; remove it, or quote the value")
    if isinstance(node, SequenceNode):
        return [_construct(item, depth + 1, budget) for item in node.value]
    if isinstance(node, MappingNode):
        return _mapping(node, depth, budget)
    return _scalar(node)


def _mapping(node: Node, depth: int, budget: _Budget) -> dict[str, object]:
    inherited: Json = {}
    own: Json = {}
    merges = 0
    for key, item in node.value:
        if key.id != "scalar":
            raise _at(key, budget, "a key must be text; if this is a template, render it first")
        if key.value in own:
            raise _at(key, budget, f"{key.value!r} is given twice; remove one, or put --- between documents")
        budget.spend(depth, len(key.value))
        value = _construct(item, depth + 1, budget)
        if key.tag != f"{_TAG}merge":
            own[key.value] = value
            continue
        for source in value if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise _at(key, budget, "<< must refer to a mapping")
            if (merges := merges + 1) > MAX_MERGES:
                raise _at(key, budget, f"<< merges more than {MAX_MERGES:,} mappings into one; write the keys out")
            for name, inner in source.items():
                inherited.setdefault(name, inner)
    return inherited | own


def _scalar(node: Node) -> object:
    from yaml.constructor import SafeConstructor

    kind = node.tag.removeprefix(_TAG)
    if kind == "null":
        return None
    if kind not in ("bool", "int", "float"):
        return node.value
    scalar = Unquoted(node.value)
    try:
        scalar.value = getattr(SafeConstructor(), f"construct_yaml_{kind}")(node)
        return scalar if math.isfinite(scalar.value) else node.value
    except (ValueError, LookupError, OverflowError):
        return node.value


def _unique(pairs: list[tuple[str, object]], field: str) -> dict[str, object]:
    result: Json = {}
    for key, value in pairs:
        if key in result:
            raise InvalidError(field, f"{key!r} is given twice in one object; remove one")
        result[key] = value
    return result


def _at(node: Node, budget: _Budget, problem: str) -> InvalidError:
    return InvalidError(budget.field, f"line {node.start_mark.line + 1}: {problem}")


def _require_small(size: int, field: str) -> None:
    if size > MAX_BYTES:
        raise InvalidError(field, f"is larger than {MAX_BYTES // 2**20} MiB; split it")
