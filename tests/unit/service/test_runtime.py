"""What a service logs of its event loop's errors. Each service is a process, since it takes over logs and signals."""

import subprocess
import sys

PROGRAM = """
import asyncio, socket, ssl, threading, time
from contextlib import suppress

from muster.allocator.peer_protocol import new_credentials
from muster.service.runtime import run_service


def shake_hands(near, tls):
    with suppress(OSError), tls.wrap_socket(near, server_side=True) as secured:
        secured.recv(1)


async def cancel_a_connection_at_each_step(_stopping):
    server = new_credentials().tls
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.check_hostname, client.verify_mode = False, ssl.CERT_NONE
    loop = asyncio.get_running_loop()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for steps in range(1, 7):
            far = socket.create_connection(listener.getsockname())
            threading.Thread(target=shake_hands, args=(listener.accept()[0], server), daemon=True).start()
            task = loop.create_task(loop.create_connection(asyncio.Protocol, sock=far, ssl=client, server_hostname=""))
            for _ in range(steps):
                await asyncio.sleep(0)
                time.sleep(0.02)  # The server answers between two steps of the loop.
            task.cancel()
            await asyncio.wait([task])


async def fail_in_a_callback(_stopping):
    asyncio.get_running_loop().call_soon(lambda: next(iter(())))
    await asyncio.sleep(0)
"""


def log_of(serve):
    program = f"{PROGRAM}\nrun_service('test', {serve})"
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stderr


def test_a_connection_that_is_given_up_during_its_handshake_is_no_error():
    assert log_of("cancel_a_connection_at_each_step") == ""


def test_an_error_in_a_callback_is_logged():
    assert "StopIteration" in log_of("fail_in_a_callback")
