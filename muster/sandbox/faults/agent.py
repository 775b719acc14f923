"""The process that causes a user's faults. It stays until the sandbox ends, because it also holds the relays.

Usage: python -m muster.sandbox.faults.agent SANDBOX

Each connection carries one fault, as lines of JSON. The client's second line heals it, and so does hanging up.
"""

import asyncio
import json
import sys
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

import uvloop

from ansible_collections.muster.agones.plugins.module_utils._host.processes import ProcessError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from muster.kube import ApiError, Client, load_config
from muster.sandbox.errors import SandboxError
from muster.sandbox.faults.catalogue import Catalogue
from muster.sandbox.faults.request import SOCKET, Kind, Request
from muster.sandbox.faults.wiring import Relays
from muster.sandbox.state import Folder


async def _attend(catalogue: Catalogue, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    def answer(reply: Json) -> None:
        if not writer.is_closing():
            writer.write(json.dumps(reply).encode() + b"\n")

    with closing(writer):
        try:
            message = json.loads(await reader.readline() or "{}")
            if "begin" not in message:
                await catalogue.prepare({Kind(kind) for kind in message.get("prepare", ())})
                answer({})
                return
            async with catalogue.cause(Request(**message["begin"])) as (onset, outcome):
                answer(asdict(onset))
                with suppress(ConnectionError):
                    await reader.readline()
            answer(asdict(outcome()))
        except (SandboxError, ProcessError, ApiError, OSError) as error:
            answer({"error": str(error)})


async def _serve(sandbox: Folder) -> None:
    async with Client(load_config(sandbox.kubeconfig), "faults") as client, AsyncExitStack() as listeners:
        catalogue = Catalogue(sandbox, client, Relays(sandbox, listeners))
        # The path is relative to the working folder, which only the sandbox's owner can enter.
        server = await asyncio.start_unix_server(partial(_attend, catalogue), SOCKET)
        await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(Folder(Path(sys.argv[1]))))
