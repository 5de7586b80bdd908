"""OpenSSH's client against the SSH server, with the configuration that our CLI prints."""

import contextlib
import json
import os
import random
import shlex
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb
from openshell._proto import openshell_pb2_grpc

from harness import programs
from harness.calls import refused, sh
from harness.gateway import wait_until
from harness.ports import free_port
from harness.processes import helpers, sleepers, status, unique_seconds
from harness.terminal import Terminal
from harness.tunnels import OpenSsh, Tunnel, dial, exchange, listens, start_echo

MIB = 1 << 20


def servers(gateway):
    """The ids of the gateway's nacre-ssh processes."""
    tasks = Path(f"/proc/{gateway.process.pid}/task")
    program = os.path.realpath(gateway.bin / "nacre-ssh")
    children = [pid for file in tasks.glob("*/children") for pid in file.read_text().split()]
    return [
        int(pid) for pid in children if Path(f"/proc/{pid}/cmdline").read_text()[:-1] == program
    ]


@pytest.fixture
def server(gateway):
    """Gives the one nacre-ssh that the test has caused."""
    wait_until(lambda: not servers(gateway), "earlier servers have ended")
    return lambda: wait_until(lambda: servers(gateway), "a server runs")[0]


@pytest.mark.every_driver
def test_a_command_has_its_streams_and_status_as_the_sandboxs_user(ssh, shared):
    result = ssh.run("cat; id -u; pwd; echo oops >/dev/stderr; exit 42", input="in\n", check=False)
    expected = "in\n" + sh(shared, "id -u; pwd")
    assert (result.stdout, result.stderr, result.returncode) == (expected, "oops\n", 42)


def test_a_signal_and_a_missing_program_give_a_shells_status(ssh):
    assert ssh.run("kill -9 $$", check=False).returncode == 137
    assert ssh.run("no-such-program", check=False).returncode == 127


def test_a_command_that_is_not_text_is_refused_with_a_reason(ssh):
    result = ssh.run(b"echo \xff", check=False)
    assert result.returncode == 255
    assert "UTF-8" in result.stderr


def test_variables_arrive_unless_they_are_reserved(ssh):
    flags = ["-o", "SetEnv=GREETING=$(id) OPENSHELL_SANDBOX=0"]
    assert ssh.run('echo "$GREETING" $OPENSHELL_SANDBOX', flags=flags).stdout == "$(id) 1\n"


def test_a_command_gets_the_placeholders_of_providers(gateway, sandbox):
    gateway.cli("provider", "create", "--name", "p", "--type", "openai", "--credential", "KEY=s3")
    gateway.cli("sandbox", "provider", "attach", sandbox.sandbox.name, "p")
    assert OpenSsh(gateway, sandbox).run("echo $KEY").stdout == "openshell:resolve:env:KEY\n"


@pytest.mark.parametrize("flags", [[], ["-o", "RekeyLimit=1M"], ["-C"]], ids=str)
def test_much_data_passes_both_ways_at_once(ssh, flags):
    data = random.Random(2).randbytes(8 * MIB)
    result = ssh.run("tee /dev/stderr", input=data, text=False, flags=flags)
    assert [result.stdout == data, result.stderr == data] == [True, True]


def test_slow_readers_on_both_sides_lose_nothing_and_cost_no_memory(gateway, ssh, server):
    size = 64 * MIB
    slowly = "for _ in $(seq 100); do head -c 65536; sleep 0.005; done"
    script = f"head -c {size} /dev/zero >&2 & ({slowly}; cat) | wc -c; wait"

    with ssh.start(script) as process:
        for _ in range(size // MIB):
            process.stdin.write(bytes(MIB))
        if "sanitize" not in str(gateway.bin):
            assert int(status(server())["VmHWM"][0]) * 1024 < 24 * MIB
        count, zeros = process.communicate()
        assert (int(count), len(zeros), process.returncode) == (size, size, 0)


@pytest.mark.every_driver
def test_a_shell_has_a_terminal_its_size_and_ctrl_c(ssh):
    with Terminal(ssh.command(), ssh.env, size=(30, 100)) as terminal:
        terminal.type("echo $TERM:$(stty size)\n")
        terminal.expect("xterm:30 100")

        terminal.type("sh -c 'echo $((6 * 7))+; exec sleep 300'\n")
        terminal.expect("42+")
        terminal.type("\x03")
        terminal.expect("^C")

        terminal.resize((40, 120))
        terminal.type("until [ \"$(stty size)\" = '40 120' ]; do sleep 0.01; done; exit 7\n")
        assert terminal.wait() == 7


# OpenSSH's client has no way to send a signal, and libssh's has.
SIGNAL_CLIENT = """
import ctypes, sys
lib, pointer = ctypes.CDLL("libssh.so.4"), ctypes.c_void_p
lib.ssh_new.restype = lib.ssh_channel_new.restype = pointer
session, output = pointer(lib.ssh_new()), ctypes.create_string_buffer(99)

SSH_OPTIONS_HOST, SSH_OPTIONS_FD = 0, 3
lib.ssh_options_set(session, SSH_OPTIONS_HOST, b"sandbox.invalid")
lib.ssh_options_set(session, SSH_OPTIONS_FD, ctypes.byref(ctypes.c_int(0)))
assert lib.ssh_connect(session) == lib.ssh_userauth_none(session, None) == 0

channel = pointer(lib.ssh_channel_new(session))
assert lib.ssh_channel_open_session(channel) == 0
assert lib.ssh_channel_request_exec(channel, sys.argv[1].encode()) == 0
assert lib.ssh_channel_read(channel, output, 1, 0) == 1
for name in (b"UNKNOWN", b"USR1"):
    lib.ssh_channel_request_send_signal(channel, name)
print(lib.ssh_channel_get_exit_status(channel))
"""


def test_a_signal_reaches_the_command_and_its_children(gateway, shared):
    script = "trap 'exit 33' USR1; sh -c 'echo; exec sleep 300'"
    proxy = [gateway.bin / "openshell", "ssh-proxy", "--name", shared.sandbox.name]
    near, far = socket.socketpair()

    with far, subprocess.Popen(proxy, env=gateway.env, stdin=far, stdout=far), near:
        client = [sys.executable, "-c", SIGNAL_CLIENT, script]
        assert programs.run(client, env=gateway.env, stdin=near).stdout == "33\n"


def test_a_background_process_neither_delays_the_exit_nor_dies(ssh):
    seconds = unique_seconds()
    assert ssh.run(f"sleep {seconds} & echo hi").stdout == "hi\n"
    wait_until(lambda: sleepers(seconds), "it runs on")


def test_a_lost_client_takes_its_command_and_server_along(gateway, ssh):
    seconds = unique_seconds()
    with ssh.start(f"sleep {seconds}"):
        wait_until(lambda: sleepers(seconds), "it runs")
    wait_until(lambda: not sleepers(seconds) and not servers(gateway), "both have ended")


def test_deleting_the_sandbox_fails_the_client(gateway, sandbox):
    with OpenSsh(gateway, sandbox).start("echo up; sleep 300") as process:
        assert process.stdout.readline() == b"up\n"
        sandbox.delete()
        assert process.wait(timeout=30) == 255
        assert b"no longer ready" in process.stderr.read()


@pytest.mark.skipif(os.geteuid() != 0, reason="the server hides from its own user")
def test_the_server_is_confined_and_holds_nothing_of_the_gateways(ssh, server):
    with ssh.start("echo up; cat") as process:
        assert process.stdout.readline() == b"up\n"
        pid = server()
        state = status(pid)
        held = [os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir() if int(fd.name) > 2]

        assert (state["Seccomp"], state["NoNewPrivs"]) == (["2"], ["1"])
        assert int(state["CapPrm"][0], 16) == 0
        assert Path(f"/proc/{pid}/environ").read_bytes() == b""
        assert sorted(name.split(":")[0] for name in held) == ["pipe"] * 3 + ["socket"] * 2


def test_what_is_not_ssh_ends_only_its_own_connection(stub, ssh, shared):
    with Tunnel(stub, shared) as tunnel:
        assert tunnel.receive().startswith(b"SSH-2.0")
        tunnel.send(b"SSH-2.0-test\r\n" + b"\xff" * 64)
        list(tunnel.call)
    assert ssh.run("echo fine").stdout == "fine\n"


def test_connections_are_limited_and_leave_nothing_behind(gateway, stub, sandbox):
    def descriptors():
        return len(list(Path(f"/proc/{gateway.process.pid}/fd").iterdir()))

    # The stub connects at its first call.
    stub.Health(pb.HealthRequest())
    before = descriptors()

    with contextlib.ExitStack() as stack:
        for tunnel in [stack.enter_context(Tunnel(stub, sandbox)) for _ in range(64)]:
            assert tunnel.receive()
        with Tunnel(stub, sandbox) as tunnel, refused(StatusCode.RESOURCE_EXHAUSTED, "64 SSH"):
            tunnel.receive()

    wait_until(lambda: descriptors() <= before and not servers(gateway), "all is freed")
    assert OpenSsh(gateway, sandbox).run("echo room").stdout == "room\n"


@pytest.mark.long
@pytest.mark.timeout(600)
def test_connections_over_all_sandboxes_are_limited(new_gateway):
    gateway = new_gateway().start()
    *full, last = [gateway.create() for _ in range(17)]

    with contextlib.ExitStack() as stack:
        for sandbox in full:
            stub = openshell_pb2_grpc.OpenShellStub(gateway.channel())
            for tunnel in [stack.enter_context(Tunnel(stub, sandbox)) for _ in range(64)]:
                assert tunnel.receive()
        with Tunnel(stub, last) as tunnel, refused(StatusCode.RESOURCE_EXHAUSTED, "1024 SSH"):
            tunnel.receive()

    wait_until(lambda: not helpers(gateway, "nacre-ssh"), "all have ended")
    assert OpenSsh(gateway, last).run("echo room").stdout == "room\n"


@pytest.mark.long
def test_only_a_client_that_never_logs_in_is_timed_out(stub, shared, ssh):
    with ssh.start("cat") as idle:
        idle.stdin.write(b"before\n")
        assert idle.stdout.readline() == b"before\n"

        with Tunnel(stub, shared) as silent:
            assert b"".join(frame.data for frame in silent.call).startswith(b"SSH-2.0")

        idle.stdin.write(b"after\n")
        assert idle.stdout.readline() == b"after\n"


def test_it_works_for_a_gateway_without_root(new_gateway):
    gateway = new_gateway(ordinary_user=True).start()
    ssh = OpenSsh(gateway, gateway.create())

    ssh.tool("scp", __file__, f"{ssh.host}:copy")
    assert ssh.run("cat copy > /dev/stdout").stdout == Path(__file__).read_text()


def through_socks(proxy, host, port):
    peer = dial(proxy)
    peer.sendall(b"\5\1\0")
    assert peer.recv(2) == b"\5\0"
    peer.sendall(b"\5\1\0\3" + bytes([len(host)]) + host + struct.pack(">H", port))
    peer.recv(10)
    return peer


@pytest.mark.every_driver
def test_an_editor_runs_a_script_and_reaches_its_server(ssh, shared):
    port, local, proxy = start_echo(shared), free_port(), free_port()
    flags = ["-T", "-L", f"127.0.0.1:{local}:localhost:{port}", "-D", f"127.0.0.1:{proxy}"]

    with ssh.start(flags=flags) as process:
        process.stdin.write(b"[ -t 0 ] || echo no terminal\n")
        assert process.stdout.readline() == b"no terminal\n"

        peers = [dial(local), *(through_socks(proxy, b"127.0.0.1", port) for _ in range(10))]
        for number, peer in enumerate(peers):
            assert exchange(peer, b"%d " % number) == b"%d bye" % number

        for host, closed in ((b"localhost", free_port()), (b"elsewhere.invalid", port)):
            with through_socks(proxy, host, closed) as peer:
                assert peer.recv(1) == b""

        assert process.communicate(b"echo still here\n")[0] == b"still here\n"


# It takes one connection, and runs its second argument.
SERVE_ONCE = """
import socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
print("listening", flush=True)
peer, _ = listener.accept()
exec(sys.argv[2])
"""


@contextlib.contextmanager
def tunnel_to(ssh, script):
    """Gives the ssh that runs such a server, and a socket that leads to that through -L."""
    port = free_port()
    server = shlex.join(["python3", "-c", SERVE_ONCE, str(port), script])
    with ssh.start(server, flags=["-L", f"127.0.0.1:{port}:localhost:{port}"]) as process:
        assert process.stdout.readline() == b"listening\n"
        with dial(port) as peer:
            yield process, peer


def test_a_writer_learns_that_its_server_has_gone(ssh):
    with tunnel_to(ssh, "peer.close(); input()") as (_, peer):
        assert peer.recv(1) == b""
        with pytest.raises(ConnectionError):
            for _ in range(64):
                peer.sendall(bytes(MIB))


def test_a_server_learns_that_its_client_has_gone_with_input_on_its_way(ssh):
    # It answers only afterwards: ssh does not open its window again for output that it drops.
    script = "input()\nwhile peer.recv(4096): peer.sendall(bytes(65536))"
    with tunnel_to(ssh, script) as (process, peer):
        peer.settimeout(0.5)
        with contextlib.suppress(TimeoutError):
            peer.sendall(bytes(64 * MIB))
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        peer.close()

        assert b"ConnectionResetError" in process.communicate(b"\n", timeout=30)[1]


def test_many_commands_share_one_connection(ssh, tmp_path):
    control = ["-S", tmp_path / "control"]
    with ssh.start(flags=["-M", "-N", *control]):
        wait_until((tmp_path / "control").exists, "the master is up")
        with ssh.start("yes", flags=control) as stalled:
            stalled.stdout.read(1)
            for number in range(10):
                assert ssh.run(f"echo {number}", flags=control).stdout == f"{number}\n"


def test_the_sandbox_gets_no_way_out_through_the_client(ssh):
    port = free_port()
    flags = ["-R", f"{port}:127.0.0.1:{port}", "-o", "ExitOnForwardFailure=yes"]
    assert "forwarding failed" in ssh.run("true", flags=flags, check=False).stderr
    assert not listens(port)


def test_the_configuration_keeps_odd_names_and_paths_as_text(gateway, tmp_path):
    name = "a'b\"$(id)%h*"
    program = tmp_path / "it's 100% odd" / "openshell"
    program.parent.mkdir()
    shutil.copy(gateway.bin / "openshell", program)
    sandbox = gateway.create(name)

    block = programs.run([program, "sandbox", "ssh-config", name], env=gateway.env).stdout
    (tmp_path / "config").write_text(block)
    command = ["ssh", "-F", tmp_path / "config", block.split()[1], "echo in"]
    assert programs.run(command, env=gateway.env).stdout == "in\n"
    sandbox.delete()


def test_an_editor_is_started_with_a_host_that_ssh_knows(gateway, shared, tmp_path):
    """The editors are not packaged, so a script records how one is called."""
    called, own = tmp_path / "called", tmp_path / "dotfiles"
    (tmp_path / "code").write_text(f'#!/bin/sh\necho "$@" >> {called}\n')
    (tmp_path / "code").chmod(0o755)
    own.write_bytes(b"Host mine\r\n  Port 2222\r\n")
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh/config").symlink_to(own)
    env = gateway.env | {"HOME": str(tmp_path), "PATH": f"{tmp_path}:{gateway.env['PATH']}"}

    name = shared.sandbox.name
    gateway.cli("sandbox", "connect", name, "--editor", "vscode", env=env)
    created = gateway.cli("sandbox", "create", "--editor", "vscode", "-o", "json", env=env)
    hosts = [f"openshell-{each}.default" for each in (name, json.loads(created.stdout)["name"])]

    wait_until(lambda: called.exists() and called.read_text().count("\n") == 2, "it has run")
    assert set(called.read_text().splitlines()) == {
        f"--remote ssh-remote+{host} /sandbox" for host in hosts
    }
    assert own.read_bytes().count(b"Include") == 1
    assert own.read_bytes().endswith(b"\nHost mine\r\n  Port 2222\r\n")
    for host in hosts:
        assert programs.run(["ssh", "-F", own, host, "echo in"], env=env).stdout == "in\n"

    missing = gateway.cli("sandbox", "connect", name, "--editor", "cursor", env=env, check=False)
    assert "cursor is not installed" in missing.stderr


@pytest.mark.parametrize("before", [b"# ", b"Host other\n  ", b"\0\n# "])
def test_an_include_that_does_not_apply_is_added_and_nothing_is_lost(
    gateway, shared, tmp_path, before
):
    config = tmp_path / ".ssh/config"
    env = gateway.env | {"HOME": str(tmp_path), "PATH": str(tmp_path)}
    (tmp_path / "code").symlink_to(shutil.which("true"))
    connect = ["sandbox", "connect", shared.sandbox.name, "--editor", "vscode"]

    gateway.cli(*connect, env=env)
    include = config.read_bytes()
    config.write_bytes(before + include)
    gateway.cli(*connect, env=env)
    assert config.read_bytes() == include + before + include
