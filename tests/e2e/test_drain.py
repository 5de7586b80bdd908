"""What SIGTERM lets finish, and what ends the wait."""

import json
import signal
import subprocess
import time

import grpc
import pytest
from openshell._proto import openshell_pb2 as pb

from harness.calls import exec_request, refused
from harness.gateway import SCOPE, wait_until
from harness.monitoring import fetch
from harness.ports import free_ports

# Beyond the limit on a test, so that a gateway that waited it out would fail.
FOR_EVER = "--drain-seconds=1000"


def start_command(gateway, script):
    """The events of a command that has printed its first line."""
    request = exec_request(gateway.create(), "sh", "-c", f"echo started; {script}")
    events = gateway.stub.ExecSandbox(request)
    assert next(events).stdout.data == b"started\n"
    return events


def begin_drain(gateway):
    gateway.process.terminate()
    wait_until(lambda: "draining" in gateway.log, "the gateway drains")


def test_a_running_command_finishes_while_new_calls_are_refused(new_gateway):
    [port] = free_ports(1)
    gateway = new_gateway(FOR_EVER, f"--health-port={port}").start()
    name = gateway.create().sandbox.name
    command = [gateway.bin / "openshell", "sandbox", "exec", "-n", name, "--", "sh", "-c"]
    command += ["echo started; read size; head -c $size /dev/zero; exit 7"]

    with subprocess.Popen(
        command, env=gateway.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as cli:
        assert cli.stdout.readline() == b"started\n"
        begin_drain(gateway)

        status, body = fetch(port, "/readyz")
        assert (status, json.loads(body)["reason"]) == (503, "draining")
        assert fetch(port, "/healthz")[0] == 200
        with refused(grpc.StatusCode.UNAVAILABLE):
            gateway.stub.Health(pb.HealthRequest())

        assert len(cli.communicate(b"8000000\n")[0]) == 8000000
        assert cli.returncode == 7
    assert gateway.process.wait() == 0


def test_output_that_is_on_its_way_outlasts_the_drain(new_gateway):
    gateway = new_gateway(FOR_EVER).start()
    name = gateway.create().sandbox.name
    command = [gateway.bin / "openshell", "sandbox", "exec", "-n", name, "--", "sh", "-c"]
    command += ["echo started; read go; sleep 1; head -c 1000000 /dev/zero"]

    with subprocess.Popen(
        command, env=gateway.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as cli:
        assert cli.stdout.readline() == b"started\n"
        begin_drain(gateway)
        cli.stdin.write(b"go\n")
        time.sleep(0.2)

        # As over a slow network: the gateway has finished before much has arrived.
        cli.send_signal(signal.SIGSTOP)
        try:
            cli.stdin.write(b"this reaches a closed connection")
            time.sleep(2)
        finally:
            cli.send_signal(signal.SIGCONT)

        assert len(cli.communicate()[0]) == 1000000
        assert cli.returncode == 0
    assert gateway.process.wait() == 0


def test_the_sdk_gets_the_end_of_a_command_across_a_drain(new_gateway):
    gateway = new_gateway(FOR_EVER).start()
    events = start_command(gateway, "sleep 0.5; exit 3")

    gateway.process.terminate()

    assert list(events)[-1].exit.exit_code == 3
    assert gateway.process.wait() == 0


@pytest.mark.parametrize("ending", ["limit", "second signal", "interrupt"])
def test_a_command_that_goes_on_is_cut_off(new_gateway, ending):
    gateway = new_gateway("--drain-seconds=1" if ending == "limit" else FOR_EVER).start()
    events = start_command(gateway, "sleep 1000")

    if ending == "interrupt":
        gateway.process.send_signal(signal.SIGINT)
    else:
        begin_drain(gateway)
    if ending == "second signal":
        gateway.process.terminate()

    with refused(grpc.StatusCode.UNAVAILABLE):
        list(events)
    assert gateway.process.wait() == 0
    assert "cutting off commands and file transfers: 1" in gateway.log


def test_a_watch_does_not_hold_the_gateway_up(new_gateway):
    gateway = new_gateway(FOR_EVER).start()
    name = gateway.create().sandbox.name
    watch = gateway.stub.WatchSandbox(
        pb.WatchSandboxRequest(workspace_scope=SCOPE, sandbox=name, follow_status=True)
    )
    next(watch)

    gateway.stop()

    assert "draining" not in gateway.log
