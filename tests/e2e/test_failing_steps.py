"""Each of our allocations, and each write to the database, fails in turn on the main paths.

The short form tries a seeded sample. With `--long -s` all are tried, and counted aloud.
"""

import itertools
import random
import re
import shutil

import grpc
import pytest
from openshell._proto import openshell_pb2 as pb

from bench.files_api import Files, pieces
from harness import schema
from harness.calls import sh
from harness.failing import Plan, Step
from harness.gateway import WORKSPACE, wait_until
from harness.main_paths import PATHS, Create, Delete, Keeper, phases

SAMPLE = 3
COMPLAINTS = {Step.ALLOCATION: "out of memory", Step.WRITE: "the database failed: disk I/O error"}

EVERY = pytest.param(True, id="every", marks=[pytest.mark.long, pytest.mark.timeout(3600)])
pytestmark = pytest.mark.parametrize("is_full", [pytest.param(False, id="sample"), EVERY])

every_step = pytest.mark.parametrize("step", Step, ids=lambda step: step.name.lower())
every_path = pytest.mark.parametrize("kind", PATHS)


@pytest.fixture
def gateway(new_gateway):
    gateway = new_gateway()
    gateway.plan = Plan(gateway)
    yield gateway
    for step in Step:
        gateway.plan.call_off(step)


@pytest.fixture
def sweep(request, is_full):
    """Takes a function that fails the nth step and says whether there was one, and their number."""

    def run(attempt, about):
        if is_full:
            count = sum(map(attempt, range(1, about + 1)))
            count += len(list(itertools.takewhile(attempt, itertools.count(about + 1))))
            print(f"\n{request.node.name}: {count} failed in turn")
        else:
            # Timers and threads move the last few about, so the first makes sure of one.
            later = random.Random(request.node.name).sample(range(2, about + SAMPLE), SAMPLE - 1)
            count = sum(map(attempt, [1, *later]))
        assert count > 0

    return run


def steps_in(gateway, step, action):
    before = gateway.plan.taken(step)
    action()
    return gateway.plan.taken(step) - before


def outcome(action):
    """The call's error, or None."""
    try:
        action()
    except grpc.RpcError as error:
        return error
    return None


def catch_up(gateway, step):
    """So that what follows a reply is counted too. Verifying makes the audit log write."""
    name = "VerifyAudit" if step == Step.WRITE else "Health"
    outcome(lambda: schema.call(gateway.connection, name))


def steps_on(gateway, step, kind):
    path = kind(gateway)
    catch_up(gateway, step)
    count = steps_in(gateway, step, lambda: (path.act(), catch_up(gateway, step)))
    path.clear_up()
    return count


def act_with_failure(gateway, step, nth, path):
    """Returns whether there was an nth step, and the call's error."""
    catch_up(gateway, step)
    gateway.plan.fail(step, nth)
    error = outcome(path.act)
    catch_up(gateway, step)

    has_failed = gateway.plan.call_off(step)
    assert has_failed or not error
    return has_failed, error


def finish(keeper, path):
    """A failure leaves nothing in the way of a second try, and nothing behind."""
    if not path.is_done():
        path.act()
        assert path.is_done()
    path.clear_up()
    keeper.check_alone()


@pytest.mark.slow
@every_path
def test_a_gateway_out_of_memory_ends_and_loses_nothing_acknowledged(gateway, sweep, kind):
    keeper = Keeper(gateway.start())

    def attempt(nth):
        path, logged = kind(gateway), len(gateway.log)
        has_failed, error = act_with_failure(gateway, Step.ALLOCATION, nth, path)
        if has_failed:
            assert gateway.process.wait(timeout=30) == 1
            assert "out of memory" in gateway.log[logged:]

        gateway.kill()
        gateway.start()
        assert path.is_done() or error, f"allocation {nth} lost what was acknowledged"
        finish(keeper, path)
        return has_failed

    sweep(attempt, steps_on(gateway, Step.ALLOCATION, kind))
    assert schema.call(gateway.connection, "VerifyAudit").problems == []


@every_path
def test_a_failed_write_is_named_and_changes_nothing(gateway, sweep, kind):
    keeper = Keeper(gateway.start())

    def attempt_once(nth, then_crashes):
        path = kind(gateway)
        has_failed, error = act_with_failure(gateway, Step.WRITE, nth, path)
        assert not error or COMPLAINTS[Step.WRITE] in error.details()

        # Deleting makes room on a full disk, so it goes ahead, and only the record is left.
        if error and kind is Delete:
            assert phases(gateway)[path.name] == pb.SANDBOX_PHASE_DELETING
            error = None if then_crashes else path.act()
        else:
            assert path.is_done() == (not error), f"after write {nth}"

        if then_crashes:
            gateway.kill()
            gateway.start()
        assert path.is_done() == (not error), f"after write {nth}"
        finish(keeper, path)
        return has_failed

    def attempt(nth):
        return attempt_once(nth, then_crashes=False) | attempt_once(nth, then_crashes=True)

    sweep(attempt, steps_on(gateway, Step.WRITE, kind))
    assert schema.call(gateway.connection, "VerifyAudit").problems == []


def launch_with_failure(gateway, step, nth):
    """Returns whether there was an nth step. The gateway has ended by then."""
    logged = len(gateway.log)
    gateway.plan.fail(step, nth)
    serves = "listening on" in gateway.launch()
    gateway.kill()

    if not serves:
        assert gateway.process.returncode == 1
        assert COMPLAINTS[step] in gateway.log[logged:]
    return gateway.plan.call_off(step)


@pytest.mark.slow
@every_step
def test_a_first_start_that_fails_does_not_spoil_the_next(gateway, sweep, step):
    def attempt(nth):
        gateway.kill()
        for folder in (gateway.state, gateway.config):
            shutil.rmtree(folder)
        has_failed = launch_with_failure(gateway, step, nth)

        path = Create(gateway.start())
        path.act()
        assert path.is_done()
        path.clear_up()
        return has_failed

    sweep(attempt, steps_in(gateway, step, gateway.start))


@pytest.mark.slow
def test_a_later_start_that_runs_out_of_memory_loses_nothing(gateway, sweep):
    keeper = Keeper(gateway.start())

    def attempt(nth):
        gateway.kill()
        has_failed = launch_with_failure(gateway, Step.ALLOCATION, nth)
        gateway.start()
        keeper.check_alone()
        return has_failed

    gateway.kill()
    sweep(attempt, steps_in(gateway, Step.ALLOCATION, gateway.start))


def live_a_little(gateway, path, written):
    """Returns why it could not. `written` gets the files that were acknowledged."""
    try:
        path.act()
        wait_until(lambda: phases(gateway)[path.name] != pb.SANDBOX_PHASE_PROVISIONING, "it is up")
        result = gateway.client.exec(path.name, ["touch", "made"], workspace=WORKSPACE)
        if result.exit_code != 0:
            return f"exit {result.exit_code}: {result.stderr}"

        written.append("made")
        assert Files(gateway.connection, path.name).write(pieces("sent", b"x")) == []
        written.append("sent")
    except grpc.RpcError as error:
        return error.details()
    return None


@pytest.mark.slow
@pytest.mark.parametrize(("program", "about"), [("nacre-launcher", 15), ("nacre-supervisor", 150)])
def test_a_sandbox_out_of_memory_ends_alone_and_keeps_its_files(gateway, sweep, program, about):
    keeper = Keeper(gateway.start())

    def attempt(nth):
        path, written = Create(gateway), []
        gateway.plan.fail_allocation_in(program, nth)
        failure = live_a_little(gateway, path, written)
        gateway.plan.fail_allocation_in(program, 0)
        assert not failure or re.search("memory|link .* broke|not ready", failure)

        if written:
            sandbox = gateway.client.get_session(path.name, workspace=WORKSPACE)
            sandbox.stop()
            gateway.client.wait_stopped(path.name, workspace=WORKSPACE)
            sandbox.start()
            assert path.is_done()
            assert set(sh(sandbox, "ls").split()) >= set(written)
        path.clear_up()
        keeper.check_alone()
        return failure is not None

    sweep(attempt, about)
