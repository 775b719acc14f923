"""A loopback proxy of each kind that a kubeconfig may name. It leads to one sandbox's API server and nowhere else."""

import asyncio
import base64
import json
import socket
import ssl
import threading
from contextlib import closing, contextmanager, suppress
from urllib.parse import quote, urlsplit

from ansible_collections.muster.agones.plugins.module_utils._install import x509

SCHEMES = ("http", "https", "socks5")
USER, PASSWORD = "operator", "open:sesame@once"
# Only the proxy knows this name, and the API server's certificate lacks it. So a call needs both settings.
_NAME = "api.cluster.invalid"


def with_cluster(kubeconfig, target, cluster):
    """Write a copy of a kubeconfig with these fields of its cluster changed."""
    document = json.loads(kubeconfig.read_text())
    document["clusters"][0]["cluster"] |= cluster
    target.write_text(json.dumps(document))
    return target


def authority_field(*pems):
    return {"certificate-authority-data": base64.b64encode(b"".join(pems)).decode()}


@contextmanager
def proxy(sandbox, scheme, folder):
    """Yields the fields of a kubeconfig's cluster that lead through it."""
    trusted, tls = [(sandbox.credentials / "ca.crt").read_bytes()], None
    if scheme == "https":
        issuer, tls = x509.authority("proxy"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        x509.issue(issuer, "proxy", ("127.0.0.1",)).save(folder / "proxy")
        tls.load_cert_chain(folder / "proxy.crt", folder / "proxy.key")
        trusted.append(issuer.pem)
    admit, target = _admit_socks if scheme == "socks5" else _admit_http, urlsplit(sandbox.server)

    async def serve(from_client, to_client):
        with closing(to_client), suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            if await admit(from_client, to_client):
                from_server, to_server = await asyncio.open_connection(target.hostname, target.port)
                with closing(to_server):
                    await asyncio.gather(_copy(from_client, to_server), _copy(from_server, to_client))

    async def run():
        async with await asyncio.start_server(serve, sock=bound, ssl=tls) as server:
            await asyncio.to_thread(done.wait)
            server.close()
            for task in asyncio.all_tasks() - {asyncio.current_task()}:
                task.cancel()

    bound, done = socket.create_server(("127.0.0.1", 0)), threading.Event()
    url = f"{scheme}://{USER}:{quote(PASSWORD, safe='')}@127.0.0.1:{bound.getsockname()[1]}"
    thread = threading.Thread(target=asyncio.run, args=[run()])
    thread.start()
    try:
        yield {"server": f"https://{_NAME}", "tls-server-name": "localhost", "proxy-url": url} | authority_field(
            *trusted
        )
    finally:
        done.set()
        thread.join()


async def _admit_http(reader, writer):
    head = (await reader.readuntil(b"\r\n\r\n")).decode()
    login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    admitted = head.startswith(f"CONNECT {_NAME}:443 ") and f"Basic {login}\r\n" in head
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n" if admitted else b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n")
    return admitted


async def _admit_socks(reader, writer):
    async def text(after):
        return (await reader.readexactly((await reader.readexactly(after + 1))[-1])).decode()

    await text(after=1)
    writer.write(b"\x05\x02")
    if (await text(after=1), await text(after=0)) != (USER, PASSWORD):
        writer.write(b"\x01\x01")
        return False
    writer.write(b"\x01\x00")
    admitted = await text(after=4) == _NAME and await reader.readexactly(2) == (443).to_bytes(2)
    writer.write(bytes([5, 0 if admitted else 2, 0, 1, *bytes(6)]))
    return admitted


async def _copy(reader, writer):
    with closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
