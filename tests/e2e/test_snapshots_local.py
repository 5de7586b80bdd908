"""Snapshots on the local driver, whose copying is our own: hostile files, full disks and kills."""

import concurrent.futures
import contextlib
import os
import random
import subprocess
import time

import pytest
from grpc import StatusCode

from harness import lifecycle, programs
from harness.calls import python, refused, sh
from harness.gateway import WORKSPACE, Gateway, wait_until
from harness.schema import call
from harness.snapshots import clear, fork, kept, listed, restore, take
from rigs import images

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="mounting takes root")

AWKWARD = """
import os, socket, sys
os.symlink(sys.argv[1], "outside")
os.symlink("../../../../../..", "up")
os.mkfifo("fifo")
socket.socket(socket.AF_UNIX).bind("socket")
with open("sparse", "wb") as file:
    file.seek(1 << 39)
    file.write(b"middle")
    file.truncate(1 << 40)
open("shared", "wb").write(os.urandom(1 << 20))
os.setxattr("shared", "user.note", b"\\0kept")
os.mkdir("links")
for number in range(500):
    os.link("shared", f"links/{number}")
os.mkdir("closed")
open("closed/secret", "w").write("inside")
os.chmod("closed/secret", 0)
os.chmod("closed", 0)
for _ in range(100):
    os.mkdir("d" * 200)
    os.chdir("d" * 200)
os.link("/sandbox/shared", "deep")
"""

EXAMINE = """
import os
for name in sorted(os.listdir()):
    status = os.lstat(name)
    print(name, oct(status.st_mode), status.st_uid, status.st_nlink, status.st_mtime_ns)
print(os.readlink("outside"), os.getxattr("shared", "user.note"), os.path.getsize("sparse"))
print(os.pread(os.open("sparse", os.O_RDONLY), 8, (1 << 39) - 1))
os.chmod("closed", 0o700)
print(oct(os.stat("closed/secret").st_mode))
os.chmod("closed/secret", 0o600)
print(open("closed/secret").read())
"""


@pytest.fixture(scope="module", params=[False, True], ids=["as-is", "ordinary-user"])
def either(request):
    with contextlib.closing(Gateway(ordinary_user=request.param)) as gateway:
        yield gateway.start()


@pytest.fixture
def gateway(either):
    yield either
    clear(either)


def test_awkward_files_are_copied_as_they_are_and_take_no_more_room(gateway, tmp_path):
    (tmp_path / "secret").write_text("the host's")
    source = gateway.create()
    python(source, AWKWARD, str(tmp_path))
    take(gateway, source, "awkward")
    copies = [restore(gateway, "awkward"), fork(gateway, source)]

    original = python(source, EXAMINE)
    for copy in copies:
        assert python(copy, EXAMINE) == original
        assert int(sh(copy, "du -smc /sandbox /tmp").split()[-2]) < 5
    assert [path.name for path in tmp_path.iterdir()] == ["secret"]


def test_folders_that_are_nested_too_deep_are_named_and_leave_nothing(gateway):
    source = gateway.create()
    python(source, "import os\nfor _ in range(500): os.mkdir('\\x1b'); os.chdir('\\x1b')")

    said = gateway.cli("sandbox", "fork", source.sandbox.name, "deep", check=False).stderr
    assert "nested over the limit of 400 deep in sandbox/\\x1b/" in said
    assert len(gateway.client.list_all_for_all_workspaces()) == 1
    assert sh(source, "echo runs") == "runs\n"


def test_changes_to_an_image_are_kept_and_so_is_the_image(gateway):
    gateway.cli("image", "load", images.archive("furnished"))
    source = gateway.create(spec=lifecycle.from_image("localhost/furnished"))
    change = "rm -r link a && mkdir a && echo new >a/new && echo beside >/tmp/file"
    look, changed = ["sh", "-c", "echo * a/*; cat a/new /tmp/file"], "a a/new\nnew\nbeside\n"
    assert source.exec(["sh", "-c", change]).exit_code == 0

    take(gateway, source, "changed")
    assert fork(gateway, source).exec(look).stdout == changed
    gateway.delete_sandboxes()
    said = gateway.cli("image", "rm", "localhost/furnished", check=False).stderr
    assert "in use by 1 sandbox or snapshot" in said

    assert restore(gateway, "changed").exec(look).stdout == changed
    clear(gateway)
    gateway.cli("image", "rm", "localhost/furnished")


@needs_root
def test_a_disk_limit_comes_with_the_files(new_gateway):
    gateway = new_gateway().start()
    source = gateway.create(spec=lifecycle.limited(**{"ephemeral-storage": "32Mi"}))
    before = sh(source, "head -c 8M /dev/urandom >file; cksum file")

    snapshot = take(gateway, source, "limited")
    [disk] = gateway.state.glob(f"*/local/snapshots/{snapshot}/disk.ext4")
    assert disk.stat().st_blocks * 512 < 16 << 20
    programs.run(["/sbin/e2fsck", "-fn", disk])

    copies = [restore(gateway, "limited", "--memory=1Gi"), fork(gateway, source)]
    sh(source, "touch thawed")
    lifecycle.stop(gateway, source)
    for copy in [*copies, fork(gateway, source)]:
        assert sh(copy, "cksum file") == before
        assert "No space left" in copy.exec(["sh", "-c", "head -c 32M /dev/zero >more"]).stderr

    other = ["sandbox", "create", "--from-snapshot=limited", "--disk=1Gi"]
    assert "has the disk limit of" in gateway.cli(*other, check=False).stderr


@needs_root
def test_a_full_disk_is_named_and_changes_nothing(new_gateway):
    gateway = new_gateway()
    gateway.state.mkdir(parents=True, mode=0o700)
    programs.run(["mount", "-t", "tmpfs", "-o", "size=64m,mode=700", "small", gateway.state])
    try:
        source = gateway.start().create("source")
        before = sh(source, "head -c 22M /dev/urandom >file; cksum file")
        snapshot = take(gateway, source, "fits")

        for name, fields in [
            ("CreateSnapshot", {"sandbox": "source"}),
            ("ForkSandbox", {"sandbox": "source"}),
            ("CreateSandbox", {"spec": {}, "annotations": {"nacre/from-snapshot": "fits"}}),
        ]:
            with refused(StatusCode.RESOURCE_EXHAUSTED, "sandbox/file", "No space left on device"):
                call(gateway.channel(), name, name="more", **fields)
            assert kept(gateway) == {snapshot}
        assert listed(gateway) == {"fits": snapshot}
        assert len(list(gateway.state.glob("*/local/sandboxes/*"))) == 1
        assert sh(source, "cksum file") == before

        # Even the database has no room now.
        programs.run(["cp", "/dev/zero", gateway.state / "filler"], check=False)
        gateway.cli("snapshot", "delete", "fits")
        assert (listed(gateway), kept(gateway)) == ({}, set())
        (gateway.state / "filler").unlink()
        assert sh(fork(gateway, source), "cksum file") == before
    finally:
        gateway.delete_sandboxes()
        gateway.stop()
        programs.run(["umount", "--lazy", gateway.state])


def test_forks_of_one_sandbox_take_turns(gateway):
    source = gateway.create()
    sh(source, "echo same >file")
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        forks = list(pool.map(lambda _: fork(gateway, source), range(6)))
    assert [sh(each, "cat file") for each in forks] == ["same\n"] * 6


@pytest.mark.parametrize("ending", ["cancel", "stop", "delete"])
def test_a_copy_that_is_overtaken_leaves_nothing(new_gateway, ending):
    gateway = new_gateway().start()
    source = gateway.create("source")
    sh(source, "seq 20000 | xargs touch")

    command = [gateway.bin / "openshell", "sandbox", "snapshot", "source", "overtaken"]
    with subprocess.Popen(command, env=gateway.env) as cli:
        wait_until(lambda: kept(gateway), "the copy has begun")
        if ending == "cancel":
            cli.kill()
            assert sh(source, "echo thawed") == "thawed\n"
        else:
            gateway.cli("sandbox", ending, "source")

    # On a loaded host the copy may have won.
    wait_until(lambda: kept(gateway) == set(listed(gateway).values()), "nothing else is left")
    if listed(gateway):
        assert sh(restore(gateway, "overtaken"), "ls | wc -l") == "20000\n"


def test_kills_at_any_moment_leave_only_whole_copies(new_gateway):
    gateway = new_gateway().start()
    source = gateway.create("source")
    look = "ls | wc -l; cksum large"
    before = sh(source, f"seq 300 | xargs touch; head -c 4M /dev/urandom >large; {look}")
    take(gateway, source, "first")

    began = time.monotonic()
    fork(gateway, source)
    span, chance = time.monotonic() - began, random.Random(8)

    for turn in range(12):
        command = [
            ["sandbox", "fork", "source"],
            ["sandbox", "snapshot", "source", f"turn-{turn}"],
            ["sandbox", "create", "--from-snapshot", "first", "--detach"],
            ["snapshot", "delete", [*listed(gateway), "none"][1]],
        ][turn % 4]
        with subprocess.Popen([gateway.bin / "openshell", *command], env=gateway.env):
            time.sleep(chance.uniform(0, span))
            gateway.kill()
        gateway.start()
        lifecycle.await_ready(gateway, "source")

    for name in listed(gateway):
        restore(gateway, name)
    sandboxes = gateway.client.list_all(workspace=WORKSPACE)
    for sandbox in sandboxes:
        assert sh(lifecycle.await_ready(gateway, sandbox.name), look) == before

    wait_until(lambda: kept(gateway) == set(listed(gateway).values()), "nothing else is left")
    assert len(list(gateway.state.glob("*/local/sandboxes/*"))) == len(sandboxes)
    assert not list(gateway.state.glob("*/local/sandboxes/*/arriving/*"))
