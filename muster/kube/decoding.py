"""The API server's JSON, which may be nested more deeply than Python's libraries can handle."""

from typing import Any

import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json

MAX_DEPTH = 128

# orjson reads up to 1,024 levels, but writes fewer than this.
_WRITABLE_DEPTH = 255
_CUT = object()


def decode(raw: bytes) -> Any:
    """Reads an object, a list or a watch event. Raises ValueError if `raw` is not JSON.

    One absurd object must not hide or crash the others, so what lies too deep is read as null, and its object is marked
    as unreadable.
    """
    try:
        document = orjson.loads(raw)
        if raw.count(b"{") + raw.count(b"[") >= _WRITABLE_DEPTH:
            orjson.dumps(document)
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return _decode_to_depth(raw)
    return document


def _decode_to_depth(raw: bytes) -> object:
    import ijson  # It has no limit on depth, but is too slow and too large for every reply.

    builder, depth = ijson.ObjectBuilder(), 0
    try:
        for event, parsed in ijson.basic_parse(raw):
            # As orjson reads them. ijson's own option for floats refuses a large integer.
            is_float = event == "number" and not (isinstance(parsed, int) and -(2**63) <= parsed < 2**64)
            value = float(parsed) if is_float else parsed
            depth += event.startswith("start_")
            if depth <= MAX_DEPTH:
                builder.event(event, value)
            elif depth == MAX_DEPTH + 1 and event.startswith("start_"):
                builder.event("string", _CUT)
            depth -= event.startswith("end_")
    except ijson.JSONError as error:
        raise ValueError("the reply is not JSON") from error
    document = builder.value
    for obj in _objects_in(document):
        if _clear_cuts(obj) and "metadata" in obj:
            obj["metadata"]["musterUnreadable"] = f"one of its fields is nested more than {MAX_DEPTH} levels deep"
    return document


def _objects_in(document: Any) -> list[Json]:
    if isinstance(document, list):
        return document
    return [document["object"]] if "object" in document else document.get("items", [document])


def _clear_cuts(value: Any) -> bool:
    """Puts null wherever something was cut, and says whether anything was."""
    found = False
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if item is _CUT:
            value[key], found = None, True
        elif isinstance(item, dict | list):
            found |= _clear_cuts(item)
    return found
