"""Private. Turns a YAML or JSON file, as editors and shells save them, into documents of bounded size."""

from __future__ import annotations

import base64
import json
import math
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._rules.errors import InvalidError
from ._rules.fields import shown
from ._rules.kube.objects import Json
from ._rules.manifests.schema import Unquoted
from ._yaml_limits import MAX_DEPTH, MAX_VALUES, check_yaml, too_deep, too_many_values
from ._yaml_loader import VAULT_HEADER, loader_for

if TYPE_CHECKING:
    from yaml import Node

MAX_BYTES = 3 * 1024 * 1024
MAX_MERGES = 1000

_MAX_WARNINGS = 3
_JSON_SPACE = re.compile(r"[ \t\r\n]*")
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
    if data.startswith(VAULT_HEADER):
        raise InvalidError(field, f"{path} is vaulted, and only a file on the controller can be decrypted")
    try:
        # JSON and YAML 1.2 tell UTF-8, UTF-16 and UTF-32 apart by the same rule. PyYAML knows only part of it.
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"line {line} of {path} is not {error.encoding.upper()}; save the file as UTF-8"
        raise InvalidError(field, problem) from None


def parse(text: str, field: str, warn: Callable[[str], None] | None = None) -> list[object]:
    """Returns every document, with its anchors expanded. Without `warn`, a key that is given twice is refused."""
    _require_small(len(text), field)
    # Joined files have a byte order mark each; DOS tools end a file with Ctrl-Z.
    text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n").rstrip("\x1a")
    if text.lstrip()[:1] in ("{", "["):
        try:
            return _parse_json(text, _Reading(field, warn))
        except RecursionError:
            raise too_deep(field) from None
        except InvalidError:
            raise
        except ValueError:
            pass  # YAML's flow style starts the same way.
    return _parse_yaml(text, _Reading(field, warn))


def bounded(value: object, field: str) -> Any:
    """Copies a document that was given as data, and holds it to the same limits as a file."""
    result = _copy(value, 0, _Reading(field))
    _require_small(len(json.dumps(result)), field)
    return result


def _copy(item: object, depth: int, reading: _Reading) -> object:
    reading.spend(depth)
    if isinstance(item, dict):
        return {str(key): _copy(inner, depth + 1, reading) for key, inner in item.items()}
    if isinstance(item, float) and not math.isfinite(item):
        return str(item)
    return [_copy(inner, depth + 1, reading) for inner in item] if isinstance(item, list) else item


class _Reading:
    """Holds one file to the limits, and passes on what is doubtful in it."""

    def __init__(self, field: str, warn: Callable[[str], None] | None = None) -> None:
        self.field = field
        self._warn = warn
        self._warnings: set[str] = set()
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

    def given_twice(self, place: str, key: str) -> None:
        problem, advice = f"{place}{shown(key)} is given twice", "remove one, or put --- between documents"
        if not self._warn:
            raise InvalidError(self.field, f"{problem}; {advice}")
        self.doubt(f"{problem}, and as with kubectl only the last counts; {advice}")

    def doubt(self, problem: str) -> None:
        if self._warn and problem not in self._warnings and len(self._warnings) < _MAX_WARNINGS:
            self._warnings.add(problem)
            self._warn(str(InvalidError(self.field, problem)))


def _parse_json(text: str, reading: _Reading) -> list[object]:
    """Several values may follow each other, as jq prints them."""
    repeated: list[str] = []

    def mapping(pairs: list[tuple[str, object]]) -> Json:
        if len(result := dict(pairs)) < len(pairs):
            repeated.extend(key for key, count in Counter(key for key, _value in pairs).items() if count > 1)
        return result

    decoder, documents, end = json.JSONDecoder(object_pairs_hook=mapping), [], 0
    while (start := _JSON_SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        document, end = decoder.raw_decode(text, start)
        documents.append(_copy(document, 0, reading))
    for key in repeated:
        reading.given_twice("", key)
    return documents


def _parse_yaml(text: str, reading: _Reading) -> list[object]:
    import yaml

    field = reading.field
    try:
        check_yaml(text, field)
        loader, documents = loader_for(text), []
        while loader.check_node():
            documents.append(_construct(loader.get_node(), 0, reading))
        return documents
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        line = "".join(text.splitlines()[mark.line : mark.line + 1]) if mark else ""
        advice = next((f"; {fix}" for where in (line, text) for sign, fix in _USUAL_SLIPS if sign.search(where)), "")
        raise InvalidError(field, f"invalid YAML{place}: {error.problem}{advice}") from None
    except (yaml.YAMLError, UnicodeError):
        raise InvalidError(field, "holds control characters; it must be YAML or JSON text") from None


def _construct(node: Node, depth: int, reading: _Reading) -> object:
    from yaml import MappingNode, SequenceNode

    reading.spend(depth, len(node.value) if isinstance(node.value, str) else 0)
    if not node.tag.startswith(_TAG) or node.tag.startswith(f"{_TAG}python"):
        raise _at(node, reading, f"the tag {node.tag} is not supported; remove it, or quote the value")
    if isinstance(node, SequenceNode):
        return [_construct(item, depth + 1, reading) for item in node.value]
    if isinstance(node, MappingNode):
        return _mapping(node, depth, reading)
    return _scalar(node)


def _mapping(node: Node, depth: int, reading: _Reading) -> dict[str, object]:
    inherited: Json = {}
    own: Json = {}
    merges = 0
    for key, item in node.value:
        if key.id != "scalar":
            raise _at(key, reading, "a key must be text; if this is a template, render it first")
        if key.value in own:
            reading.given_twice(f"line {key.start_mark.line + 1}: ", key.value)
        reading.spend(depth, len(key.value))
        value = _construct(item, depth + 1, reading)
        if key.tag != f"{_TAG}merge":
            own[key.value] = value
            continue
        merged: Json = {}
        for source in value if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise _at(key, reading, "<< must refer to a mapping")
            if (merges := merges + 1) > MAX_MERGES:
                raise _at(key, reading, f"<< merges more than {MAX_MERGES:,} mappings into one; write the keys out")
            for name, inner in source.items():
                merged.setdefault(name, inner)
        for name, inner in merged.items():
            if own.get(name, inherited.setdefault(name, inner)) != inner:
                problem = f"{shown(name)} keeps its earlier value, but kubectl would take the one that << merges"
                reading.doubt(f"line {key.start_mark.line + 1}: {problem}; put << first")
    return inherited | own


def _scalar(node: Node) -> object:
    from yaml.constructor import SafeConstructor

    kind = node.tag.removeprefix(_TAG)
    if kind == "null":
        return None
    if kind == "binary":
        with suppress(ValueError):
            return base64.b64decode(node.value).decode()
    if kind not in ("bool", "int", "float"):
        return node.value
    scalar = Unquoted(node.value)
    try:
        scalar.value = getattr(SafeConstructor(), f"construct_yaml_{kind}")(node)
        return scalar if math.isfinite(scalar.value) else node.value
    except (ValueError, LookupError, OverflowError):
        return node.value


def _at(node: Node, reading: _Reading, problem: str) -> InvalidError:
    return InvalidError(reading.field, f"line {node.start_mark.line + 1}: {problem}")


def _require_small(size: int, field: str) -> None:
    if size > MAX_BYTES:
        raise InvalidError(field, f"is larger than {MAX_BYTES // 2**20} MiB; split it")
