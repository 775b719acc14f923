"""`make protos`: generate the Python code of every .proto file under muster/, beside that file."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def generate(destination: Path) -> None:
    sources = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("muster/**/*.proto"))
    outputs = [f"--python_out={destination}", f"--grpclib_python_out={destination}", f"--mypy_out=quiet:{destination}"]
    # protoc looks for its plugins on PATH.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    argv = [sys.executable, "-m", "grpc_tools.protoc", "--proto_path=.", *outputs, *sources]
    subprocess.run(argv, cwd=ROOT, env=os.environ | {"PATH": path}, check=True)


if __name__ == "__main__":
    generate(ROOT)
