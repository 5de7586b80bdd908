"""The external driver when it is down, restarts or fails. test_driver_contract.py has the rest.

Where the example cannot be made to show a thing, a test serves a variant of it.
"""

import contextlib
import json
import os
import signal
import threading

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from examples import external_driver as example
from harness import snapshots
from harness.calls import refused, sh
from harness.gateway import SCOPE, WORKSPACE, Gateway, wait_until
from harness.lifecycle import (
    await_phase,
    await_ready,
    failure,
    folders,
    from_image,
    limited,
    start,
    stop,
)
from harness.monitoring import fetch
from harness.ports import free_ports
from harness.processes import sleepers, start_sleeper, supervisor_of

pytestmark = pytest.mark.external


@contextlib.contextmanager
def down(driver):
    driver.kill()
    try:
        yield
    finally:
        driver.start()


@pytest.fixture
def variant(driver, tmp_path):
    """Starts a gateway on the example with some of its methods replaced."""
    socket = tmp_path / "driver.sock"

    def serve(*flags, **methods):
        altered = type("Variant", (example.Driver,), methods)(driver.folder)
        held.callback(example.serve(altered, socket).stop, 0)
        gateway = Gateway("--drivers=external", f"--compute-driver-socket={socket}", *flags)
        return held.enter_context(contextlib.closing(gateway)).start()

    with contextlib.ExitStack() as held:
        yield serve


def with_status(**fields):
    """A GetSandbox that says this in place of the truth."""

    def get(self, request, context):
        reply = example.Driver.GetSandbox(self, request, context)
        reply["sandbox"]["status"] |= fields
        return reply

    return get


def test_running_sandboxes_answer_while_the_driver_is_down(gateway, driver):
    sandbox = gateway.create()

    with down(driver):
        gateway.restart()

        assert sh(await_ready(gateway, sandbox.sandbox.name), "echo hi") == "hi\n"
        with refused(StatusCode.UNAVAILABLE, str(driver.socket), "does not answer"):
            gateway.create()
        info = gateway.stub.GetGatewayInfo(pb.GetGatewayInfoRequest())
        assert info.status == pb.SERVICE_STATUS_UNHEALTHY

    assert sh(gateway.create(), "echo back") == "back\n"


def test_a_stop_that_found_the_driver_down_is_finished_when_it_returns(gateway, driver, sandbox):
    with down(driver), refused(StatusCode.UNAVAILABLE, "does not answer"):
        stop(gateway, sandbox)

    await_phase(gateway, sandbox.sandbox.name, pb.SANDBOX_PHASE_STOPPED)
    assert start(gateway, sandbox) == pb.SANDBOX_PHASE_READY


def test_a_supervisor_that_dies_shows_with_the_drivers_reason(gateway, sandbox):
    sh(sandbox, "echo kept >file")

    os.kill(supervisor_of(sandbox), signal.SIGKILL)

    assert "reports Exited" in await_phase(gateway, sandbox.sandbox.name, pb.SANDBOX_PHASE_ERROR)
    assert start(gateway, sandbox) == pb.SANDBOX_PHASE_READY
    assert sh(sandbox, "cat file") == "kept\n"


def test_a_start_that_fails_gives_the_drivers_words(gateway, driver, sandbox):
    stop(gateway, sandbox)
    (driver.folder / sandbox.id / "files/tmp").rmdir()

    with refused(StatusCode.ABORTED, "bwrap", "files/tmp"):
        start(gateway, sandbox)


def test_the_drivers_refusal_reaches_the_user(gateway):
    with refused(StatusCode.INVALID_ARGUMENT, "runs no images"):
        gateway.create(spec=from_image("debian"))


def test_only_a_gateways_own_leftovers_are_removed(gateway, driver):
    sandbox = gateway.create()
    request = json.loads((driver.folder / sandbox.id / "request.json").read_text())
    ours, theirs = (driver.folder / f"{digit * 8}-{sandbox.id[9:]}" for digit in "01")
    for folder, namespace in [(ours, request["namespace"]), (theirs, "another")]:
        folder.mkdir()
        (folder / "request.json").write_text(
            json.dumps({"id": folder.name, "namespace": namespace})
        )

    gateway.restart()

    wait_until(lambda: "removed what was left" in gateway.log, "the leftover is removed")
    assert not ours.exists()
    (theirs / "request.json").unlink()
    theirs.rmdir()
    await_ready(gateway, sandbox.sandbox.name)


def test_limits_and_the_image_reach_a_driver_that_enforces_them(variant):
    seen = []
    gateway = variant(
        GetCapabilities=lambda *_: {
            "default_image": "usual",
            "enforces": {"cpu_limit": True, "memory_limit": True},
        },
        ValidateSandboxCreate=lambda _, request, __: seen.append(request.sandbox.spec) or {},
        GetSandbox=with_status(image_environment=["FROM_IMAGE=yes"]),
    )

    sandbox = gateway.create(spec=limited(cpu="1.5", memory="1Gi"))

    [template] = [spec.template for spec in seen]
    assert template.image == "usual"
    assert (template.resources.cpu_limit, template.resources.memory_limit) == ("1500m", str(2**30))
    assert sh(sandbox, "echo $FROM_IMAGE") == "yes\n"


def test_a_driver_for_another_supervisor_is_refused(variant):
    gateway = variant(GetCapabilities=lambda *_: {"driver_name": "foreign"})

    with refused(StatusCode.FAILED_PRECONDITION, "foreign", "nacre-supervisor"):
        gateway.create()


def test_a_socket_that_may_be_another_sandboxs_is_refused(variant, tmp_path):
    gateway = variant(GetSandbox=with_status(sandbox_fd=str(tmp_path / "shared.sock")))

    assert "holds the sandbox's id" in failure(gateway, "")


def test_a_slow_start_shows_its_progress_and_holds_readiness_back(variant):
    pulling = {"type": "Ready", "status": "Unknown", "reason": "Pulling", "message": "3 of 7"}
    asked, pulled = threading.Event(), threading.Event()

    def get(*arguments):
        asked.set()
        return with_status(**{} if pulled.is_set() else {"conditions": [pulling]})(*arguments)

    [port] = free_ports(1)
    gateway = variant(f"--health-port={port}", GetSandbox=get)
    name = gateway.client.create(workspace=WORKSPACE).name
    assert asked.wait(20)
    assert any(event.event.message == "3 of 7" for event in watch_events(gateway, name))

    gateway.stop()
    asked.clear()
    restart = threading.Thread(target=gateway.start)
    restart.start()
    assert asked.wait(20)
    status, body = fetch(port, "/readyz")
    pulled.set()
    restart.join()

    assert (status, json.loads(body)["reason"]) == (503, "starting")
    assert sh(await_ready(gateway, name), "echo hi") == "hi\n"


def watch_events(gateway, name):
    request = pb.WatchSandboxRequest(
        workspace_scope=SCOPE, sandbox=name, follow_events=True, event_tail=100
    )
    return gateway.stub.WatchSandbox(request, timeout=20)


@pytest.mark.parametrize("flag", ["--drivers=external", "--compute-driver-socket=driver.sock"])
def test_the_driver_and_its_socket_come_together(driver, new_gateway, flag):
    assert "--compute-driver-socket" in new_gateway(flag).fail_to_start()


def test_what_a_removed_driver_had_can_be_deleted_and_is_swept_up_later(new_gateway, driver):
    gateway = new_gateway().start()
    kept, deleted = gateway.create("kept"), gateway.create("deleted")
    seconds, _ = start_sleeper(deleted)
    snapshots.take(gateway, deleted, "copy")

    gateway.restart_with(*driver.flags)
    with refused(StatusCode.FAILED_PRECONDITION, '"local"', "--drivers"):
        start(gateway, kept)
    gateway.cli("sandbox", "delete", "deleted")
    gateway.cli("snapshot", "delete", "copy")

    assert gateway.client.list_ids(workspace=WORKSPACE) == [kept.id]
    assert snapshots.listed(gateway) == {}
    assert f"sandbox {deleted.id} is deleted, but its processes and files stay" in gateway.log

    gateway.restart_with("--drivers=local")
    wait_until(lambda: not folders(gateway, deleted.id), "the sandbox is swept up")
    wait_until(lambda: not snapshots.kept(gateway), "the snapshot is swept up")
    assert sleepers(seconds) == []
    assert sh(await_ready(gateway, "kept"), "echo hi") == "hi\n"
