"""The port that pods dial: who gets in, and that callers who are nobody do no harm."""

import base64
import contextlib
import resource
import socket
import ssl
import time
from pathlib import Path

import grpc
import pytest
from openshell._proto import openshell_pb2 as pb
from openshell._proto import openshell_pb2_grpc

from harness.calls import refused, sh
from harness.doors import within
from harness.processes import processor_seconds

pytestmark = [pytest.mark.kubernetes, pytest.mark.timeout(300)]


@pytest.fixture
def dial(gateway, driver):
    """Connects from one of the loopback addresses of the node's network."""
    [file] = gateway.state.glob("*/kubernetes/link-port")
    address = ("127.0.0.1", int(file.read_text()))

    def connect(source=1):
        made = within(
            driver.network, socket.create_connection, address, 30, (f"127.0.0.{source}", 0)
        )
        return connections.enter_context(made)

    with contextlib.ExitStack() as connections:
        yield connect


@pytest.fixture(scope="module")
def pod_keys(driver, shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("identity")
    for name, digits in driver.get("secret", f"nacre-{shared.id}")["data"].items():
        (folder / name).write_bytes(base64.b64decode(digits))
    return folder


def greeting(connection, keys):
    """The gateway's first byte, which is a line's end if it keeps the connection."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if keys:
        context.load_cert_chain(keys / "tls.crt", keys / "tls.key")
    with contextlib.suppress(OSError), context.wrap_socket(connection) as secured:
        return secured.recv(1)
    return b""


def test_only_a_pods_key_opens_the_link_port(gateway, dial, pod_keys, shared):
    assert greeting(dial(), pod_keys) == b"\n"
    assert greeting(dial(), gateway.keys) == b""
    assert greeting(dial(), None) == b""
    assert sh(shared, "echo undisturbed") == "undisturbed\n"


def test_a_pods_key_makes_no_call(gateway, pod_keys):
    files = [gateway.keys / "ca.crt", pod_keys / "tls.key", pod_keys / "tls.crt"]
    credentials = grpc.ssl_channel_credentials(*(file.read_bytes() for file in files))

    with grpc.secure_channel(gateway.endpoint, credentials) as channel:
        stub = openshell_pb2_grpc.OpenShellStub(channel)
        with refused(grpc.StatusCode.UNAVAILABLE):
            stub.GetGatewayInfo(pb.GetGatewayInfoRequest(), timeout=30)


def test_silent_callers_are_bounded_and_timed_out(gateway, dial, pod_keys):
    threads = Path(f"/proc/{gateway.process.pid}/task")
    before = len(list(threads.iterdir()))

    silent = [dial(source=2) for _ in range(200)]
    assert greeting(dial(), pod_keys) == b"\n"
    assert len(list(threads.iterdir())) < before + 24

    silent += [dial(source=source) for source in range(3, 15) for _ in range(12)]
    assert len(list(threads.iterdir())) < before + 136
    assert greeting(dial(), pod_keys) == b"\n"
    assert silent[0].recv(1) == b""


def test_it_waits_for_descriptors_without_spinning(gateway, dial, pod_keys):
    pid = gateway.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (16, limits[1]))
    try:
        waiting, used = dial(source=20), processor_seconds(pid)
        time.sleep(1)
        assert processor_seconds(pid) - used < 0.3
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)

    assert greeting(waiting, pod_keys) == b"\n"
