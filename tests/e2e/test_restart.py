"""Sandboxes do not depend on the gateway's process."""

import contextlib
import signal
import time
import uuid

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.calls import Output, exec_request, refused, sh
from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.processes import sleepers, start_sleeper, unique_seconds

pytestmark = pytest.mark.every_driver


@pytest.fixture
def gateway(new_gateway, driver):
    return new_gateway(*driver.flags, env=driver.env).start()


def find_again(gateway, name):
    gateway.client.wait_ready(name, workspace=WORKSPACE, timeout_seconds=60)
    return gateway.client.get_session(name, workspace=WORKSPACE)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_sandbox_is_adopted_with_its_files_and_processes(gateway, end):
    before = gateway.create("kept", labels={"a": "b"}, spec=pb.SandboxSpec(environment={"V": "v"}))
    sh(before, "echo one >/sandbox/file; echo two >/tmp/file")
    seconds, pid = start_sleeper(before)

    getattr(gateway, end)()
    assert sleepers(seconds) == [pid]
    after = find_again(gateway.start(), "kept")

    assert (after.id, after.sandbox.labels) == (before.id, {"a": "b"})
    assert sh(after, "cat /sandbox/file /tmp/file; echo $V") == "one\ntwo\nv\n"
    assert sleepers(seconds) == [pid]

    after.delete()
    wait_until(lambda: not sleepers(seconds), "its processes are gone")


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_command_with_a_caller_ends_with_the_gateway(gateway, end):
    seconds = unique_seconds()
    output = Output(gateway.stub.ExecSandbox(exec_request(gateway.create(), "sleep", seconds)))
    wait_until(lambda: sleepers(seconds), "the command runs")

    gateway.process.send_signal(signal.SIGINT if end == "stop" else signal.SIGKILL)

    with refused(StatusCode.UNAVAILABLE):
        output.finish()
    wait_until(lambda: not sleepers(seconds), "the command is gone")
    gateway.process.wait()


def test_clients_keep_their_certificates(gateway):
    before = {path.name: path.read_bytes() for path in gateway.keys.iterdir()}

    gateway.restart()

    assert {path.name: path.read_bytes() for path in gateway.keys.iterdir()} == before


def test_what_was_acknowledged_survives_a_kill(gateway):
    request = pb.CreateSandboxRequest(workspace_scope=SCOPE, spec={}, request_id=str(uuid.uuid4()))
    gateway.create("deleted").delete()
    created = gateway.stub.CreateSandbox(request).sandbox.metadata

    gateway.kill()
    gateway.start()

    assert sh(find_again(gateway, created.name), "echo hi") == "hi\n"
    assert gateway.stub.CreateSandbox(request).sandbox.metadata.id == created.id
    assert gateway.client.list_ids(workspace=WORKSPACE) == [created.id]


def test_a_kill_in_the_middle_of_creates_leaves_no_half_made_sandbox(gateway):
    request = pb.CreateSandboxRequest(workspace_scope=SCOPE, spec={})

    for delay in (0.002, 0.01, 0.03):
        gateway.client.health()
        calls = [gateway.stub.CreateSandbox.future(request) for _ in range(2)]
        time.sleep(delay)
        gateway.kill()
        for call in calls:
            with contextlib.suppress(Exception):
                call.result()
        gateway.start()

    for sandbox in gateway.client.list_all(workspace=WORKSPACE):
        assert sh(find_again(gateway, sandbox.name), "echo hi") == "hi\n"

    gateway.delete_sandboxes()
    assert list(gateway.state.rglob("????????-????-????-????-????????????")) == []
