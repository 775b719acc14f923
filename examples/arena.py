#!/usr/bin/env python3
"""A small game server for Agones' SDK, with nothing but Python's standard library.

Each UDP datagram or TCP line is a command, and gets one line back:

  HELLO         who answers: the server's name, its build and its state
  JOIN NAME     add a player to the list `players`
  LEAVE NAME    take one off it
  MAP NAME      set the label agones.dev/sdk-map
  AGAIN         end the match, and offer this server for another
  END           end the match, and the server with it
"""

import argparse
import json
import os
import signal
import socket
import socketserver
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from typing import Any

SDK_PORT = int(os.environ.get("AGONES_SDK_HTTP_PORT", "9358"))
BUILD = os.environ.get("BUILD", "1")
MAX_LINE_BYTES = 1024
PING_SECONDS = 0.5


class SdkError(Exception):
    pass


def sdk(method: str, path: str, **body: object) -> Any:
    connection = HTTPConnection("localhost", SDK_PORT, timeout=10)
    try:
        connection.request(method, path, None if method == "GET" else json.dumps(body))
        reply = connection.getresponse()
        answer = json.load(reply)
    except (OSError, HTTPException) as error:
        raise SdkError(f"the sidecar does not answer: {error}") from error
    finally:
        connection.close()
    if reply.status != 200:
        raise SdkError(answer["message"])
    return answer


def play(command: str) -> str:
    match command.split():
        case ["HELLO"]:
            server = sdk("GET", "/gameserver")
            return f"{server['object_meta']['name']} build {BUILD} is {server['status']['state']}"
        case ["JOIN" | "LEAVE" as move, player]:
            verb = "addValue" if move == "JOIN" else "removeValue"
            return " ".join(["players:", *sdk("POST", f"/v1beta1/lists/players:{verb}", value=player)["values"]])
        case ["MAP", name]:
            sdk("PUT", "/metadata/label", key="map", value=name)
        case ["AGAIN"]:
            sdk("POST", "/ready")
        case ["END"]:
            sdk("POST", "/shutdown")
        case _:
            return "error: say HELLO, JOIN NAME, LEAVE NAME, MAP NAME, AGAIN or END"
    return "ok"


# Held while a command is answered, so that a stop lets that answer out.
turn = threading.Lock()


def answer(line: bytes) -> bytes:
    command = line[:MAX_LINE_BYTES].decode(errors="replace").strip()
    try:
        reply = play(command)
    except SdkError as error:
        reply = f"error: {error}"
    print(f"{command!r}: {reply}", flush=True)
    return f"{reply}\n".encode()


class Datagram(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        line, door = self.request
        with turn:
            door.sendto(answer(line), self.client_address)


class Connection(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        while line := self.rfile.readline(MAX_LINE_BYTES):
            with turn:
                self.wfile.write(answer(line))


class UdpServer(socketserver.UDPServer):
    pass


class TcpServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True


def own_server() -> Any:
    """The sidecar may start after the game, and learns the ports a moment later still."""
    for _attempt in range(300):
        try:
            if (server := sdk("GET", "/gameserver"))["status"]["address"]:
                return server
        except SdkError:
            pass
        time.sleep(0.1)
    raise SystemExit(f"No sidecar on port {SDK_PORT}. To run without a cluster, start `muster sidecar --local`.")


def watch() -> None:
    """Notices each allocation. The watch breaks when the sidecar restarts, so it is opened again."""
    state = ""
    while True:
        link = HTTPConnection("localhost", SDK_PORT)
        with suppress(OSError, HTTPException, ValueError, KeyError), closing(link):
            link.request("GET", "/watch/gameserver")
            for line in link.getresponse():
                before, state = state, json.loads(line)["result"]["status"]["state"]
                if state == "Allocated" and before != state:
                    with turn:
                        print("a match begins", flush=True)
        time.sleep(PING_SECONDS)


def ping() -> None:
    while True:
        time.sleep(PING_SECONDS)
        try:
            sdk("POST", "/health")
        except SdkError as error:
            with turn:
                print(error, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--address", default="127.0.0.1", help="where to listen; in a Pod, give its address or ::")
    parser.add_argument("--port", type=int, help="by default the server's first port, as for portPolicy Passthrough")
    options = parser.parse_args()

    # Blocked in every thread, so that the wait below receives them.
    stop_signals = {signal.SIGTERM, signal.SIGINT}
    server = own_server()
    signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals)
    where = options.address, options.port or server["status"]["ports"][0]["port"]
    UdpServer.address_family = TcpServer.address_family = socket.AF_INET6 if ":" in where[0] else socket.AF_INET
    for listener in (UdpServer(where, Datagram), TcpServer(where, Connection)):
        threading.Thread(target=listener.serve_forever, daemon=True).start()
    host = f"[{where[0]}]" if ":" in where[0] else where[0]
    print(f"build {BUILD} listens on {host}:{where[1]}, UDP and TCP", flush=True)

    threading.Thread(target=watch, daemon=True).start()
    sdk("POST", "/ready")
    threading.Thread(target=ping, daemon=True).start()
    # Not sigtimedwait: it makes up a signal if the process was paused beyond the timeout.
    signal.sigwait(stop_signals)
    turn.acquire()
    print(f"stopping: {play('HELLO')}", flush=True)


if __name__ == "__main__":
    main()
