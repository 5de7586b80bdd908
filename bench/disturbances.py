"""Bad neighbours, for the tests and the benchmarks. Each goes on for the length of a `with`."""

import contextlib
import json
import resource
import socket
import ssl
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from bench.measuring import CLI

# For the gateway. With the limits of the sandbox, it keeps a bomb from troubling the machine.
FEW_PROCESSES = {"OPENSHELL_SANDBOX_PIDS_LIMIT": "48"}
LIMITS = ["--cpu=500m", "--memory=128Mi"]
SANDBOX = "rowdy"

# Each says "on" once it is at full force.
PROGRAMS = {
    "a fork bomb": """
import os, random, resource
assert 0 < resource.getrlimit(resource.RLIMIT_NPROC)[1] < 64
is_first = True
while True:
    try:
        if os.fork() == 0:
            is_first = False
            random.seed()
    except BlockingIOError:
        if is_first:
            os.write(2, b"on\\n")
            os.execlp("sleep", "sleep", "inf")
        if random.random() < 0.001:
            os._exit(0)
""",
    "a memory hog": """
import subprocess, sys
def is_killed():
    return subprocess.run([sys.executable, "-c", "n = 256 << 20; b'x' * n"]).returncode == -9
assert is_killed()
print("on", file=sys.stderr)
while is_killed():
    pass
""",
    "a flood of output": """
import os
os.write(1, bytes(1 << 20))
os.write(2, b"on\\n")
os.execlp("cat", "cat", "/dev/zero")
""",
    "a flood of denials": """
import itertools, os, socket, sys, urllib.parse
proxy = urllib.parse.urlsplit(os.environ["HTTP_PROXY"])
request = f"CONNECT 127.0.0.1:{sys.argv[1]} HTTP/1.1\\r\\nHost: 127.0.0.1\\r\\n\\r\\n".encode()
for count in itertools.count():
    with socket.create_connection((proxy.hostname, proxy.port)) as peer:
        peer.sendall(request)
        assert b" 403 " in peer.recv(4096)
    if count == 200:
        print("on", file=sys.stderr)
""",
}

IDLE = "3,000 idle connections"
NAMES = [*PROGRAMS, IDLE]

HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0"


@contextlib.contextmanager
def rowdy_sandbox(env: Mapping[str, str], program: str) -> Iterator[None]:
    def cli(*arguments: str) -> None:
        subprocess.run([CLI, "sandbox", *arguments], env=env, check=True, capture_output=True)

    with contextlib.ExitStack() as stack:
        forbidden = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        cli("create", "--name", SANDBOX, "--detach", *LIMITS)
        stack.callback(cli, "delete", SANDBOX)

        command = ["python3", "-c", program, str(forbidden.getsockname()[1])]
        caller = stack.enter_context(
            subprocess.Popen(
                [CLI, "sandbox", "exec", "--name", SANDBOX, "--", *command],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
            )
        )
        stack.callback(caller.kill)

        assert caller.stderr
        if (line := caller.stderr.readline()) != b"on\n":
            raise RuntimeError(f"it did not begin: {line + caller.stderr.read()!r}")
        yield
        if caller.poll() is not None:
            raise RuntimeError(f"it did not last: {caller.stderr.read()!r}")


@contextlib.contextmanager
def idle_connections(env: Mapping[str, str]) -> Iterator[None]:
    """A hundred are of a client that has shaken hands. The rest have said nothing."""
    registration = Path(env["XDG_CONFIG_HOME"], "openshell/gateways/nacre")
    endpoint = json.loads((registration / "metadata.json").read_text())["gateway_endpoint"]
    address = ("127.0.0.1", int(endpoint.rpartition(":")[2]))

    tls = ssl.create_default_context(cafile=registration / "mtls/ca.crt")
    tls.load_cert_chain(registration / "mtls/tls.crt", registration / "mtls/tls.key")
    tls.set_alpn_protocols(["h2"])
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    with contextlib.ExitStack() as stack:
        for _ in range(100):
            peer = tls.wrap_socket(socket.create_connection(address), server_hostname=address[0])
            stack.enter_context(peer).sendall(HTTP2_GREETING)
        for _ in range(2900):
            stack.enter_context(socket.create_connection(address))
        yield


def disturbance(name: str, env: Mapping[str, str]) -> contextlib.AbstractContextManager[None]:
    """`env` leads the CLI to a gateway that was started with FEW_PROCESSES."""
    return idle_connections(env) if name == IDLE else rowdy_sandbox(env, PROGRAMS[name])
