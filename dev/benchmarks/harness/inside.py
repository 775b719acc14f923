"""Runs one benchmark, as a sandbox's command. Its arguments are NAME, SIZES_JSON and OUTPUT_FILE."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import uvloop

from benchmarks.harness.model import BenchmarkError, load

if __name__ == "__main__":
    name, sizes, output = sys.argv[1:]
    try:
        figures = uvloop.run(load(name).measure(**json.loads(sizes)))
    except BenchmarkError as error:
        sys.exit(f"{name}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    Path(output).write_text(json.dumps([asdict(figure) for figure in figures]))
