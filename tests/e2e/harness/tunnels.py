"""Reaching into a sandbox: servers on its loopback, ForwardTcp calls, and OpenSSH's programs."""

import contextlib
import queue
import socket
import subprocess

from openshell._proto import openshell_pb2 as pb

from harness import programs
from harness.calls import sh
from harness.gateway import SCOPE, WORKSPACE
from harness.ports import free_port

# It echoes until the end of its input, and then says "bye". To "flood" it sends zeros for good.
SERVER = """
import os, socket, sys, threading
host, port = sys.argv[1], int(sys.argv[2])
family = socket.AF_INET6 if ":" in host else socket.AF_INET
listener = socket.create_server((host, port), family=family)
if os.fork():
    sys.exit()

def serve(peer):
    with peer:
        while data := peer.recv(65536):
            while data == b"flood":
                peer.sendall(bytes(65536))
            peer.sendall(data)
        peer.sendall(b"bye")

while True:
    threading.Thread(target=serve, args=[listener.accept()[0]]).start()
"""


def start_echo(sandbox, host="127.0.0.1"):
    """Returns the server's port, which is free on the host too."""
    port = free_port()
    sh(sandbox, f"python3 - {host} {port}", stdin=SERVER.encode())
    return port


def dial(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)


def listens(port):
    with contextlib.suppress(ConnectionError), dial(port):
        return True
    return False


def exchange(peer, data):
    """Sends a little, ends that direction, and returns all that comes back."""
    with peer:
        peer.sendall(data)
        peer.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: peer.recv(65536), b""))


def new_token(stub, sandbox):
    request = pb.CreateSshSessionRequest(workspace_scope=SCOPE, sandbox=sandbox.sandbox.name)
    return stub.CreateSshSession(request).token


class Tunnel:
    """A ForwardTcp call. With no port, it leads to the SSH server."""

    def __init__(self, stub, sandbox, port=None, host="localhost", token=None):
        self.token = new_token(stub, sandbox) if token is None else token
        target = {"ssh": {}} if port is None else {"tcp": {"host": host, "port": port}}
        init = {"sandbox": sandbox.sandbox.name, "workspace": WORKSPACE} | target

        self._input = queue.SimpleQueue()
        self._input.put(pb.TcpForwardFrame(init=init | {"authorization_token": self.token}))
        self.call = stub.ForwardTcp(iter(self._input.get, None), timeout=100)

    def send(self, data):
        self._input.put(pb.TcpForwardFrame(data=data))

    def receive(self):
        return next(self.call).data

    def finish(self):
        """Ends the input, and returns the rest of the output."""
        self._input.put(None)
        return b"".join(frame.data for frame in self.call)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.call.cancel()
        self._input.put(None)


class OpenSsh:
    """The system's ssh, with the configuration that our CLI prints for a sandbox."""

    def __init__(self, gateway, sandbox):
        name = sandbox.sandbox.name
        self.env = gateway.env
        self.host = f"openshell-{name}.{WORKSPACE}"
        self.config = gateway.folder / f"{name}.ssh"
        self.config.write_text(gateway.cli("sandbox", "ssh-config", name).stdout)

    def command(self, *words, flags=()):
        return ["ssh", "-F", self.config, *flags, self.host, *words]

    def run(self, *words, flags=(), **options):
        return programs.run(self.command(*words, flags=flags), env=self.env, **options)

    def tool(self, program, *arguments, **options):
        """scp or sftp."""
        return programs.run([program, "-F", self.config, *arguments], env=self.env, **options)

    @contextlib.contextmanager
    def start(self, *words, flags=()):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = self.command(*words, flags=flags)
        with subprocess.Popen(command, env=self.env, bufsize=0, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()
