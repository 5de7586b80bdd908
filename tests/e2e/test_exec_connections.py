"""The connections that a command depends on: the caller's, and the link to its supervisor."""

import os
import socket

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2_grpc

from harness.calls import Output, exec_request, refused, sh
from harness.gateway import WORKSPACE, wait_until
from harness.processes import sleepers, start_sleeper, unique_seconds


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
