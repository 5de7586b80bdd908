"""A sandbox with idle sleep is frozen while nothing uses it, and its callers cannot tell."""

import threading
import time

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.audit import records
from harness.calls import Interactive, exec_request, refused, sh
from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.lifecycle import await_ready, start, status_of, stop
from harness.network import Handler, allowing
from harness.processes import is_stopped, start_sleeper, start_sleeper_awake
from harness.tunnels import OpenSsh, Tunnel, start_echo

IDLE = 0.15


def create(gateway, idle=f"{IDLE * 1000:.0f}ms", name=None, spec=None):
    request = pb.CreateSandboxRequest(
        workspace_scope=SCOPE,
        name=name,
        spec=spec or pb.SandboxSpec(),
        annotations={"nacre/idle-sleep": idle},
    )
    return await_ready(gateway, gateway.stub.CreateSandbox(request).sandbox.metadata.name)


def is_asleep(gateway, sandbox):
    status = status_of(gateway, sandbox.sandbox.name)
    assert status.phase == pb.SANDBOX_PHASE_READY
    return any(condition.type == "Asleep" for condition in status.conditions)


def await_sleep(gateway, sandbox):
    wait_until(lambda: is_asleep(gateway, sandbox), "it sleeps")


def assert_stays_awake(gateway, sandbox, pid):
    time.sleep(3 * IDLE)
    assert not is_asleep(gateway, sandbox)
    assert not is_stopped(pid)


@pytest.mark.every_driver
def test_each_kind_of_use_wakes_it(gateway, tmp_path):
    sandbox = create(gateway)
    name, port = sandbox.sandbox.name, start_echo(sandbox)
    ssh = OpenSsh(gateway, sandbox)

    await_sleep(gateway, sandbox)
    sh(sandbox, "echo kept >/sandbox/file")

    await_sleep(gateway, sandbox)
    gateway.cli("sandbox", "download", name, "/sandbox/file", tmp_path / "file")
    assert (tmp_path / "file").read_text() == "kept\n"

    await_sleep(gateway, sandbox)
    assert ssh.run("cat /sandbox/file").stdout == "kept\n"

    await_sleep(gateway, sandbox)
    with Tunnel(gateway.stub, sandbox, port) as tunnel:
        tunnel.send(b"hello")
        assert tunnel.finish() == b"hellobye"
    await_sleep(gateway, sandbox)


def test_an_open_call_keeps_it_awake_however_quiet(gateway):
    sandbox = create(gateway)
    port, (_, pid) = start_echo(sandbox), start_sleeper_awake(gateway, sandbox)

    with Interactive(gateway.stub, exec_request(sandbox, "sh", "-c", "echo began; cat")) as command:
        command.expect(b"began")
        sh(sandbox, "true")
        assert_stays_awake(gateway, sandbox, pid)
    await_sleep(gateway, sandbox)
    assert is_stopped(pid)

    with Tunnel(gateway.stub, sandbox, port) as tunnel:
        tunnel.send(b"hello")
        assert tunnel.receive() == b"hello"
        assert_stays_awake(gateway, sandbox, pid)
    await_sleep(gateway, sandbox)


def sleep_history(gateway, sandbox):
    actions = [record["action"] for record in records(gateway, "--sandbox", sandbox.id)]
    return [action for action in actions if action in ("SleepSandbox", "WakeSandbox")]


def test_it_sleeps_while_a_connection_is_silent_and_the_answer_wakes_it(network, network_gateway):
    gateway, asked, answer = network_gateway, threading.Event(), threading.Event()

    class Slow(Handler):
        def answer(self):
            asked.set()
            answer.wait(60)
            self.reply(b"late")

    network.serve("slow.example.com", Slow)
    sandbox = create(gateway, spec=allowing("slow.example.com"))
    _, pid = start_sleeper_awake(gateway, sandbox)
    script = "curl -s https://slow.example.com >/tmp/reply & echo began; cat"
    with Interactive(gateway.stub, exec_request(sandbox, "sh", "-c", script)) as command:
        assert asked.wait(30)
        command.end_input()
        command.finish()

    await_sleep(gateway, sandbox)
    assert is_stopped(pid)
    before = sleep_history(gateway, sandbox)

    answer.set()
    wait_until(lambda: sleep_history(gateway, sandbox) != before, "it has woken")
    await_sleep(gateway, sandbox)
    assert sh(sandbox, "until [ -s /tmp/reply ]; do sleep 0.02; done; cat /tmp/reply") == "late"


def test_traffic_keeps_it_awake(network, network_gateway):
    gateway, asked, enough = network_gateway, threading.Event(), threading.Event()

    class Trickle(Handler):
        def answer(self):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
            asked.set()
            while not enough.wait(0.02):
                self.wfile.write(b".")

    network.serve("trickle.example.com", Trickle)
    sandbox = create(gateway, "2s", spec=allowing("trickle.example.com"))
    sh(sandbox, "curl -s https://trickle.example.com >/dev/null 2>&1 &")
    try:
        assert asked.wait(30)
        before = sleep_history(gateway, sandbox)
        time.sleep(3)
        assert sleep_history(gateway, sandbox) == before
        assert not is_asleep(gateway, sandbox)
    finally:
        enough.set()
    await_sleep(gateway, sandbox)


def test_it_sleeps_on_through_a_kill_of_the_gateway_and_wakes_afterwards(gateway):
    sandbox = create(gateway)
    _, pid = start_sleeper_awake(gateway, sandbox)
    await_sleep(gateway, sandbox)
    before = sleep_history(gateway, sandbox)

    gateway.kill()
    assert is_stopped(pid)
    gateway.start()
    sandbox = await_ready(gateway, sandbox.sandbox.name)
    await_sleep(gateway, sandbox)
    assert is_stopped(pid)

    with Interactive(gateway.stub, exec_request(sandbox, "sh", "-c", "echo began; cat")) as command:
        command.expect(b"began")
        assert not is_stopped(pid)
        assert sleep_history(gateway, sandbox) == [*before, "WakeSandbox"]
    await_sleep(gateway, sandbox)


def test_calls_that_cross_its_falling_asleep_all_succeed(gateway):
    sandbox = create(gateway, "1ms")
    sh(sandbox, "bash -c 'bash -c \"sleep 300; :\"; :' &")

    for turn in range(100):
        time.sleep(turn % 10 / 1000)
        assert sh(sandbox, f"echo {turn}; cat", stdin=b"in") == f"{turn}\nin"
    assert "T" not in sh(sandbox, "cut -d' ' -f3 /proc/[0-9]*/stat")


def test_a_sleeping_sandbox_can_be_suspended_stopped_and_started(gateway):
    sandbox = create(gateway)
    await_sleep(gateway, sandbox)

    assert sandbox.suspend().phase == pb.SANDBOX_PHASE_SUSPENDED
    with refused(StatusCode.FAILED_PRECONDITION, "Suspended"):
        sandbox.exec(["true"])
    assert sandbox.resume().phase == pb.SANDBOX_PHASE_READY
    await_sleep(gateway, sandbox)

    assert stop(gateway, sandbox) == pb.SANDBOX_PHASE_STOPPED
    assert start(gateway, sandbox) == pb.SANDBOX_PHASE_READY
    await_sleep(gateway, sandbox)


def test_the_audit_log_has_its_sleeping_and_waking(gateway):
    sandbox = create(gateway)
    await_sleep(gateway, sandbox)
    sh(sandbox, "true")

    actions = [record["action"] for record in records(gateway, "--sandbox", sandbox.id)]
    assert actions.index("SleepSandbox") < actions.index("WakeSandbox")


def test_the_gateways_default_holds_unless_it_is_declined(new_gateway):
    gateway = new_gateway("--idle-sleep", "100ms").start()
    gateway.cli("sandbox", "create", "--name", "awake", "--idle-sleep", "none", "--detach")
    awake = await_ready(gateway, "awake")
    _, pid = start_sleeper(awake)

    await_sleep(gateway, gateway.create("plain"))
    assert "Asleep" in gateway.cli("sandbox", "get", "plain").stdout
    assert_stays_awake(gateway, awake, pid)


@pytest.mark.parametrize("duration", ["soon", "0", "-5m", "5 minutes", "9999d"])
def test_a_bad_duration_is_refused_and_changes_nothing(gateway, duration):
    with refused(StatusCode.INVALID_ARGUMENT, "nacre/idle-sleep", duration):
        create(gateway, duration, "refused")

    result = gateway.cli(
        "sandbox", "create", "--name=refused", f"--idle-sleep={duration}", check=False
    )
    assert result.returncode == 2
    assert f'--idle-sleep: "{duration}"' in result.stderr
    with refused(StatusCode.NOT_FOUND):
        gateway.client.get("refused", workspace=WORKSPACE)


def test_a_gateway_with_a_bad_default_does_not_start(new_gateway):
    log = new_gateway("--idle-sleep", "soon").fail_to_start()
    assert "idle-sleep" in log
    assert "soon" in log
