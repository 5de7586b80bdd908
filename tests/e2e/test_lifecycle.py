"""Sandboxes come through whatever happens to the gateway, and what they run in."""

import contextlib
import os
import resource
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.calls import refused, sh
from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.lifecycle import await_phase, await_ready, folders, start, stop, traces
from harness.processes import processor_seconds, sleepers, start_sleeper, supervisor_of

pytestmark = pytest.mark.every_driver


def end_supervisor(pid):
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{pid}/root").exists(), "the supervisor has ended")


def test_a_sandbox_that_ended_while_the_gateway_was_down_comes_back_with_its_files(gateway):
    ended, stopped = gateway.create("ended"), gateway.create("stopped")
    sh(ended, "echo kept >/sandbox/file")
    supervisor = supervisor_of(ended)
    stop(gateway, stopped)

    gateway.kill()
    end_supervisor(supervisor)
    gateway.start()

    assert sh(await_ready(gateway, "ended"), "cat /sandbox/file") == "kept\n"
    await_phase(gateway, "stopped", pb.SANDBOX_PHASE_STOPPED)


def test_a_killed_sandbox_says_so_and_starts_again_with_its_files(gateway, sandbox):
    sh(sandbox, "echo kept >/sandbox/file")

    end_supervisor(supervisor_of(sandbox))

    cause = await_phase(gateway, sandbox.sandbox.name, pb.SANDBOX_PHASE_ERROR)
    assert "was killed" in cause or "status 137" in cause
    assert start(gateway, sandbox) == pb.SANDBOX_PHASE_READY
    assert sh(sandbox, "cat /sandbox/file") == "kept\n"


def test_a_stop_and_a_start_at_once_are_both_answered(gateway, sandbox):
    target = {"workspace_scope": SCOPE, "name": sandbox.sandbox.name}

    # The deadline is short of the gateway's patience, after which it answers anyway.
    calls = [
        gateway.stub.StopSandbox.future(pb.StopSandboxRequest(**target), timeout=18),
        gateway.stub.StartSandbox.future(pb.StartSandboxRequest(**target), timeout=18),
    ]

    assert [call.code() for call in calls] == [StatusCode.OK] * 2


def test_a_sandbox_is_kept_after_the_command_that_made_it(gateway):
    gateway.cli("sandbox", "create", "--name=kept", "--keep", "--", "true")

    assert gateway.cli("sandbox", "exec", "-n", "kept", "--", "echo", "hi").stdout == "hi\n"


def test_a_missing_image_is_named_and_the_name_can_be_used_again(gateway):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        image = f"127.0.0.1:{deaf.getsockname()[1]}/missing"
        first, second = (
            gateway.cli("sandbox", "create", "--name=again", "--from", image, check=False)
            for _ in range(2)
        )

    assert first.returncode == second.returncode == 1
    assert image in first.stderr
    if "already exists" in second.stderr:
        assert "sandbox delete again" in second.stderr
        gateway.cli("sandbox", "delete", "again")
    else:
        assert image in second.stderr
        gateway.client.delete("again", workspace=WORKSPACE, allow_missing=True)
    assert sh(gateway.create("again"), "echo hi") == "hi\n"


def test_a_sandbox_removed_behind_the_gateways_back_fails_and_can_be_deleted(
    gateway, driver, sandbox
):
    if driver.name == "local":
        supervisor = supervisor_of(sandbox)
        [folder] = folders(gateway, sandbox.id)
        shutil.rmtree(folder / "files")
        end_supervisor(supervisor)
    else:
        driver.cli("rm", "--force", f"nacre-{sandbox.id}")

    await_phase(gateway, sandbox.sandbox.name, pb.SANDBOX_PHASE_ERROR)
    with refused(StatusCode.NOT_FOUND, "files"):
        start(gateway, sandbox)

    sandbox.delete()
    assert traces(gateway, driver, sandbox.id) == []


def test_it_recovers_from_running_out_of_descriptors_without_spinning(gateway, sandbox):
    pid = gateway.process.pid
    descriptors = Path(f"/proc/{pid}/fd")
    at_rest = len(os.listdir(descriptors))
    few = 2 * at_rest + 40
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)

    with contextlib.ExitStack() as limit:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (few, usual[1]))
        limit.callback(resource.prlimit, pid, resource.RLIMIT_NOFILE, usual)

        with contextlib.ExitStack() as connections:
            for _ in range(few):
                connections.enter_context(socket.create_connection(("127.0.0.1", gateway.port)))
            wait_until(lambda: "too many files are open" in gateway.log, "it has run out")
            assert sh(sandbox, "echo hi") == "hi\n"

            before = processor_seconds(pid)
            time.sleep(0.5)
            assert processor_seconds(pid) - before < 0.1

        wait_until(lambda: len(os.listdir(descriptors)) <= at_rest + 5, "it has closed them")
        assert gateway.cli("sandbox", "exec", "-n", sandbox.sandbox.name, "--", "true").stdout == ""


def test_a_stop_or_delete_that_a_kill_cut_short_is_finished(gateway, driver):
    stopping, deleting = gateway.create("stopping"), gateway.create("deleting")
    sleeps = [start_sleeper(sandbox)[0] for sandbox in (stopping, deleting)]
    watches = [
        gateway.stub.WatchSandbox(
            pb.WatchSandboxRequest(workspace_scope=SCOPE, sandbox=name, follow_status=True)
        )
        for name in ("stopping", "deleting")
    ]
    for watch in watches:
        next(watch)

    calls = [
        gateway.stub.StopSandbox.future(
            pb.StopSandboxRequest(workspace_scope=SCOPE, name="stopping")
        ),
        gateway.stub.DeleteSandbox.future(
            pb.DeleteSandboxRequest(workspace_scope=SCOPE, name="deleting")
        ),
    ]
    for watch in watches:
        next(event for event in watch if event.sandbox.status.phase > pb.SANDBOX_PHASE_READY)
    gateway.kill()
    del calls  # Dropping a future any sooner would cancel its call.
    gateway.start()

    await_phase(gateway, "stopping", pb.SANDBOX_PHASE_STOPPED)
    wait_until(
        lambda: deleting.id not in gateway.client.list_ids(workspace=WORKSPACE), "it is gone"
    )
    assert [sleepers(seconds) for seconds in sleeps] == [[], []]
    assert traces(gateway, driver, deleting.id) == []


def test_what_no_record_wants_is_swept_up_and_another_gateways_is_not(
    new_gateway, gateway, driver, sandbox
):
    seconds, pid = start_sleeper(sandbox)
    other = new_gateway(*driver.flags, env=driver.env).start()
    other.stop()
    backup = {path: path.read_bytes() for path in other.state.glob("gateway.db*")}
    leaked = other.start().create()
    leaked_seconds, _ = start_sleeper(leaked)

    other.stop()
    for path in other.state.glob("gateway.db*"):
        path.unlink()
    for path, contents in backup.items():
        path.write_bytes(contents)
    other.start()

    wait_until(lambda: f"removed what was left of sandbox {leaked.id}" in other.log, "it is swept")
    assert traces(other, driver, leaked.id) == sleepers(leaked_seconds) == []
    assert sleepers(seconds) == [pid]
    assert sh(sandbox, "echo hi") == "hi\n"


@pytest.mark.parametrize("kills", [4, pytest.param(60, marks=pytest.mark.long)])
@pytest.mark.timeout(600)
def test_a_create_is_finished_wherever_a_kill_cuts_it_short(new_gateway, driver, kills):
    gateway = new_gateway(*driver.flags, env=driver.env).start()
    started = time.monotonic()
    gateway.create()
    duration = time.monotonic() - started

    for kill in range(kills):
        request = pb.CreateSandboxRequest(workspace_scope=SCOPE, spec={})
        gateway.client.health()
        call = gateway.stub.CreateSandbox.future(request)
        time.sleep(duration * (kill + 0.5) / kills)
        gateway.kill()
        call.cancel()

        for found in gateway.start().client.list_all(workspace=WORKSPACE):
            sandbox = await_ready(gateway, found.name)
            assert sh(sandbox, "echo hi") == "hi\n"
            sandbox.delete()
            assert traces(gateway, driver, found.id) == []
