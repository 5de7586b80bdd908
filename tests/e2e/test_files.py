"""The Files service, called as a program would."""

import os
import queue
import random

import grpc
import pytest
from openshell._proto import openshell_pb2 as pb

from bench.files_api import CHUNK, Files, pieces
from harness.calls import refused, sh
from harness.gateway import wait_until
from harness.processes import resident_bytes, status

MIB = 1024 * 1024


@pytest.fixture
def files(gateway, shared):
    yield Files(gateway.channel(), shared.sandbox.name)
    sh(shared, "chmod -R u+rwx .; find . -mindepth 1 -delete")


def errors(entries):
    return {entry.path: entry.error for entry in entries}


def read(files, path, **part):
    entries = list(files.call("Read", paths=[path], **part))
    assert [entry.error for entry in entries if entry.error] == []
    assert [entry.more for entry in entries] == [True] * (len(entries) - 1) + [False]
    assert all(len(entry.data) <= CHUNK for entry in entries)
    return b"".join(entry.data for entry in entries)


def names(files):
    return {entry.path.removeprefix("./") for entry in files.call("List", paths=["."])}


def start_writing(files, path):
    """A write that has its first piece in the sandbox, and waits for more."""
    before, requests = names(files), queue.SimpleQueue()
    call = files.start("Write", iter(requests.get, None))
    requests.put({"entries": [{"path": path, "data": b"new", "more": True}]})
    wait_until(lambda: names(files) - before, "the first piece is written")
    return call, requests


@pytest.mark.every_driver
def test_what_is_written_is_read_back(files, shared):
    for size in (0, 1, CHUNK, CHUNK + 1, 5 * MIB):
        content = random.Random(size).randbytes(size)
        assert files.write(pieces("new/folder/f", content)) == []
        assert read(files, "/sandbox/new/folder/f") == content

    assert read(files, "new/folder/f", offset=7, length=MIB) == content[7 : 7 + MIB]
    assert read(files, "new/folder/f", offset=2**64 - 1) == b""
    assert sh(shared, "stat -c '%a %u' new/folder/f") == "644 " + sh(shared, "id -u")


@pytest.mark.every_driver
def test_each_path_has_its_own_error(files, shared):
    sh(shared, "echo a > a; mkdir d; touch shut; chmod 0 shut; mkfifo pipe; ln -s loop loop")
    expected = {
        "shut": "permission_denied",
        "d": "is_directory",
        "a": "",
        "a/b": "invalid_path",
        "": "invalid_path",
        "pipe": "invalid_path",
        "loop": "invalid_path",
        "x" * 300: "invalid_path",
        "/dev/zero": "invalid_path",
    }
    found = errors(files.call("Read", paths=[*expected, "missing"]))
    assert found == expected | {"missing": "file_not_found"}

    expected["/usr/bin/new"] = "permission_denied"
    failures = files.write([[{"path": path, "data": b"b"} for path in expected]])
    assert errors(failures) | {"a": ""} == expected
    assert all(entry.message for entry in failures)
    assert (read(files, "a"), names(files)) == (b"b", {"a", "d", "shut", "pipe", "loop"})


@pytest.mark.every_driver
def test_the_policy_binds_as_it_does_a_command(gateway):
    paths = {"read_only": ["/usr", "/lib", "/lib64", "/bin", "/tmp"], "read_write": ["/sandbox"]}
    sandbox = gateway.create(spec=pb.SandboxSpec(policy={"version": 1, "filesystem": paths}))
    files = Files(gateway.channel(), sandbox.sandbox.name)

    denied = [
        *files.call("Read", paths=["/etc/passwd"]),
        *files.call("List", paths=["/etc"]),
        *files.write(pieces("/tmp/a", b"a")),
    ]
    assert [entry.error for entry in denied] == ["permission_denied"] * 3
    assert files.write(pieces("a", b"a")) == []


def test_neither_the_host_nor_the_supervisor_can_be_reached(files, gateway, shared):
    key = str(gateway.keys / "tls.key")
    sh(shared, f"ln -s {key} key")
    paths = [key, "key", f"/proc/1/root{key}", "/proc/1/environ", "/proc/1/mem", "/proc/self/fd/3"]
    assert all(errors(files.call("Read", paths=paths)).values())

    call, requests = start_writing(files, "f")
    assert "denied" in sh(shared, "! cat /proc/$(pgrep -n nacre-files)/mem 2>&1")
    requests.put(None)
    list(call)


def test_a_write_keeps_the_mode_and_goes_through_a_link(files, shared):
    sh(shared, "touch script; chmod 750 script; ln -s script link")
    assert files.write(pieces("link", b"new")) == []
    assert sh(shared, "readlink link; stat -c %a script; cat script") == "script\n750\nnew"

    assert files.write([[{"path": "script", "mode": 0o4700, "modified_ns": 5 * 10**9}]]) == []
    assert sh(shared, "stat -c '%a %Y' script") == "700 5\n"


@pytest.mark.every_driver
@pytest.mark.parametrize("cut", ["cancelled", "ended", "voided"])
def test_a_write_cut_off_half_way_leaves_the_old_file(files, cut):
    files.write(pieces("f", b"old"))
    call, requests = start_writing(files, "f")
    assert read(files, "f") == b"old"

    if cut == "cancelled":
        call.cancel()
    if cut == "voided":
        requests.put({"entries": [{"path": "f", "error": "io_error"}]})
    requests.put(None)
    if cut == "ended":
        assert errors(next(call).entries) == {"f": "io_error"}

    wait_until(lambda: names(files) == {"f"}, "the temporary file is gone")
    assert read(files, "f") == b"old"


def test_a_killed_transfer_is_no_success(files, shared):
    call, requests = start_writing(files, "f")
    sh(shared, "kill -9 $(pgrep -n nacre-files)")
    with refused(grpc.StatusCode.ABORTED, "status 137"):
        list(call)
    requests.put(None)


@pytest.mark.every_driver
def test_stat_list_and_remove(files, shared):
    sh(shared, "mkdir -p d/e; printf abc > d/f; touch -d @9 d/f; ln -s f d/to-f; ln -s no d/to-no")

    file, link, dangling, missing = files.call("Stat", paths=["d/f", "d/to-f", "d/to-no", "no"])
    assert (file.kind, file.size, file.mode, file.modified_ns) == (file.FILE, 3, 0o644, 9 * 10**9)
    assert (link.kind, link.size, link.link_target) == (file.FILE, 3, "f")
    assert (dangling.kind, missing.error) == (file.LINK, "file_not_found")

    kinds = {entry.path: entry.kind for entry in files.call("List", paths=["d/"])}
    assert kinds == {"d/e": file.FOLDER, "d/f": 0, "d/to-f": file.LINK, "d/to-no": file.LINK}

    failures = files.call("Remove", paths=["d/to-f", "d", "no"])
    assert errors(failures) == {"d": "is_directory", "no": "file_not_found"}
    failures = files.call("Remove", paths=["d/e/..", "/usr", "/"], recursive=True)
    assert errors(failures).keys() == {"d/e/..", "/usr", "/"}
    assert read(files, "d/f") == b"abc"
    assert list(files.call("Remove", paths=["d/"], recursive=True)) == []
    assert names(files) == set()


@pytest.mark.every_driver
def test_a_tree_stays_below_its_root(files):
    escapes = ["../a", "/sandbox/b", "out/c", "out/d/e"]
    tree = [{"path": "out", "kind": "LINK", "link_target": "/sandbox"}, {"path": "in/f"}]
    failures = files.write([tree + [{"path": path} for path in escapes]], root="root")

    assert errors(failures) == dict.fromkeys(escapes, "invalid_path")
    assert names(files) == {"root"}
    assert errors(files.call("ReadTree", root="root")) == {"out": "", "in": "", "in/f": ""}
    assert errors(files.call("ReadTree", root="no")) == {".": "file_not_found"}
    assert errors(files.write([tree], root="/usr/new")) == {".": "permission_denied"}


def test_a_file_that_shrinks_while_it_is_read_is_an_error(files, shared):
    sh(shared, "truncate -s 20G huge")
    entries = files.call("Read", paths=["huge"])
    next(entries)
    sh(shared, ": > huge")

    assert errors(entries) == {"huge": "io_error"}


def test_memory_does_not_grow_with_the_file(new_gateway):
    gateway = new_gateway(env={"ASAN_OPTIONS": "quarantine_size_mb=1"}).start()
    sandbox = gateway.create()
    files = Files(gateway.channel(), sandbox.sandbox.name)
    sh(sandbox, "truncate -s 20G huge")
    before = resident_bytes(gateway.process.pid)

    stalled = files.start("Read", [{"paths": ["huge"]}])
    next(stalled)
    assert files.write(pieces("f", bytes(150 * MIB))) == []
    assert int(status(gateway.process.pid)["VmHWM"][0]) * 1024 - before < 100 * MIB
    assert int(sh(sandbox, "ps -o rss= -C nacre-files")) * 1024 < 30 * MIB

    stalled.cancel()
    wait_until(lambda: sandbox.exec(["pgrep", "nacre-files"]).exit_code, "the reader has ended")


def test_bad_requests_are_refused_whole(files, gateway):
    with refused(grpc.StatusCode.NOT_FOUND, "nowhere"):
        list(Files(gateway.channel(), "nowhere").call("Stat", paths=["a"]))
    with refused(grpc.StatusCode.INVALID_ARGUMENT, "at most 10000"):
        list(files.call("Stat", paths=["a"] * 10001))
    with refused(grpc.StatusCode.INVALID_ARGUMENT, "root"):
        list(files.call("ReadTree"))
    with refused(grpc.StatusCode.RESOURCE_EXHAUSTED, "4 MiB", "512 KiB"):
        files.write([[{"path": "f", "data": os.urandom(5 * MIB)}]])


@pytest.mark.every_engine
def test_an_image_with_no_shell(gateway, driver):
    driver.rig("load", "bare")
    sandbox = gateway.create(spec=pb.SandboxSpec(template={"image": "localhost/bare"}))
    files = Files(gateway.channel(), sandbox.sandbox.name)

    assert errors(files.call("Stat", paths=["/bin/sh"])) == {"/bin/sh": "file_not_found"}
    assert files.write(pieces("a/b", b"c")) == []
    assert [entry.data for entry in files.call("ReadTree", root="a")] == [b"c"]
