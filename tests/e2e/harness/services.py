"""A web server in a sandbox, and callers of its URL."""

import contextlib
import http.client
import json
import socket
import ssl
import urllib.parse

import websockets.sync.client
from openshell._proto import openshell_pb2 as pb

from harness.calls import sh
from harness.gateway import SCOPE
from harness.ports import free_port

# A sandbox has only the standard library, so its WebSocket is by hand: short text frames, echoed.
SERVER = r"""
import base64, hashlib, http.server, json, os, sys

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        getattr(self, "serve_" + self.path.strip("/"), self.describe)()

    do_HEAD = do_POST = do_GET

    def read_body(self):
        if self.headers["Transfer-Encoding"] is None:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = bytearray()
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.headers["Trailers"] = b"".join(iter(self.rfile.readline, b"\r\n")).decode()
        return body

    def reply(self, body):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body))
        if self.command != "HEAD":
            self.wfile.write(body)

    def describe(self):
        body = self.read_body().decode()
        seen = {"port": PORT, "path": self.path, "headers": dict(self.headers), "body": body}
        self.reply(json.dumps(seen).encode())

    def serve_echo(self):
        self.reply(self.read_body())

    def serve_events(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nfirst\n")
        self.rfile.read()

    def serve_flood(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            self.wfile.write(bytes(65536))

    def serve_deaf(self):
        self.connection.recv(1, 2)
        os.read(os.pipe()[0], 1)

    def serve_raw(self):
        self.wfile.write(self.read_body())
        self.close_connection = True

    def serve_socket(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
        self.wfile.write(
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: " + accept + b"\r\n\r\n\x81\x05hello"
        )
        while start := self.rfile.read(6):
            data = self.rfile.read(start[1] & 127)
            data = bytes(byte ^ start[2 + i % 4] for i, byte in enumerate(data))
            self.wfile.write(bytes([start[0], len(data)]) + data)
            if start[0] == 0x88:
                break
        self.close_connection = True

class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 1024

    def server_bind(self):
        self.socket.bind(self.server_address)

    def handle_error(self, *_):
        pass

PORT = int(sys.argv[1])
server = Server(("127.0.0.1", PORT), Handler)
if not os.fork():
    server.serve_forever()
"""


def start_web(sandbox, port=None):
    port = port or free_port()
    sh(sandbox, f"python3 - {port}", stdin=SERVER.encode())
    return port


def expose(stub, sandbox, port, name="", **fields):
    request = pb.ExposeServiceRequest(
        workspace_scope=SCOPE, sandbox=sandbox.sandbox.name, name=name, target_port=port, **fields
    )
    return stub.ExposeService(request)


def tls_as(gateway, keys):
    """Trusts the gateway's CA, and shows the certificate in that folder unless it is None."""
    context = ssl.create_default_context(cafile=gateway.keys / "ca.crt")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    if keys:
        context.load_cert_chain(keys / "tls.crt", keys / "tls.key")
    return context


class Site:
    """A service's URL. Whatever its host name, it is dialled on loopback and never looked up."""

    def __init__(self, url, tls=None):
        self.url, self.parts, self.tls = url, urllib.parse.urlsplit(url), tls

    def dial(self):
        return socket.create_connection(("127.0.0.1", self.parts.port), timeout=60)

    def connect(self):
        connection = http.client.HTTPConnection(self.parts.netloc)
        connection.auto_open, connection.sock = False, self.dial()
        if self.tls:
            name = self.parts.hostname
            connection.sock = self.tls.wrap_socket(connection.sock, server_hostname=name)
        return contextlib.closing(connection)

    def fetch(self, path="/", body=None, **options):
        with self.connect() as connection:
            return ask(connection, path, body, **options)

    def seen(self, path="/", body=None, **options):
        """The request as the server got it."""
        status, text = self.fetch(path, body, **options)
        assert status == 200, text
        return json.loads(text)

    def raw(self, request):
        """All that comes back for those bytes, in which HOST stands for the service's."""
        with self.dial() as peer:
            peer.sendall(request.replace(b"HOST", self.parts.netloc.encode()))
            return b"".join(iter(lambda: peer.recv(65536), b""))

    @contextlib.contextmanager
    def websocket(self, **options):
        """One that has been greeted. It sends no pings, whose timeout would pass for a cut."""
        url = self.url.replace("http", "ws", 1) + "socket"
        options |= {"ssl": self.tls, "open_timeout": 60, "ping_interval": None}
        with websockets.sync.client.connect(url, sock=self.dial(), **options) as peer:
            assert peer.recv(60) == "hello"
            yield peer


def ask(connection, path="/", body=None, **options):
    """The status and the body."""
    connection.request("GET" if body is None else "POST", path, body, **options)
    response = connection.getresponse()
    return response.status, response.read()
