#!/usr/bin/python3
"""Usage: tests/rigs/door.py NAMESPACE in|out HOST PORT

Relays between this host's loopback and HOST:PORT in the network namespace at a path, until it is
ended. `in` leads there from a free port, and `out` from there to PORT here. It prints the port.
"""

import socket
import socketserver
import sys
import threading
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness.doors import Door, relay, within  # noqa: E402


class Exit(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024

    def finish_request(self, request, _):
        relay(request, socket.create_connection(("127.0.0.1", self.server_address[1])))


namespace, direction, host, port = sys.argv[1:]
if direction == "in":
    print(Door(namespace, (host, int(port))).port, flush=True)
    threading.Event().wait()
else:
    server = within(namespace, Exit, (host, int(port)), None)
    print(port, flush=True)
    server.serve_forever()
