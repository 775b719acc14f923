"""`muster sidecar`."""

import asyncio
import importlib
import os
from functools import partial


def _import_aiohttp_without_authorities() -> None:
    """On import, aiohttp loads the system's certificate authorities. They cost 1.6 MiB, and a sidecar uses none."""
    before = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    importlib.import_module("aiohttp")
    del os.environ["SSL_CERT_FILE"]
    if before is not None:
        os.environ["SSL_CERT_FILE"] = before


def main(arguments: list[str]) -> None:
    _import_aiohttp_without_authorities()
    from muster.service.runtime import run_service
    from muster.sidecar.server import serve
    from muster.sidecar.settings import read_settings

    settings = read_settings(arguments, os.environ)
    run_service("sidecar", partial(serve, settings), settings.log_level, asyncio.run)
