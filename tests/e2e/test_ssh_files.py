"""scp, sftp and rsync, and the supervisor's SFTP server behind the first two."""

import os
import random
import shlex
import struct

import pytest

from harness import programs
from harness.calls import sh

DATA = random.Random(3).randbytes(3_000_001)
OK, END, NO_SUCH_FILE, DENIED, FAILURE, BAD_MESSAGE, UNSUPPORTED = 0, 1, 2, 3, 4, 5, 8


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "tree"
    (root / "many").mkdir(parents=True)
    for number in range(120):
        (root / f"many/{number}").write_text(str(number))
    (root / "large").write_bytes(DATA)
    (root / "empty").touch()
    (root / os.fsdecode(b"-odd $(name) \xe9")).write_text("odd")
    (root / "run").write_text("#!/bin/sh\n")
    (root / "run").chmod(0o750)
    os.utime(root / "run", (1e9, 1e9))
    return root


def contents(root):
    return {
        path.relative_to(root): (path.read_bytes(), path.stat().st_mode, int(path.stat().st_mtime))
        for path in root.rglob("*")
        if path.is_file()
    }


def batch(ssh, script, **options):
    return ssh.tool("sftp", "-b", "-", ssh.host, input=script, **options)


@pytest.mark.every_driver
def test_scp_copies_a_tree_in_and_out(ssh, shared, driver, tree, tmp_path):
    if driver.name != "local":
        assert sh(shared, "find /usr -name sshd -o -name sftp-server") == ""

    ssh.tool("scp", "-rp", tree, f"{ssh.host}:copied")
    assert sh(shared, "stat -c %u:%a copied/run") == sh(shared, "echo $(id -u):750")

    ssh.tool("scp", "-rp", f"{ssh.host}:~/copied", tmp_path / "back")
    assert contents(tmp_path / "back") == contents(tree)


def test_rsync_copies_a_tree_and_then_only_the_change(ssh, tree, tmp_path):
    def rsync(*paths):
        command = ["rsync", "-rlpti", "-e", shlex.join(["ssh", "-F", str(ssh.config)]), *paths]
        return programs.run(command, env=ssh.env, errors="replace").stdout

    rsync(f"{tree}/", f"{ssh.host}:synced")
    (tree / "large").write_bytes(DATA + b"more")
    assert rsync(f"{tree}/", f"{ssh.host}:synced").split()[1:] == ["large"]

    rsync(f"{ssh.host}:synced/", tmp_path / "back")
    assert contents(tmp_path / "back") == contents(tree)


def test_sftp_has_its_whole_set_of_commands(ssh, shared, tmp_path):
    (tmp_path / "whole").write_bytes(DATA)
    (tmp_path / "half").write_bytes(DATA[:1000])
    script = f"""
        mkdir work
        cd work
        pwd
        put -f {tmp_path}/half a
        reput {tmp_path}/whole a
        put {tmp_path}/half b
        rename a b
        chmod 640 b
        ln -s b soft
        ln b hard
        mkdir gone
        rmdir gone
        ls -l
        df
        rm hard
        reget soft {tmp_path}/half
    """
    shown = batch(ssh, script).stdout

    assert "Remote working directory: /sandbox/work" in shown
    assert [
        line.split()[0]
        for line in shown.splitlines()
        if line.endswith(" b") and "sftp>" not in line
    ] == ["-rw-r-----"]
    assert "Avail" in shown
    assert (tmp_path / "half").read_bytes() == DATA
    assert sh(shared, "cd work; ls; readlink soft") == "b\nsoft\nb\n"


@pytest.mark.every_driver
def test_sftp_is_bound_by_the_users_rights_and_by_the_policy(ssh, shared, tmp_path):
    sh(shared, "touch closed; chmod 000 closed")
    for command, words in [
        (f"get closed {tmp_path}", "Permission denied"),
        (f"put {__file__} /usr/x", "Permission denied"),
        (f"get absent {tmp_path}", "not found"),
        # Its mode lets everyone list it, and so only Landlock is in the way.
        ("ls /", "Permission denied"),
    ]:
        assert words in batch(ssh, command, check=False).stderr, command


def string(data):
    return struct.pack(">I", len(data)) + data


def test_a_bad_request_gets_a_status_and_the_next_is_served(ssh, shared):
    sh(shared, "mkfifo pipe")
    handle = string(bytes(4))
    requests = [
        (99, b"", UNSUPPORTED),
        (200, string(b"unknown@example.invalid"), UNSUPPORTED),
        (17, b"\0\0\1\0short", BAD_MESSAGE),
        (13, string(b"pipe\0other"), BAD_MESSAGE),
        (17, string(b"absent"), NO_SUCH_FILE),
        (4, handle, FAILURE),
        (5, string(b"\xff" * 4) + bytes(12), FAILURE),
        (10, string(b"") + struct.pack(">II", 4, 0o777), NO_SUCH_FILE),
        (18, string(b"pipe") + string(b"."), FAILURE),
        (3, string(b"pipe") + struct.pack(">II", 2, 0), FAILURE),
        (13, string(b"pipe"), OK),
    ]
    packets = [struct.pack(">BI", kind, 7) + body for kind, body, _ in requests]
    output = ssh.run("sftp", flags=["-s"], input=b"".join(map(string, packets)), text=False).stdout

    for _, _, status in requests:
        size, *reply = struct.unpack_from(">IBII", output)
        assert reply == [101, 7, status]
        output = output[4 + size :]


def test_a_packet_over_the_limit_ends_the_server_with_a_reason(ssh):
    result = ssh.run("sftp", flags=["-s"], input=b"\xff" * 8, text=False, check=False)
    assert (result.returncode, result.stdout) == (1, b"")
    assert b"262144" in result.stderr


def test_an_unknown_subsystem_is_refused(ssh):
    result = ssh.run("netconf", flags=["-s"], check=False)
    assert "subsystem request failed" in result.stderr
