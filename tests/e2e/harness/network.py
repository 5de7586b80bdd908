"""A small internet in a network namespace with no way out, for a gateway and its servers.

    def test_it(network, network_gateway):      # mark it every_driver to run it on Docker too
        server = network.serve("api.example.com")
        sandbox = network_gateway.create(spec=allowing("api.example.com"))
        assert sh(sandbox, "curl -sS https://api.example.com/a") == "api.example.com/a"
        assert server.requests[0].path == "/a"

The fixtures last for a file, and so do names. The gateway is used like any other: its port is
relayed into the namespace. It trusts `network.authority`, and asks the namespace's resolver.
"""

import concurrent.futures
import contextlib
import datetime
import http.server
import ipaddress
import os
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
import types

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from google.protobuf import json_format
from openshell._proto import openshell_pb2 as pb

from harness.doors import relay
from harness.gateway import SCOPE, Gateway, wait_until

# Both are on the namespace's loopback device. The first only counts as public.
PUBLIC = ipaddress.ip_network("11.0.0.0/24")
PRIVATE = ipaddress.ip_network("10.0.0.0/24")

SYSTEM_FILES = {
    "hosts": "127.0.0.1 localhost\n",
    "resolv.conf": "nameserver 127.0.0.1\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}


def allowing(*endpoints, binaries=("/**",)):
    """A SandboxSpec with one rule, `test`. An endpoint is a dict, or a host for port 443."""
    rule = {
        "endpoints": [e if isinstance(e, dict) else {"host": e, "port": 443} for e in endpoints],
        "binaries": [{"path": path} for path in binaries],
    }
    policy = {"version": 1, "network_policies": {"test": rule}}
    return json_format.ParseDict({"policy": policy}, pb.SandboxSpec())


def set_policy(gateway, sandbox, spec):
    """Puts the policy of a spec in force."""
    target = {"workspace_scope": SCOPE, "sandbox": sandbox.sandbox.name}
    version = gateway.stub.UpdateConfig(
        pb.UpdateConfigRequest(policy=spec.policy, **target)
    ).version

    def loaded():
        request = pb.GetSandboxPolicyStatusRequest(**target)
        return gateway.stub.GetSandboxPolicyStatus(request).active_version == version

    wait_until(loaded, "the policy is in force")


def status_of(sandbox, url, *options):
    """The HTTP status that curl gets, from the server or in answer to its CONNECT; or 0."""
    shown = "%{http_code} %{http_connect}"
    result = sandbox.exec(["curl", "-so", "/dev/null", "-w", shown, *options, url])
    status, tunnel = map(int, result.stdout.split())
    return status or (tunnel if tunnel != 200 else 0)


def decisions(gateway, sandbox):
    """The lines of the sandbox's log that are about its traffic."""
    request = pb.GetSandboxLogsRequest(
        workspace_scope=SCOPE, sandbox=sandbox.sandbox.name, lines=4096, sources=["sandbox"]
    )
    return [line.message for line in gateway.stub.GetSandboxLogs(request).logs]


def certify(name, key, issuer_key):
    """A certificate in PEM that strict verifiers accept. With no name it is the authority's."""
    authority = x509.Name.from_rfc4514_string("CN=Test network")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    builder = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string("CN=Server") if name else authority)
        .issuer_name(authority)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - day)
        .not_valid_after(now + day)
        .add_extension(x509.BasicConstraints(not name, None), True)
        .add_extension(x509.KeyUsage(True, *[False] * 4, not name, *[False] * 3), True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), False
        )
    )
    if name:
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False)
    return builder.sign(issuer_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


class Handler(http.server.BaseHTTPRequestHandler):
    """Notes each request in `server.requests`, and calls answer(), which a subclass may replace."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        self.reply(self.headers["Host"] + self.path)

    def reply(self, body, status=200, content_type="text/plain"):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _note_and_answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(
            types.SimpleNamespace(
                method=self.command, path=self.path, headers=self.headers, body=self.body
            )
        )
        self.answer()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = _note_and_answer
    do_DELETE = do_OPTIONS = do_CONNECT = _note_and_answer

    def log_message(self, *_):
        pass


class Server(socketserver.ThreadingTCPServer):
    """Has `address`, `port`, `requests`, and the count of `connections`."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024

    def __init__(self, address, handler, tls=None):
        super().__init__(address, handler)
        self.address, self.port = self.server_address
        self.tls, self.requests, self.connections = tls, [], 0

    def process_request(self, request, client):
        self.connections += 1
        super().process_request(request, client)

    def finish_request(self, request, client):
        with contextlib.suppress(OSError):
            stream = self.tls.wrap_socket(request, server_side=True) if self.tls else request
            with stream:
                super().finish_request(stream, client)


class NetworkGateway(Gateway):
    """A Gateway whose process is in the namespace."""

    network = None

    def launch(self):
        return self.network.inside(super().launch)


class Network:
    """`hosts` maps names to addresses, and `lookups` lists what the resolver was asked."""

    def __init__(self, folder):
        self.folder, self.hosts, self.lookups = folder, {}, []
        self._free = {False: PUBLIC.hosts(), True: PRIVATE.hosts()}
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.authority = folder / "authority.pem"
        self.authority.write_bytes(certify(None, self._key, self._key))

        # Namespaces belong to a thread, and pass to the threads and processes that it starts.
        self._cleanup = contextlib.ExitStack()
        self._thread = self._cleanup.enter_context(concurrent.futures.ThreadPoolExecutor(1))
        self.inside(self._enter)
        self._run(self.inside(socketserver.UDPServer, ("127.0.0.1", 53), self._resolve))

    def inside(self, function, *arguments, **options):
        """Calls a function in the namespace: for making a socket, or starting a process."""
        return self._thread.submit(function, *arguments, **options).result()

    def run(self, *command):
        """Runs a command in the namespace, whose mounts are its own too."""
        self.inside(subprocess.run, command, check=True)

    def address(self, name, private=False):
        """The address of a name, which is given one of its own the first time."""
        if name not in self.hosts:
            self.hosts[name] = str(next(self._free[private]))
        return self.hosts[name]

    def certificate(self, name):
        """The path of a PEM file with a key, and a certificate for the name."""
        key = ec.generate_private_key(ec.SECP256R1())
        secret = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        path = self.folder / f"{name}.pem"
        path.write_bytes(certify(name, key, self._key) + secret)
        return path

    def serve(self, name, handler=Handler, *, port=443, tls=True, private=False):
        """Starts a Server with any socketserver handler. The name `localhost` is the gateway's."""
        context = None
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate(name))

        address = "127.0.0.1" if name == "localhost" else self.address(name, private)
        server = self.inside(Server, (address, port), handler, context)
        self.inside(self._run, server)
        return server

    def gateway(self, driver, *flags, env=None):
        """One more started gateway, which is closed with the network."""
        gateway = self.new_gateway(driver, *flags, env=env)
        self._cleanup.callback(gateway.close)
        return gateway.start()

    def new_gateway(self, driver, *flags, env=None):
        """One for the caller to start and to close."""

        def forward(client, *_):
            relay(client, self.inside(socket.create_connection, ("127.0.0.1", door.port)))

        door = self._run(Server(("127.0.0.1", 0), forward))
        env = driver.env | {"SSL_CERT_FILE": str(self.authority)} | (env or {})
        gateway = NetworkGateway(*driver.flags, *flags, env=env, port=door.port)
        gateway.network = self
        return gateway

    def close(self):
        self._cleanup.close()

    def _enter(self):
        os.unshare(os.CLONE_NEWNET | os.CLONE_NEWNS)
        commands = [["mount", "--make-rslave", "/"], ["ip", "link", "set", "lo", "up"]]
        for block in (PUBLIC, PRIVATE):
            commands.append(["ip", "address", "add", f"{block[1]}/{block.prefixlen}", "dev", "lo"])
        for name, text in SYSTEM_FILES.items():
            (self.folder / name).write_text(text)
            commands.append(["mount", "--bind", self.folder / name, f"/etc/{name}"])

        for command in commands:
            subprocess.run(command, check=True)

    def _run(self, server):
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self._cleanup.callback(server.server_close)
        self._cleanup.callback(server.shutdown)
        return server

    def _resolve(self, request, client, _):
        query, server = request
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode().lower())
            at += 1 + length
        name = ".".join(labels)
        self.lookups.append(name)

        record = b""
        if name in self.hosts and query[at + 1 : at + 3] == b"\0\1":
            record = struct.pack(">HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(self.hosts[name])
        flags = 0x8180 if name in self.hosts else 0x8183
        header = query[:2] + struct.pack(">5H", flags, 1, bool(record), 0, 0)
        server.sendto(header + query[12 : at + 5] + record, client)
