"""The process in which one Wasm module lives.

Input and output are a JSON object a line. The first input describes the module and each later one is a request. Each
gets an answer, with `error` if it failed. The process ends when its input does.
"""

import base64
import json
import math
import resource
import signal
import sys
from typing import Any

import extism  # type: ignore[import-untyped]

_PAGE_BYTES = 2**16
# Extism limits only the growth of a module's memory. This also bounds the compiler, tables and initial memory.
_RUNTIME_BYTES = 512 * 2**20


def _load(settings: dict[str, Any]) -> Any:
    limit = settings["memory_bytes"] + _RUNTIME_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # With no allowed hosts or paths, the module reaches neither the network nor a file.
    manifest = {
        "wasm": [{"data": settings["module"]}],
        "config": settings["config"],
        "memory": {"max_pages": settings["memory_bytes"] // _PAGE_BYTES},
        "timeout_ms": math.ceil(1000 * settings["call_seconds"]),
    }
    plugin = extism.Plugin(manifest, wasi=True, functions=[])
    if not plugin.function_exists(settings["function"]):
        raise extism.Error(f"it exports no function named {settings['function']!r}")
    return plugin


def _answer(**fields: str) -> None:
    signal.alarm(0)
    print(json.dumps(fields), flush=True)


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    try:
        # The alarms end a stuck process even if the controller is no longer there to do it.
        signal.alarm(math.ceil(settings["load_seconds"]) + 5)
        plugin = _load(settings)
        _answer()
        for line in sys.stdin:
            signal.alarm(math.ceil(settings["call_seconds"]) + 5)
            output = plugin.call(settings["function"], line.rstrip("\n").encode(), parse=None)
            if len(output) > settings["reply_bytes"]:
                raise extism.Error(f"its reply has more than {settings['reply_bytes']} bytes")
            _answer(output=base64.b64encode(output).decode())
    except extism.Error as error:
        _answer(error=" ".join(str(error).split())[:300])


if __name__ == "__main__":
    main()
