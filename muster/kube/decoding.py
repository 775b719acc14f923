"""The API server's JSON, which may be nested more deeply than orjson allows."""

from typing import Any

import orjson

MAX_DEPTH = 128


def decode(raw: bytes) -> Any:
    """One absurd object must not hide the others of its list or watch, so what lies too deep is read as null.

    Raises ValueError if `raw` is not JSON.
    """
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        return _decode_to_depth(raw)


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
                builder.event("null", None)
            depth -= event.startswith("end_")
    except ijson.JSONError as error:
        raise ValueError("the reply is not JSON") from error
    return builder.value
