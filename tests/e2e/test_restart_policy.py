"""Restarting a sandbox when its main process exits."""

import contextlib
import json
import sqlite3

import pytest
from openshell._proto import openshell_pb2 as pb

from harness.approvals import decide, guarded, waiting
from harness.calls import sh
from harness.gateway import WORKSPACE, wait_until
from harness.lifecycle import await_phase, await_ready, status_of

COUNT_RUN = "echo >> runs; run=$(wc -l < runs)"


def create(gateway, policy, script):
    spec = pb.SandboxSpec(
        command=["sh", "-c", f"{COUNT_RUN}; {script}"],
        restart_policy=f"SANDBOX_RESTART_POLICY_{policy}",
    )
    return gateway.client.create(workspace=WORKSPACE, spec=spec).name


def await_count(gateway, name, count, phase):
    def reached():
        status = status_of(gateway, name)
        is_ending = phase == pb.SANDBOX_PHASE_READY and status.HasField("next_restart_time")
        return status.restart_count >= count and status.phase == phase and not is_ending and status

    return wait_until(reached, f"restart {count}", timeout=60)


@pytest.mark.every_driver
def test_always_restarts_after_success_with_its_files_and_none_of_its_processes(gateway):
    name = create(gateway, "ALWAYS", '[ "$run" = 2 ] && exec sleep 1000; sleep 2000 >&- 2>&- &')
    status = await_count(gateway, name, 1, pb.SANDBOX_PHASE_READY)
    sandbox = await_ready(gateway, name)

    assert sandbox.sandbox.status.restart_count == 1
    assert sandbox.sandbox.status.next_restart_at_ms is None
    assert status.HasField("main_process_started_time")
    assert not status.HasField("exit_code")
    sh(sandbox, "until [ $(wc -l < runs) = 2 ]; do sleep 0.01; done", timeout_seconds=60)
    assert "2000" not in sh(sandbox, "cat /proc/[0-9]*/cmdline || true")


def test_on_failure_restarts_until_it_succeeds(gateway):
    name = create(gateway, "ON_FAILURE", '[ "$run" = 3 ]')
    await_phase(gateway, name, pb.SANDBOX_PHASE_COMPLETED)
    status = status_of(gateway, name)

    assert (status.restart_count, status.exit_code) == (2, 0)
    assert not status.HasField("next_restart_time")
    assert gateway.cli("audit", "--sandbox", name).stdout.count("its restart policy") == 2


def test_a_stop_ends_the_restarts_and_a_delete_the_wait(gateway):
    stopped, deleted = (create(gateway, "ALWAYS", "exit 7") for _ in range(2))

    def pause():
        status = status_of(gateway, stopped)
        return status.restart_count >= 2 and status.HasField("next_restart_time") and status

    assert wait_until(pause, "it waits", timeout=60).exit_code == 7
    gateway.cli("sandbox", "stop", stopped)

    # This one's third restart is due after the one that was called off.
    await_count(gateway, deleted, 3, pb.SANDBOX_PHASE_STARTING)
    gateway.cli("sandbox", "delete", deleted)
    status = status_of(gateway, stopped)
    assert (status.phase, status.restart_count) == (pb.SANDBOX_PHASE_STOPPED, 0)
    assert not status.HasField("next_restart_time")


def test_restarts_go_on_after_the_gateway_is_killed(new_gateway):
    gateway = new_gateway().start()
    name = create(gateway, "ON_FAILURE", '[ "$run" -ge 3 ]')
    wait_until(lambda: status_of(gateway, name).restart_count == 2, "it waits", timeout=60)

    gateway.kill()
    gateway.start()
    await_phase(gateway, name, pb.SANDBOX_PHASE_COMPLETED)


@contextlib.contextmanager
def refusing_a_write(gateway):
    """Refuses changes to sandboxes from the start of the block until one has been tried."""
    with contextlib.closing(sqlite3.connect(gateway.state / "gateway.db", timeout=60)) as database:
        database.execute(
            "CREATE TRIGGER refuse BEFORE UPDATE ON objects WHEN NEW.kind = 'sandbox' "
            "BEGIN SELECT RAISE(FAIL, 'no room'); END"
        )
        yield
        wait_until(lambda: "no room" in gateway.log, "a write is refused", timeout=60)
        database.execute("DROP TRIGGER refuse")


def test_a_restart_whose_stop_is_not_stored_is_tried_again(new_gateway):
    gateway = new_gateway().start()
    name = create(gateway, "ON_FAILURE", 'until [ -e go ]; do sleep 0.01; done; [ "$run" = 2 ]')
    await_ready(gateway, name)

    with refusing_a_write(gateway):
        gateway.cli("sandbox", "exec", "-n", name, "--", "touch", "go", check=False)
    await_phase(gateway, name, pb.SANDBOX_PHASE_COMPLETED)


def test_a_restart_whose_start_is_not_stored_is_tried_again(new_gateway):
    gateway = new_gateway().start()
    name = create(gateway, "ALWAYS", "exit 7")

    def started():
        return status_of(gateway, name).main_process_started_time.ToMilliseconds()

    await_count(gateway, name, 2, pb.SANDBOX_PHASE_STARTING)
    with refusing_a_write(gateway):
        last = started()
    wait_until(lambda: started() > last, "it runs again", timeout=60)


def test_the_cli_asks_for_it_and_shows_it(gateway):
    flags = ["sandbox", "create", "--name=served", "--restart-policy=on-failure"]
    script = f'{COUNT_RUN}; until [ -e go ]; do sleep 0.01; done; [ "$run" = 2 ]'
    assert "--detach" in gateway.cli(*flags, "--", "true", check=False).stderr

    gateway.cli(*flags, "--detach", "--", "sh", "-c", script)
    gateway.cli("sandbox", "exec", "-n", "served", "--", "touch", "go", check=False)

    def finished():
        shown = json.loads(gateway.cli("sandbox", "get", "served", "-ojson").stdout)
        return shown.get("exit_code") == 0 and shown

    shown = wait_until(finished, "it has succeeded", timeout=60)
    assert (shown["phase"], shown["restart_policy"]) == ("Ready", "on-failure")
    assert "Restart count: 1" in gateway.cli("sandbox", "get", "served").stdout


def test_what_an_approver_rejects_is_not_asked_again(gateway):
    name = guarded(gateway, "--restart-policy=always", "--", "true")
    decide(gateway, name, "reject")
    wait_until(lambda: status_of(gateway, name).exit_code == 126, "it is refused")

    status = status_of(gateway, name)
    assert (status.phase, status.restart_count) == (pb.SANDBOX_PHASE_READY, 0)
    assert waiting(gateway, name) == []
