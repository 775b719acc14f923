"""A REST game that does everything right, apart from the faults that its arguments name.

Its pings and its watch each keep one request open, so it sees the sidecar's death however the machine schedules it.
A datagram on its first port ends the match.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException

FAULTS = set(sys.argv[1:])
PORT = int(os.environ["AGONES_SDK_HTTP_PORT"])
allocated = threading.Event()


def sdk(method, path):
    with closing(HTTPConnection("localhost", PORT)) as link:
        link.request(method, path)
        return json.load(link.getresponse())


def pings():
    while not ("silent-in-a-match" in FAULTS and allocated.is_set()):
        yield b"{}"
        time.sleep(0.1)
    threading.Event().wait()


def ping(link):
    link.request("POST", "/health", pings())


def watch(link):
    if "ready-on-reconnect" in FAULTS and watching.is_set():
        sdk("POST", "/ready")
    link.request("GET", "/watch/gameserver")
    for line in link.getresponse():
        server = json.loads(line)["result"]
        print("saw", server["status"]["state"], server["object_meta"]["labels"].get("map"), flush=True)
        if server["status"]["state"] == "Allocated":
            allocated.set()
        watching.set()


def keep(stream):
    while True:
        with suppress(OSError, HTTPException, ValueError), closing(HTTPConnection("localhost", PORT)) as link:
            stream(link)
        if "crashes-on-an-error" in FAULTS:
            os._exit(3)
        if f"one-{stream.__name__}-stream" in FAULTS:
            return
        time.sleep(0.1)


def on_sigterm(_number, _frame):
    if "ignores-sigterm" not in FAULTS:
        os._exit(0)


signal.signal(signal.SIGTERM, on_sigterm)
if "has-children" in FAULTS:
    # One stays in the game's process group. The other leaves its session and loses its parent, as a daemon does.
    subprocess.Popen(["sleep", "600"])
    subprocess.run(["sh", "-c", "sleep 600 &"], start_new_session=True, check=True)
    print("children started", flush=True)

door = socket.socket(type=socket.SOCK_DGRAM)
door.bind(("127.0.0.1", sdk("GET", "/gameserver")["status"]["ports"][0]["port"]))
watching = threading.Event()
if "never-looks" not in FAULTS:
    threading.Thread(target=keep, args=[watch], daemon=True).start()
    watching.wait()
# The check allocates only after some pings, so on a machine of any speed the first repeats come before that.
for _call in range(0 if "never-ready" in FAULTS else 3 if "ready-on-a-timer" in FAULTS else 1):
    sdk("POST", "/ready")
if "never-pings" not in FAULTS:
    threading.Thread(target=keep, args=[ping], daemon=True).start()
while "ready-on-a-timer" in FAULTS:
    sdk("POST", "/ready")
    time.sleep(0.1)

# Python runs a handler only in this thread, and a signal that lands on another does not wake it.
while not select.select([door], [], [], 0.1)[0]:
    pass
if "crashes-at-the-end" in FAULTS:
    os._exit(4)
if "allocates-itself" in FAULTS:
    sdk("POST", "/allocate")
if "never-shuts-down" not in FAULTS:
    sdk("POST", "/shutdown")
while True:
    time.sleep(0.1)
