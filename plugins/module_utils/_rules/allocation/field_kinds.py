"""The kinds of value that `request_schema.py` is written in. Each can check untrusted JSON, and write JSON back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..errors import InvalidError
from ..fields import INT64_MAX, Shape, as_choice, as_count, as_flag, as_list, as_mapping, as_text
from ..kube.objects import Json

_Parsed = TypeVar("_Parsed")


class Kind(ABC):
    @abstractmethod
    def read(self, value: object, path: str) -> object:
        """Check `value`, which is None if the field is absent. An error names `path`."""

    def write(self, value: Any) -> object:
        return value


@dataclass(frozen=True)
class Text(Kind):
    max_length: int | None = None

    def read(self, value: object, path: str) -> str:
        text = as_text(value, path)
        if self.max_length and len(text) > self.max_length:
            raise InvalidError(path, f"must be at most {self.max_length} characters")
        return text


class Flag(Kind):
    def read(self, value: object, path: str) -> bool:
        return as_flag(value, path)


@dataclass(frozen=True)
class Count(Kind):
    maximum: int = INT64_MAX

    def read(self, value: object, path: str) -> int | None:
        return as_count(value, path, self.maximum)


@dataclass(frozen=True)
class Choice(Kind):
    words: tuple[str, ...]
    """In the order of their protobuf numbers. The first is the default."""
    upper_in_protobuf: bool = False

    def read(self, value: object, path: str) -> str:
        return as_choice(value, path, self.words)


@dataclass(frozen=True)
class ListOf(Kind):
    item: Kind
    limit: int

    def read(self, value: object, path: str) -> Iterable[object]:
        if value is None:
            return ()
        return (self.item.read(item, f"{path}[{at}]") for at, item in enumerate(as_list(value, path, self.limit)))

    def write(self, value: Iterable[object]) -> list[object]:
        return [self.item.write(item) for item in value]


@dataclass(frozen=True)
class MapOf(Kind):
    item: Kind
    limit: int

    def read(self, value: object, path: str) -> Iterable[tuple[str, object]]:
        """The entries are sorted, so that the order in which a client sent them does not change the request."""
        if value is None:
            return ()
        entries = as_mapping(value, path, self.limit)
        keys = sorted(as_text(key, path) for key in entries)
        return ((key, self.item.read(entries[key], f"{path}[{key[:64]}]")) for key in keys)

    def write(self, value: Mapping[str, object]) -> Mapping[str, object]:
        if isinstance(self.item, Text):
            return value
        return {key: self.item.write(item) for key, item in value.items()}


@dataclass(frozen=True)
class Field(Generic[_Parsed]):
    name: str
    """As in a GameServerAllocation's spec."""
    kind: Kind
    source: Callable[[_Parsed], object] | None = None
    """Finds the field's value in the parsed object. A field without it is read, but never written back."""
    keep_empty: bool = False
    """Write the field even if it is 0 or empty, and leave it out only if it is None."""
    protobuf_name: str = ""
    """Its name in the allocator's REST and gRPC API, if that is another."""
    protobuf_only: bool = False
    """A GameServerAllocation does not have this field."""


class Record(Kind, Generic[_Parsed]):
    """A mapping with known fields."""

    def __init__(self, *fields: Field[_Parsed]) -> None:
        self.fields = {each.name: each for each in fields}
        self._kinds = {each.name: each.kind for each in fields}
        self._written = [(each.name, each.source, each.kind, each.keep_empty) for each in fields if each.source]
        aliases = {each.protobuf_name: each.name for each in fields if each.protobuf_name}
        self._shape = Shape(*self.fields, aliases=aliases)

    def read(self, value: object, path: str) -> Given:
        return Given(self._kinds, self._shape.read(value, path), path)

    def write(self, value: _Parsed) -> Json:
        document = {}
        for name, source, kind, keep_empty in self._written:
            item = source(value)
            if keep_empty and item is not None:
                document[name] = kind.write(item)
            elif item and (written := kind.write(item)):
                document[name] = written
        return document


class Given:
    """What a client sent for one record. Each field is checked when it is looked up."""

    __slots__ = ("_kinds", "path", "raw")

    def __init__(self, kinds: Mapping[str, Kind], raw: Mapping[str, tuple[object, str]], path: str) -> None:
        self._kinds = kinds
        self.raw = raw
        """Each field's unchecked value, and its path as the client spelt it."""
        self.path = path

    def __getitem__(self, name: str) -> Any:
        value, path = self.raw[name]
        return self._kinds[name].read(value, path)

    def has(self, name: str) -> bool:
        return self.raw[name][0] is not None

    def invalid(self, name: str, problem: str) -> InvalidError:
        return InvalidError(self.raw[name][1], problem)
