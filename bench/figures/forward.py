"""One-byte echoes through a forwarded port, which a hop that waits to fill a packet would slow."""

import contextlib
import socket
import subprocess
from collections.abc import Iterator

from bench.measuring import CLI, Bench, Figure, run, timed

PORT = "7000"
ECHO = f"""
import os, socket
listener = socket.create_server(("127.0.0.1", {PORT}))
if not os.fork():
    peer, _ = listener.accept()
    while data := peer.recv(1):
        peer.send(data)
"""


@contextlib.contextmanager
def connection_into(name: str) -> Iterator[socket.socket]:
    command = [str(CLI), "forward", "service", name, "--target-port", PORT, "--local", "0"]

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as forward:
        try:
            assert forward.stderr is not None
            host, port = forward.stderr.readline().split()[2].split(":")
            with socket.create_connection((host, int(port))) as peer:
                yield peer
        finally:
            forward.terminate()


def echo(peer: socket.socket) -> None:
    peer.send(b"x")
    if peer.recv(1) != b"x":
        raise RuntimeError("the forward has ended")


def measure(bench: Bench) -> list[Figure]:
    with bench.sandbox() as sandbox:
        run(sandbox, ["python3", "-c", ECHO])
        with connection_into(sandbox.sandbox.name) as peer:
            ours, least = bench.samples(200, timed(lambda: echo(peer)), timed(bench.client.health))

    def figure(name: str, percentile: int) -> Figure:
        echoes, calls = (
            sorted(samples)[len(samples) * percentile // 100] * 1e3 for samples in (ours, least)
        )
        return Figure(name, "ms", echoes, "Health", calls, 3)

    return [figure("Forwarded echo", 50), figure("Forwarded echo, 95th percentile", 95)]
