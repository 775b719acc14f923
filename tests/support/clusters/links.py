"""The fault runs' relay, for a service that runs as a process."""

import asyncio
import json
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

from muster.kube import load_config
from muster.sandbox.faults.relay import Relay


@contextmanager
def faulty_link(kubeconfig):
    """Yields a relay to the API server, and a kubeconfig for the same user that goes through it."""
    config = load_config(kubeconfig)
    relay, is_listening, is_done = Relay(config.server, config.tls), threading.Event(), threading.Event()

    async def listen():
        async with relay.listening():
            is_listening.set()
            await asyncio.to_thread(is_done.wait)

    thread = threading.Thread(target=asyncio.run, args=[listen()])
    thread.start()
    try:
        assert is_listening.wait(30)
        document = json.loads(Path(kubeconfig).read_text())
        document["clusters"][0]["cluster"] = {"server": relay.url}
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump(document, file)
            file.flush()
            yield relay, file.name
    finally:
        is_done.set()
        thread.join()
