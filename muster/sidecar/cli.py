"""`muster sidecar`."""

import asyncio
import importlib
import os
import sys
from functools import partial

# Each is optional to its importer, and costs every sidecar memory. frozenlist's extension loads the C++ runtime.
_NOT_LOADED = ("brotli", "brotlicffi", "backports.zstd", "bz2", "lzma", "_pickle", "frozenlist._frozenlist")


def _import_aiohttp_lean() -> None:
    """On import, aiohttp loads the system's certificate authorities and any codec that it finds. We use neither."""
    for module in _NOT_LOADED:
        sys.modules.setdefault(module, None)  # type: ignore[arg-type]
    before = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    importlib.import_module("aiohttp")
    del os.environ["SSL_CERT_FILE"]
    if before is not None:
        os.environ["SSL_CERT_FILE"] = before


def main(arguments: list[str]) -> None:
    _import_aiohttp_lean()
    from muster.service.runtime import run_service
    from muster.sidecar.server import serve
    from muster.sidecar.settings import read_settings

    settings = read_settings(arguments, os.environ)
    run_service("sidecar", partial(serve, settings), settings.log_level, asyncio.run)
