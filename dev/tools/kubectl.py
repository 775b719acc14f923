"""Print the folder of a kubectl that matches the sandbox's Kubernetes, after downloading it once."""

import asyncio
from pathlib import Path

from muster.downloads import cached, install_from_conda
from muster.sandbox.binaries import KUBERNETES_VERSION


def _fill(prefix: Path) -> None:
    asyncio.run(install_from_conda([f"kubernetes-client=={KUBERNETES_VERSION}"], prefix, prefix.parent / "packages"))


if __name__ == "__main__":
    print(cached(f"kubectl-{KUBERNETES_VERSION}", _fill) / "bin")
