"""Both ends of a connection through nacre-egress, as sockets that the test itself holds.

    client, server = ends.open("rest", tls=True)    # each test gets a host of its own
    client.send(b"GET / HTTP/1.1\\r\\n\\r\\n")
    accepted = server.accept()
    assert accepted.message().first == "GET / HTTP/1.1"

The client's bytes are carried by an exec to a socket in the sandbox, so any library of the tests'
Python can be the client, on any image. A reset arrives as a plain end.
"""

import contextlib
import dataclasses
import itertools
import json
import select
import socket
import ssl
import threading

import grpc
from openshell._proto import openshell_pb2 as pb

from harness.calls import exec_request, sh
from harness.network import allowing

PATIENCE = 20
PROXY = ("127.0.0.1", 63128)
ENFORCE = {"protocol": "rest", "enforcement": "NETWORK_ENFORCEMENT_MODE_ENFORCE"}

KINDS = {
    "rest": ENFORCE | {"rules": [{"allow": {"method": "*", "path": "/**"}}]},
    "open": {},
    "tcp": {"protocol": "tcp"},
    "skip": {"tls": "NETWORK_TLS_MODE_SKIP"},
}

RELAY = """
import os, socket, sys, threading
server = socket.create_connection((sys.argv[1], int(sys.argv[2])))
server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

def upload():
    while data := os.read(0, 1 << 16):
        server.sendall(data)
    server.shutdown(socket.SHUT_WR)

threading.Thread(target=upload, daemon=True).start()
while data := server.recv(1 << 16):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
"""


@dataclasses.dataclass
class Message:
    """Of HTTP/1.1. The names of fields are in lower case."""

    first: str
    fields: dict
    body: bytes = b""
    trailers: dict = dataclasses.field(default_factory=dict)

    @property
    def status(self):
        return int(self.first.split()[1])

    @property
    def json(self):
        assert self.fields["content-type"] == "application/json"
        return json.loads(self.body)


class End:
    """A socket, with ways to read HTTP/1.1 from it."""

    def __init__(self, connection):
        self.socket = connection
        self.socket.settimeout(PATIENCE)
        self._file = connection.makefile("rb")
        self.send, self.read = connection.sendall, self._file.read

    def head(self):
        return Message(self._line(), self._fields())

    def message(self):
        message = self.head()
        if message.fields.get("transfer-encoding") != "chunked":
            message.body = self.read(int(message.fields.get("content-length", 0)))
            return message

        while chunk := self.chunk():
            message.body += chunk
        message.trailers = self._fields()
        return message

    def chunk(self):
        data = self.read(int(self._line(), 16))
        assert not data or self._line() == ""
        return data

    def close(self):
        self._file.close()
        self.socket.close()

    def _line(self):
        line = self._file.readline()
        assert line.endswith(b"\r\n"), line
        return line[:-2].decode()

    def _fields(self):
        pairs = [line.split(": ", 1) for line in iter(self._line, "")]
        fields = {name.lower(): value for name, value in pairs}
        assert len(fields) == len(pairs), pairs
        return fields


class Listener:
    """A server that does nothing until the test has it accept."""

    def __init__(self, network, host, tls, cleanup):
        self.host, self.port, self.tls, self._cleanup = host, 443 if tls else 80, None, cleanup
        self.address = network.address(host)
        self._socket = cleanup.enter_context(
            network.inside(socket.create_server, (self.address, self.port), backlog=4096)
        )
        self._socket.settimeout(PATIENCE)
        if tls:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(network.certificate(host))

    def accept(self):
        connection, _ = self._socket.accept()
        connection.settimeout(PATIENCE)
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True)
        return self._cleanup.enter_context(contextlib.closing(End(connection)))

    @property
    def was_dialled(self):
        """Whether a connection waits to be accepted."""
        return bool(select.select([self._socket], [], [], 0)[0])


class Ends:
    """A sandbox that may reach ports 80 and 443 of *.KIND.example.com, for each of KINDS."""

    def __init__(self, gateway):
        endpoints = [
            {"host": f"*.{kind}.example.com", "ports": [80, 443]} | settings
            for kind, settings in KINDS.items()
        ]
        self.gateway, self.network = gateway, gateway.network
        self.sandbox = gateway.create(spec=allowing(*endpoints))
        self.authority = sh(self.sandbox, "cat $NODE_EXTRA_CA_CERTS")
        self.cleanup = contextlib.ExitStack()
        self._numbers = itertools.count()

    def host(self, kind):
        return f"host{next(self._numbers)}.{kind}.example.com"

    def listen(self, kind, tls=False):
        return Listener(self.network, self.host(kind), tls, self.cleanup)

    def open(self, kind, tls=False, alpn=("http/1.1",)):
        """A client that has dialled a new Listener, and that Listener."""
        server = self.listen(kind, tls)
        connection = self.dial(server.host, server.port)
        return self.end(self.secure(connection, server.host, alpn) if tls else connection), server

    def end(self, connection):
        return self.cleanup.enter_context(contextlib.closing(End(connection)))

    def dial(self, host, port):
        near, far = socket.socketpair()
        near.settimeout(PATIENCE)
        threading.Thread(target=self.carry, args=(far, host, port), daemon=True).start()
        return self.cleanup.enter_context(near)

    def secure(self, connection, host, alpn=("http/1.1",), authority=None):
        """Verifies strictly, under the sandbox's authority unless another is given."""
        context = ssl.create_default_context(cadata=authority or self.authority)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        if alpn:
            context.set_alpn_protocols(alpn)
        return context.wrap_socket(connection, server_hostname=host)

    def carry(self, connection, host, port):
        """Joins a socket to one that dials from the sandbox, until the far end has said all."""
        start = exec_request(self.sandbox, "python3", "-Sc", RELAY, host, str(port))

        def inputs():
            yield pb.ExecSandboxInput(start=start)
            with contextlib.suppress(OSError):
                while data := connection.recv(1 << 16):
                    yield pb.ExecSandboxInput(stdin=data)

        call = self.gateway.stub.ExecSandboxInteractive(inputs())
        with connection, contextlib.suppress(OSError):
            with contextlib.suppress(grpc.RpcError, OSError):
                for event in call:
                    connection.sendall(event.stdout.data)
            call.cancel()
            connection.shutdown(socket.SHUT_RDWR)
