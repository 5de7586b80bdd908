"""The connections that a command depends on: the caller's, and the link to its supervisor."""

import contextlib
import os
import queue
import signal
import socket

import grpc
import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb
from openshell._proto import openshell_pb2_grpc

from harness.calls import Output, exec_request, refused, sh
from harness.gateway import WORKSPACE, wait_until
from harness.processes import sleepers, start_sleeper, supervisor_of, unique_seconds


def cut_link(gateway, sandbox):
    """A supervisor takes a new connection for a new gateway, and hangs up on the old one."""
    [link] = gateway.state.glob(f"**/{sandbox.id}/link.sock")
    folder = os.open(link.parent, os.O_PATH)

    # The whole path may be too long for a socket's address.
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"/proc/self/fd/{folder}/{link.name}")
        assert connection.recv(1)
    os.close(folder)


def test_a_cut_link_ends_the_call_and_its_command_and_is_joined_again(gateway, stub, sandbox):
    bystander, _ = start_sleeper(sandbox)
    seconds = unique_seconds()
    output = Output(stub.ExecSandbox(exec_request(sandbox, "sleep", seconds), timeout=20))
    wait_until(lambda: sleepers(seconds), "the command runs")

    cut_link(gateway, sandbox)

    with refused(StatusCode.UNAVAILABLE):
        output.finish()
    assert output.exit_code is None
    wait_until(lambda: not sleepers(seconds), "the command is gone")

    gateway.client.wait_ready(sandbox.sandbox.name, workspace=WORKSPACE)
    assert sh(sandbox, "echo back") == "back\n"
    assert sleepers(bystander)


FILL_EVERY_BUFFER = """
import os, select
os.set_blocking(1, False)
while select.select([], [1], [], 1)[1]:
    os.write(1, bytes(65536))
open("pid", "w").write(str(os.getpid()))
"""


def test_output_that_is_lost_with_the_link_is_not_passed_off_as_whole(gateway, sandbox):
    stub = openshell_pb2_grpc.OpenShellStub(gateway.channel([("grpc.http2.bdp_probe", 0)]))
    output = Output(stub.ExecSandbox(exec_request(sandbox, "python3", "-c", FILL_EVERY_BUFFER)))
    pid = wait_until(lambda: sandbox.exec(["cat", "pid"]).stdout, "the pipe stays full")
    wait_until(lambda: sandbox.exec(["test", "-e", f"/proc/{pid}"]).exit_code, "it has exited")

    cut_link(gateway, sandbox)

    with refused(StatusCode.UNAVAILABLE):
        output.finish()


def test_commands_that_pile_up_are_refused_and_spare_those_that_run(gateway, stub, sandbox):
    supervisor = supervisor_of(sandbox)
    request = exec_request(sandbox, "sh", "-c", "echo a; until [ -e go ]; do sleep 0.1; done")
    running = Output(stub.ExecSandbox(request)).expect(b"a")
    large = exec_request(sandbox, "true", *["x" * 100_000] * 9)
    ended = queue.SimpleQueue()

    os.kill(supervisor, signal.SIGSTOP)
    calls = [stub.ExecSandbox(large) for _ in range(40)]
    for call in calls:
        call.add_done_callback(ended.put)
    with refused(StatusCode.RESOURCE_EXHAUSTED, "try again"):
        next(ended.get(timeout=30))
    for call in calls:
        call.cancel()
    stub.Health(pb.HealthRequest())
    os.kill(supervisor, signal.SIGCONT)

    def retry():
        with contextlib.suppress(grpc.RpcError):
            return sandbox.exec(["touch", "go"])

    wait_until(retry, "there is room again")
    assert running.finish().exit_code == 0


@pytest.mark.long
@pytest.mark.timeout(600)
def test_stdin_that_no_command_reads_takes_only_so_much_memory(stub, sandbox):
    request = exec_request(sandbox, "sh", "-c", "echo a; sleep 300", stdin=bytes(63 << 20))
    held = [Output(stub.ExecSandbox(request)).expect(b"a") for _ in range(16)]

    with refused(StatusCode.RESOURCE_EXHAUSTED, "1024 MiB"):
        next(stub.ExecSandbox(request))
    assert sh(sandbox, "echo small") == "small\n"

    held.pop().call.cancel()
    Output(stub.ExecSandbox(request)).expect(b"a")


@pytest.mark.parametrize(
    "seconds", [6, pytest.param(600, marks=[pytest.mark.long, pytest.mark.timeout(700)])]
)
def test_a_silent_command_outlasts_a_client_that_pings(gateway, sandbox, seconds):
    pings = {
        "grpc.keepalive_time_ms": 1000,
        "grpc.http2.max_pings_without_data": 0,
        "grpc.http2.min_time_between_pings_ms": 1000,
    }
    stub = openshell_pb2_grpc.OpenShellStub(gateway.channel(pings.items()))

    output = Output(stub.ExecSandbox(exec_request(sandbox, "sleep", str(seconds))))

    assert output.finish().exit_code == 0
