"""The disk of the state folder fills up, and later has room again."""

import os

import grpc
import pytest

from bench.files_api import Files, pieces
from harness import programs
from harness.audit import verdict
from harness.calls import refused
from harness.gateway import wait_until
from harness.main_paths import (
    KEEPER,
    PATHS,
    Create,
    CreateProvider,
    Delete,
    Keeper,
    SetPolicy,
    session,
)

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk takes root")

PAGE = os.sysconf("SC_PAGE_SIZE")


@pytest.fixture
def gateway(new_gateway):
    gateway = new_gateway()
    gateway.state.mkdir(parents=True, mode=0o700)
    programs.run(["mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "small", gateway.state])
    try:
        yield gateway
        make_room(gateway)
        gateway.delete_sandboxes()
    finally:
        gateway.kill()
        programs.run(["umount", "--lazy", gateway.state])


def fill(gateway, leaving=0):
    filler = gateway.state / "filler"
    assert "No space" in programs.run(["cp", "/dev/zero", filler], check=False).stderr
    os.truncate(filler, filler.stat().st_size - leaving)


def make_room(gateway):
    (gateway.state / "filler").unlink(missing_ok=True)


def check_all_works(gateway, keeper):
    for path in (kind(gateway) for kind in PATHS):
        path.act()
        assert path.is_done()
        path.clear_up()

    keeper.check_alone()
    wait_until(lambda: verdict(gateway)["ok"], "the audit log has caught up")


def test_changes_are_refused_while_sandboxes_answer_and_all_recovers(gateway):
    keeper = Keeper(gateway.start())
    paths = [kind(gateway) for kind in (Create, SetPolicy, CreateProvider)]
    fill(gateway)

    for path in paths:
        with refused(grpc.StatusCode.RESOURCE_EXHAUSTED, "disk is full"):
            path.act()
        assert not path.is_done()
    with refused(grpc.StatusCode.RESOURCE_EXHAUSTED, "disk is full"):
        session(gateway, KEEPER).stop()

    [entry] = Files(gateway.connection, KEEPER).write(pieces("note", bytes(1 << 20)))
    assert "No space" in str(entry)
    keeper.check_alone()

    make_room(gateway)
    for path in paths:
        path.act()
        assert path.is_done()
        path.clear_up()
    check_all_works(gateway, keeper)


def test_deleting_the_sandbox_that_filled_it_makes_room(gateway):
    keeper = Keeper(gateway.start())
    glutton = Delete(gateway)
    assert "No space" in session(gateway, glutton.name).exec(["cp", "/dev/zero", "all"]).stderr

    glutton.act()

    assert glutton.is_done()
    check_all_works(gateway, keeper)


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_gateway_starts_again_on_it_so_that_room_can_be_made(gateway, end):
    keeper = Keeper(gateway.start())
    glutton = Delete(gateway)
    script = "while :; do cat /dev/zero >> all; sleep 0.01; done 2> /dev/null &"
    session(gateway, glutton.name).exec(["sh", "-c", script])

    def is_full():
        return os.statvfs(gateway.state).f_bfree == 0

    wait_until(is_full, "the disk is full")
    getattr(gateway, end)()
    wait_until(is_full, "what the gateway gave back is taken too")

    gateway.start()
    keeper.check()
    glutton.act()
    assert glutton.is_done()
    check_all_works(gateway, keeper)


def test_a_create_that_runs_out_of_room_at_any_point_leaves_nothing(gateway):
    keeper = Keeper(gateway.start())

    for pages in range(0, 1000, 2):
        path = Create(gateway)
        fill(gateway, leaving=pages * PAGE)
        try:
            path.act()
            break
        except grpc.RpcError as error:
            complaint = error.details()

        make_room(gateway)
        assert "disk is full" in complaint or "No space left" in complaint
        assert not path.is_done()

    make_room(gateway)
    assert pages > 0 and path.is_done()
    path.clear_up()
    check_all_works(gateway, keeper)


def test_a_first_start_says_so_and_the_next_works(gateway):
    fill(gateway)
    assert "No space left" in gateway.fail_to_start()

    make_room(gateway)
    check_all_works(gateway, Keeper(gateway.start()))
