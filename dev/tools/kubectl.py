"""Print the folder of a kubectl that matches the sandbox's Kubernetes, after downloading it once.

Usage: python -m tools.kubectl [VERSION]
"""

import asyncio
import os
import sys
from pathlib import Path

from muster.downloads import DownloadError, cached, install_from_conda
from muster.sandbox import versions
from muster.sandbox.binaries import exact_version
from muster.sandbox.errors import SandboxError


def downloaded(wanted: str) -> Path:
    version = exact_version(wanted)

    def fill(prefix: Path) -> None:
        asyncio.run(install_from_conda([f"kubernetes-client=={version}"], prefix, prefix.parent / "packages"))

    return cached(f"kubectl-{version}", fill) / "bin"


if __name__ == "__main__":
    try:
        print(downloaded(sys.argv[1] if sys.argv[1:] else os.environ.get(versions.VARIABLE) or versions.NEWEST))
        code = 0
    except (DownloadError, SandboxError) as error:
        print(error, file=sys.stderr)
        code = 1
    sys.stdout.flush()
    # Right after a download, rattler's threads can crash an interpreter that shuts down in the usual way.
    os._exit(code)
