"""Reaching into a network namespace that a rig has made."""

import concurrent.futures
import contextlib
import ctypes
import socket
import socketserver
import threading


def relay(one, other):
    """Copies between two sockets until both have ended, and closes them."""

    def copy(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    with one, other:
        for end in (each for each in (one, other) if each.family != socket.AF_UNIX):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        back = threading.Thread(target=copy, args=(other, one), daemon=True)
        back.start()
        copy(one, other)
        back.join()


def within(namespace, function, *arguments, **options):
    """Calls a function in the network namespace at a path: to make a socket, or start a process."""

    def call():
        with open(namespace) as file:
            # The system's Python, which runs tests/rigs/door.py, may be too old for os.setns.
            if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), 0) < 0:
                raise OSError(ctypes.get_errno(), f"cannot enter {namespace}")
        return function(*arguments, **options)

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        return thread.submit(call).result()


class Door(socketserver.ThreadingTCPServer):
    """`port` on our loopback leads to an address in the namespace, or else to that port there."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, namespace, address=None):
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        self._namespace, self._address = namespace, address or self.server_address
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, request, _):
        with contextlib.suppress(OSError):
            relay(request, within(self._namespace, socket.create_connection, self._address))

    def close(self):
        self.shutdown()
        self.server_close()
