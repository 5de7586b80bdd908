"""SuspendSandbox and ResumeSandbox freeze and thaw every process, and none of them can tell."""

import os
import signal
import time

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.calls import Interactive, exec_request, python, refused, sh
from harness.gateway import WORKSPACE, wait_until
from harness.lifecycle import await_phase, phase, start, stop
from harness.ports import free_port
from harness.processes import is_stopped, sleepers, start_sleeper, supervisor_of, unique_seconds
from harness.terminal import Terminal
from harness.tunnels import Tunnel, dial, exchange, start_echo

# Each of its processes notes the longest time for which it has not run. The last forks and exits
# without pause, so that no listing of processes is true for long.
CLOCKS = """
    import os, threading, time

    def keep_time(name, step):
        last, longest = time.monotonic(), 0
        open(f"/tmp/{name}.began", "w").close()
        while not os.path.exists("/tmp/end"):
            step()
            now = time.monotonic()
            last, longest = now, max(longest, now - last)
        with open(f"/tmp/{name}.new", "w") as file:
            print(max(longest, time.monotonic() - last), file=file)
        os.rename(f"/tmp/{name}.new", f"/tmp/{name}.gap")

    def nap():
        time.sleep(0.01)

    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            threading.Thread(target=keep_time, args=["thread", nap]).start()
            keep_time("child", nap)
        elif os.fork() == 0:
            keep_time("hopper", lambda: os.fork() and os._exit(0))
        else:
            keep_time("parent", nap)
"""


def suspend(gateway, sandbox):
    return gateway.client.suspend(sandbox.sandbox.name, workspace=WORKSPACE).phase


def resume(gateway, sandbox, **options):
    return gateway.client.resume(sandbox.sandbox.name, workspace=WORKSPACE, **options).phase


def await_four(sandbox, pattern):
    sh(sandbox, f"until set -- {pattern}; [ $# = 4 ]; do sleep 0.02; done", timeout_seconds=60)


@pytest.mark.every_driver
def test_every_process_stands_still_even_across_a_kill_of_the_gateway(gateway):
    sandbox = gateway.create()
    name = sandbox.sandbox.name
    python(sandbox, CLOCKS)
    await_four(sandbox, "/tmp/*.began")

    assert suspend(gateway, sandbox) == pb.SANDBOX_PHASE_SUSPENDED
    began = time.monotonic()
    gateway.kill()
    gateway.start()
    await_phase(gateway, name, pb.SANDBOX_PHASE_SUSPENDED)
    time.sleep(0.3)
    frozen_for = time.monotonic() - began
    assert resume(gateway, sandbox) == pb.SANDBOX_PHASE_READY

    sandbox = gateway.client.get_session(name, workspace=WORKSPACE)
    sh(sandbox, "touch /tmp/end")
    await_four(sandbox, "/tmp/*.gap")
    assert min(map(float, sh(sandbox, "cat /tmp/*.gap").split())) >= frozen_for


@pytest.mark.every_driver
def test_a_suspended_sandbox_can_be_stopped_started_and_deleted(gateway, sandbox):
    sh(sandbox, "echo kept >/sandbox/file; sleep 300 &")
    suspend(gateway, sandbox)

    assert stop(gateway, sandbox) == pb.SANDBOX_PHASE_STOPPED
    for change in (suspend, resume):
        with refused(StatusCode.FAILED_PRECONDITION, "Stopped"):
            change(gateway, sandbox)
    start(gateway, sandbox)
    await_phase(gateway, sandbox.sandbox.name, pb.SANDBOX_PHASE_READY)
    assert sh(sandbox, "cat /sandbox/file") == "kept\n"

    suspend(gateway, sandbox)
    sandbox.delete()
    with refused(StatusCode.NOT_FOUND, sandbox.sandbox.name):
        resume(gateway, sandbox)


def test_a_suspended_sandbox_refuses_commands_and_asking_twice_is_harmless(gateway, sandbox):
    _, pid = start_sleeper(sandbox)

    assert sandbox.suspend().phase == sandbox.suspend().phase == pb.SANDBOX_PHASE_SUSPENDED
    with refused(StatusCode.FAILED_PRECONDITION, "Suspended"):
        sandbox.exec(["true"])
    assert is_stopped(pid)

    assert sandbox.resume().phase == sandbox.resume().phase == pb.SANDBOX_PHASE_READY
    sh(sandbox, "true")
    assert not is_stopped(pid)


def test_a_process_that_its_user_had_stopped_stays_stopped(gateway, sandbox):
    (_, stopped), (_, running) = start_sleeper(sandbox), start_sleeper(sandbox)
    os.kill(stopped, signal.SIGSTOP)
    wait_until(lambda: is_stopped(stopped), "it has stopped")

    suspend(gateway, sandbox)
    resume(gateway, sandbox)
    sh(sandbox, "true")
    assert (is_stopped(stopped), is_stopped(running)) == (True, False)

    os.kill(stopped, signal.SIGCONT)
    assert not is_stopped(stopped)


def test_a_parent_that_waits_in_vfork_does_not_hold_it_up(gateway, sandbox):
    code = """if True:
        import os
        opening = (os.POSIX_SPAWN_OPEN, 0, "/tmp/fifo", os.O_RDONLY, 0)
        os.waitpid(os.posix_spawn("/bin/cat", ["cat"], {}, file_actions=[opening]), 0)
    """
    sh(sandbox, "mkfifo /tmp/fifo")
    with Interactive(gateway.stub, exec_request(sandbox, "python3", "-c", code)) as command:
        wait_until(
            lambda: sh(sandbox, "cat /proc/[0-9]*/comm; :").count("python3") == 2, "it waits"
        )
        assert suspend(gateway, sandbox) == pb.SANDBOX_PHASE_SUSPENDED
        resume(gateway, sandbox)

        sh(sandbox, "echo through >/tmp/fifo")
        assert command.finish().stdout == b"through\n"


def test_shells_on_a_terminal_keep_their_job_in_the_foreground(gateway, sandbox):
    seconds = unique_seconds()
    connect = [gateway.bin / "openshell", "sandbox", "connect", sandbox.sandbox.name]
    with Terminal(connect, gateway.env) as terminal:
        terminal.expect("$ ")
        terminal.type("bash -i\r")
        terminal.expect("$ ")
        terminal.type(f"sleep {seconds} | sed s/^/got-/ /dev/tty\r")
        wait_until(lambda: sleepers(seconds), "the job runs")

        for _ in range(25):
            suspend(gateway, sandbox)
            resume(gateway, sandbox)

        terminal.type("line\r")
        terminal.expect("got-line")
        assert b"Stopped" not in terminal.shown


def test_time_spent_suspended_does_not_count_towards_a_timeout(gateway, sandbox):
    request = exec_request(sandbox, "sh", "-c", "echo began; cat", execution_timeout={"seconds": 2})
    with Interactive(gateway.stub, request) as command:
        command.expect(b"began")
        suspend(gateway, sandbox)
        command.send(stdin=b"alive\n")
        time.sleep(2.2)
        resume(gateway, sandbox)

        assert command.expect(b"alive").finish().exit_code == 124


def test_open_connections_and_forwards_outlast_a_suspension(gateway, sandbox):
    port, local = start_echo(sandbox), free_port()
    name = sandbox.sandbox.name
    gateway.cli("forward", "service", name, f"--target-port={port}", f"--local={local}", "-d")

    with Tunnel(gateway.stub, sandbox, port) as tunnel:
        tunnel.send(b"before")
        assert tunnel.receive() == b"before"
        suspend(gateway, sandbox)
        tunnel.send(b"during")
        resume(gateway, sandbox)

        assert tunnel.receive() == b"during"
        assert exchange(dial(local), b"hello") == b"hellobye"


def test_lost_processes_are_not_passed_off_as_resumed(gateway):
    sandbox = gateway.create()
    supervisor = supervisor_of(sandbox)
    suspend(gateway, sandbox)

    gateway.kill()
    os.kill(supervisor, signal.SIGKILL)
    gateway.start()

    await_phase(gateway, sandbox.sandbox.name, pb.SANDBOX_PHASE_ERROR)
    with refused(StatusCode.FAILED_PRECONDITION, "cannot be resumed", "started afresh"):
        resume(gateway, sandbox)
    assert resume(gateway, sandbox, restart_if_restore_fails=True) == pb.SANDBOX_PHASE_READY


def test_the_cli_suspends_and_resumes(gateway, sandbox):
    name = sandbox.sandbox.name

    assert f"Suspended sandbox {name}" in gateway.cli("sandbox", "suspend", name).stdout
    assert "Suspended" in gateway.cli("sandbox", "get", name).stdout
    assert f"Resumed sandbox {name}" in gateway.cli("sandbox", "resume", name).stdout
    assert phase(gateway, sandbox) == pb.SANDBOX_PHASE_READY


def test_an_older_client_sees_it_stopped_and_resumes_it_by_starting_it(gateway, sandbox):
    name = sandbox.sandbox.name
    _, pid = start_sleeper(sandbox)
    suspend(gateway, sandbox)

    assert "Stopped" in gateway.cli("sandbox", "get", name, release="0.0.111").stdout
    gateway.cli("sandbox", "start", name, release="0.0.111")
    sh(sandbox, "true")
    assert not is_stopped(pid)
