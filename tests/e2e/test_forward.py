"""Sessions, ForwardTcp to a sandbox's ports, and the CLI's `forward`."""

import contextlib
import ctypes
import json
import os
import random
import socket
import subprocess
from pathlib import Path

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb
from openshell._proto import openshell_pb2_grpc

from harness.calls import refused, sh
from harness.clients import Client
from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.ports import free_port
from harness.processes import resident_bytes
from harness.tunnels import Tunnel, dial, exchange, listens, new_token, start_echo

MIB = 1 << 20
SERVE_ONCE = """
import socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("listening", flush=True)
peer, _ = listener.accept()
peer.send(b"hi")
peer.recv(1)
"""


@pytest.fixture(scope="module")
def port(shared):
    return start_echo(shared)


@contextlib.contextmanager
def forwarded(gateway, sandbox, port):
    gateway.cli("forward", "start", "--background", str(port), sandbox.sandbox.name)
    try:
        yield
    finally:
        gateway.cli("forward", "stop", str(port))


def forwards(gateway):
    return json.loads(gateway.cli("forward", "list", "-o", "json").stdout)


@pytest.mark.every_driver
def test_bytes_pass_both_ways_and_an_answer_follows_the_end_of_input(stub, shared, port):
    data = random.Random(1).randbytes(8 * MIB)
    with Tunnel(stub, shared, port) as tunnel:
        for start in range(0, len(data), MIB):
            tunnel.send(data[start : start + MIB])
        assert tunnel.finish() == data + b"bye"


def test_localhost_reaches_a_server_that_has_only_ipv6(stub, shared):
    port = start_echo(shared, "::1")
    with Tunnel(stub, shared, port) as tunnel:
        assert tunnel.finish() == b"bye"
    with Tunnel(stub, shared, port, "127.0.0.1") as tunnel, refused(StatusCode.UNAVAILABLE):
        tunnel.finish()


def test_loopback_is_the_sandboxs_and_not_the_hosts(stub, shared):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        port = ours.getsockname()[1]
        with Tunnel(stub, shared, port) as tunnel, refused(StatusCode.UNAVAILABLE, f"port {port}"):
            tunnel.finish()


@pytest.mark.parametrize(
    ("host", "port", "word"),
    [
        ("elsewhere.invalid", 80, "loopback"),
        ("", 80, "loopback"),
        ("localhost", 0, "port"),
        ("localhost", 65537, "port"),
    ],
)
def test_a_bad_target_is_refused(stub, shared, host, port, word):
    with Tunnel(stub, shared, port, host) as tunnel, refused(StatusCode.INVALID_ARGUMENT, word):
        tunnel.finish()


def test_a_token_is_good_for_its_own_sandbox_only(stub, shared, port, sandbox):
    for token in ("", "guess", new_token(stub, sandbox)):
        with Tunnel(stub, shared, port, token=token) as tunnel, refused(StatusCode.UNAUTHENTICATED):
            tunnel.finish()


def test_revoking_a_session_ends_its_streams_and_no_others(stub, shared, port):
    with (
        Tunnel(stub, shared, port) as spared,
        Tunnel(stub, shared, port) as tcp,
        Tunnel(stub, shared, token=tcp.token) as ssh,
    ):
        tcp.send(b"x")
        assert tcp.receive() == b"x"
        assert ssh.receive().startswith(b"SSH-2.0")

        revoke = pb.RevokeSshSessionRequest(token=tcp.token)
        assert stub.RevokeSshSession(revoke).outcome == pb.DELETION_OUTCOME_COMPLETED
        for tunnel in (tcp, ssh):
            with refused(StatusCode.UNAUTHENTICATED, "revoked"):
                list(tunnel.call)
        assert spared.finish() == b"bye"

    with refused(StatusCode.NOT_FOUND):
        stub.RevokeSshSession(revoke)
    revoke.allow_missing = True
    assert stub.RevokeSshSession(revoke).outcome == pb.DELETION_OUTCOME_ALREADY_ABSENT


def test_revoking_a_client_ends_its_streams(gateway, shared, port):
    client = Client(gateway).join()
    with client.channel() as channel:
        stub = openshell_pb2_grpc.OpenShellStub(channel)
        with Tunnel(stub, shared, port) as tcp, Tunnel(stub, shared) as ssh:
            tcp.send(b"x")
            assert tcp.receive() and ssh.receive()

            gateway.cli("client", "revoke", client.name)
            for tunnel in (tcp, ssh):
                with refused(StatusCode.UNAUTHENTICATED, "revoked"):
                    list(tunnel.call)


def test_a_token_is_no_use_to_one_who_has_left_the_workspace(gateway, stub, shared, port):
    client = Client(gateway).join()
    with client.channel() as channel:
        theirs = openshell_pb2_grpc.OpenShellStub(channel)
        with Tunnel(theirs, shared) as ssh:
            assert ssh.receive()
            gateway.cli("workspace", "member", "remove", "--subject", client.name)
            with refused(StatusCode.PERMISSION_DENIED):
                list(ssh.call)

        with Tunnel(theirs, shared, port, token=ssh.token) as tcp, refused(StatusCode.NOT_FOUND):
            tcp.finish()
        with refused(StatusCode.NOT_FOUND):
            new_token(theirs, shared)
        with refused(StatusCode.NOT_FOUND):
            theirs.RevokeSshSession(pb.RevokeSshSessionRequest(token=ssh.token))

    with Tunnel(stub, shared, port, token=ssh.token) as tcp:
        assert tcp.finish() == b"bye"


@pytest.mark.parametrize("verb", ["stop", "delete"])
def test_the_end_of_a_sandbox_ends_its_streams_and_forwards(gateway, stub, sandbox, verb):
    port = start_echo(sandbox)
    with forwarded(gateway, sandbox, port), Tunnel(stub, sandbox, port) as tcp:
        with Tunnel(stub, sandbox) as ssh:
            tcp.send(b"x")
            assert tcp.receive() and ssh.receive()

            gateway.cli("sandbox", verb, sandbox.sandbox.name)
            for tunnel in (tcp, ssh):
                with refused(StatusCode.UNAVAILABLE, "no longer ready"):
                    list(tunnel.call)
        wait_until(lambda: not forwards(gateway) and not listens(port), "the forward has ended")


def test_old_sessions_make_room_unless_they_are_in_use(stub, shared, port):
    with Tunnel(stub, shared, port) as busy:
        busy.send(b"x")
        assert busy.receive() == b"x"
        oldest, *_ = [new_token(stub, shared) for _ in range(1025)]

        with Tunnel(stub, shared, port, token=oldest) as late, refused(StatusCode.UNAUTHENTICATED):
            late.finish()
        assert busy.finish() == b"bye"


@pytest.mark.parametrize("release", ["0.0.72", "0.0.111"])
def test_the_older_sdks_forward_by_id(gateway, shared, port, release):
    code = """
        import json, sys, openshell
        from openshell._proto import openshell_pb2 as pb

        stub = openshell.SandboxClient.from_active_cluster()._stub
        session = stub.CreateSshSession(pb.CreateSshSessionRequest(sandbox_id=sys.argv[1]))
        init = {"sandbox_id": session.sandbox_id, "authorization_token": session.token,
                "tcp": {"host": "127.0.0.1", "port": int(sys.argv[2])}}
        frames = [pb.TcpForwardFrame(init=init), pb.TcpForwardFrame(data=b"hi ")]
        answer = b"".join(frame.data for frame in stub.ForwardTcp(iter(frames)))

        revoke = pb.RevokeSshSessionRequest(token=session.token)
        revoked = [stub.RevokeSshSession(revoke).revoked for _ in range(2)]
        print(json.dumps([answer.decode(), revoked, session.expires_at_ms > 0]))
    """
    assert gateway.python(release, code, shared.id, str(port)) == ["hi bye", [True, False], True]


@pytest.mark.every_driver
def test_a_background_forward_is_started_listed_and_stopped(gateway, shared, port):
    name = shared.sandbox.name
    with forwarded(gateway, shared, port):
        peers = [dial(port) for _ in range(20)]
        for number, peer in enumerate(peers):
            assert exchange(peer, b"%d " % number) == b"%d bye" % number

        [listed] = forwards(gateway)
        assert (listed["sandbox"], listed["port"], listed["workspace"]) == (name, port, WORKSPACE)
        assert name in gateway.cli("forward", "list").stdout
        assert "in use" in gateway.cli("forward", "start", str(port), name, check=False).stderr
        assert "No active" in gateway.cli("forward", "stop", str(port), "another").stderr

    assert not listens(port)
    assert "No active forwards" in gateway.cli("forward", "list").stdout


def test_a_forward_to_nothing_fails_at_once(gateway):
    result = gateway.cli("forward", "start", "-d", str(free_port()), "absent", check=False)
    assert (result.returncode, forwards(gateway)) == (1, [])
    assert "not found" in result.stderr


def test_service_takes_a_free_port_and_a_killed_one_is_not_listed(gateway, shared, port):
    command = [gateway.bin / "openshell", "forward", "service", shared.sandbox.name]
    command += ["--target-port", str(port), "--local", "0"]
    with subprocess.Popen(command, env=gateway.env, stderr=subprocess.PIPE, text=True) as process:
        try:
            announcement = process.stderr.readline()
            [listed] = forwards(gateway)
            assert f"127.0.0.1:{listed['port']} to port {port}" in announcement
            assert exchange(dial(listed["port"]), b"") == b"bye"
        finally:
            process.kill()
    assert forwards(gateway) == []


def test_create_forwards_before_the_command_and_checks_the_port_first(gateway):
    port = free_port()
    create = ["sandbox", "create", "--forward", str(port), "--name"]
    assert gateway.cli(*create, "web", "--", "echo", "ran").stdout.endswith("ran\n")
    try:
        with pytest.raises(ConnectionResetError):
            dial(port).recv(1)

        assert "in use" in gateway.cli(*create, "second", check=False).stderr
        assert "second" not in gateway.cli("sandbox", "list").stdout
    finally:
        gateway.cli("sandbox", "delete", "web")
    wait_until(lambda: not forwards(gateway), "the forward has ended")


def test_a_forward_of_no_keep_lasts_as_long_as_the_command(gateway):
    port = free_port()
    command = [gateway.bin / "openshell", "sandbox", "create", "--forward", str(port), "--no-keep"]
    command += ["--", "python3", "-c", SERVE_ONCE, str(port)]

    with subprocess.Popen(
        command, env=gateway.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        try:
            assert b"listening\n" in process.stdout
            with dial(port) as peer:
                assert peer.recv(2) == b"hi"
            assert process.wait(timeout=60) == 0
        finally:
            process.terminate()
    wait_until(lambda: not forwards(gateway), "the forward has ended")


def test_a_reader_that_stalls_holds_back_its_own_connection_only(gateway, shared, port):
    with forwarded(gateway, shared, port), dial(port) as stalled:
        pids = [gateway.process.pid, forwards(gateway)[0]["pid"]]
        before = sum(map(resident_bytes, pids))
        stalled.sendall(b"flood")
        stalled.recv(1)

        sh(shared, "sleep 0.5")
        assert exchange(dial(port), b"") == b"bye"
        if "sanitize" not in str(gateway.bin):
            assert sum(map(resident_bytes, pids)) - before < 48 * MIB


def tcp_sockets(pid):
    """Copies of a process's connected TCP sockets."""
    pidfd_getfd = 438
    with open(os.pidfd_open(pid)) as process:
        for path in Path(f"/proc/{pid}/fd").iterdir():
            fd = ctypes.CDLL(None).syscall(pidfd_getfd, process.fileno(), int(path.name), 0)
            if fd >= 0 and not os.readlink(f"/proc/self/fd/{fd}").startswith("socket:"):
                os.close(fd)
            elif fd >= 0:
                with socket.socket(fileno=fd) as copy, contextlib.suppress(OSError):
                    if copy.proto == socket.IPPROTO_TCP and copy.getpeername():
                        yield copy


@pytest.mark.skipif(os.geteuid() != 0, reason="copying another process's sockets needs root")
def test_no_hop_of_a_forward_waits_to_fill_a_packet(gateway, shared, port):
    with forwarded(gateway, shared, port), dial(port) as peer:
        for byte in range(200):
            peer.sendall(bytes([byte]))
            assert peer.recv(1) == bytes([byte])

        # Each has the connection between the two, and one at the forwarded port.
        for pid in (gateway.process.pid, forwards(gateway)[0]["pid"]):
            ports = set()
            for hop in tcp_sockets(pid):
                assert hop.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
                ports |= {hop.getsockname()[1], hop.getpeername()[1]}
            assert {port, gateway.port} <= ports


def test_a_session_needs_a_ready_sandbox(gateway, stub, sandbox):
    gateway.cli("sandbox", "stop", sandbox.sandbox.name)
    request = pb.CreateSshSessionRequest(workspace_scope=SCOPE, sandbox=sandbox.sandbox.name)
    with refused(StatusCode.FAILED_PRECONDITION, "Stopped"):
        stub.CreateSshSession(request)
