"""The audit log through crashes, tampering, old age and a full disk."""

import contextlib
import hashlib
import os
import shutil
import sqlite3
import threading

import grpc
import pytest

from harness import programs
from harness.audit import about, assert_holds, records, verdict
from harness.calls import Interactive, exec_request
from harness.gateway import WORKSPACE, Gateway, wait_until
from harness.schema import call, message_type
from harness.tunnels import OpenSsh


def make_records(gateway, count):
    """Each is of a change that fails, and has the argument name=marker-NNNN."""
    channel = gateway.channel()
    for number in range(count):
        with pytest.raises(grpc.RpcError):
            call(channel, "DeleteWorkspace", name=f"marker-{number:04}")


def echoed(gateway, sandbox):
    return [record["arguments"][1] for record in about(gateway, sandbox, "ExecSandbox")]


def test_a_kill_loses_and_repeats_no_command_that_was_answered(gateway):
    sandbox = gateway.create()
    answered = []

    def run_until_cut(stub, caller):
        with contextlib.suppress(grpc.RpcError, ValueError):
            for number in range(100000):
                list(stub.ExecSandbox(exec_request(sandbox, "echo", f"{caller}.{number}")))
                answered.append(f"{caller}.{number}")

    for turn, count in enumerate([1, 40, 300]):
        goal = len(answered) + count
        callers = [
            threading.Thread(target=run_until_cut, args=[gateway.stub, f"{turn}.{n}"])
            for n in range(3)
        ]
        for caller in callers:
            caller.start()
        wait_until(lambda goal=goal: len(answered) >= goal, "enough have run", timeout=100)
        gateway.kill()
        for caller in callers:
            caller.join()
        gateway.start()

    found = about(gateway, sandbox, "ExecSandbox")
    words = [record["arguments"][1] for record in found]
    assert len(words) == len(set(words))
    assert {r["arguments"][1] for r in found if r["exit_code"] == 0} >= set(answered)
    assert verdict(gateway)["ok"]


def test_what_was_under_way_at_a_kill_is_recorded_once_as_unknown(gateway):
    sandbox = gateway.create()

    with (
        OpenSsh(gateway, sandbox).start("echo up; sleep 99") as remote,
        Interactive(gateway.stub, exec_request(sandbox, "sh", "-s", "old")) as old,
        Interactive(gateway.stub, exec_request(sandbox, "sh", "-s", "done")) as done,
    ):
        assert remote.stdout.readline() == b"up\n"
        for shell in (old, done):
            shell.send(stdin=b"echo up\n")
            shell.expect(b"up")

        # Reading sends those three to the database. What follows is still in the spool.
        assert about(gateway, sandbox, "ExecSandboxInteractive") == []
        done.end_input()
        done.finish()
        with Interactive(gateway.stub, exec_request(sandbox, "sh", "-s", "new")) as new:
            new.send(stdin=b"echo up\n")
            new.expect(b"up")
            gateway.kill()

    for _ in range(2):
        gateway.start()
        found = about(gateway, sandbox, "ExecSandboxInteractive")
        outcomes = sorted((r["arguments"][2], r["status"], r["script"]) for r in found)
        assert outcomes == [
            ("done", "OK", "echo up\n"),
            ("new", "UNKNOWN", "echo up\n"),
            ("old", "UNKNOWN", "echo up\n"),
        ]
        [command] = about(gateway, sandbox, "SshExec")
        assert_holds(command, status="UNKNOWN", exit_code=None)
        gateway.kill()
    assert verdict(gateway.start())["ok"]


def test_a_main_process_that_outlives_a_kill_has_its_exit_recorded(gateway):
    script = "until [ -e go ]; do sleep 0.02; done; exit 5"
    gateway.cli("sandbox", "create", "--name", "steady", "--detach", "--", "sh", "-c", script)
    gateway.kill()

    sandbox = gateway.start().client.get_session("steady", workspace=WORKSPACE)
    sandbox.exec(["touch", "go"])
    [end] = wait_until(lambda: about(gateway, sandbox, "EndMainProcess"), "it has exited")
    [start] = about(gateway, sandbox, "StartMainProcess")
    assert_holds(end, exit_code=5, arguments=start["arguments"])
    assert end["duration_ms"] > 0


def test_a_spool_that_the_database_has_already_is_not_stored_again(gateway):
    """As after a power failure: the database has later notes too, and the last is cut short."""
    sandbox = gateway.create()

    def spooled():
        sandbox.exec(["echo", "once"])
        spools = {path: path.read_bytes() for path in gateway.state.glob("audit-*.spool")}
        return any(b"once" in notes for notes in spools.values()) and spools

    spools = wait_until(spooled, "a note is caught in the spool")
    make_records(gateway, 5)
    before = records(gateway)
    gateway.stop()
    for path, notes in spools.items():
        path.write_bytes(notes + b"\x0a\x7fhalf")

    assert records(gateway.start()) == before
    gateway.client.get_session(sandbox.sandbox.name, workspace=WORKSPACE).exec(["echo", "next"])
    gateway.kill()
    assert echoed(gateway.start(), sandbox)[-2:] == ["once", "next"]


@pytest.fixture(scope="module")
def victim():
    """A stopped gateway with 250 records, a copy of its database, and its last hash."""
    with contextlib.closing(Gateway()) as gateway:
        make_records(gateway.start(), 250)
        anchor = verdict(gateway)["last_hash"]
        gateway.stop()
        shutil.copy(gateway.state / "gateway.db", gateway.folder / "honest.db")
        yield gateway, anchor


def rewrite_link(database, marker, change):
    """`change` gets the links of the row that holds the marker, and the one with the marker."""
    [(name, body)] = database.execute(
        "SELECT name, body FROM objects WHERE kind = 'audit' AND instr(body, ?)", [marker]
    )
    row = message_type("nacre.records.v1.AuditRow").FromString(body)
    change(row.links, next(link for link in row.links if marker in link.record))
    database.execute("UPDATE objects SET body = ? WHERE name = ?", [row.SerializeToString(), name])


def edit(_, link):
    link.record = link.record.replace(b"NOT_FOUND", b"ALL_RIGHT")


def forge(links, link):
    edit(links, link)
    link.hash = hashlib.sha256(link.record).digest()


def remove(links, link):
    links.remove(link)


TAMPERING = {
    "record 51 has been edited": lambda db: rewrite_link(db, b"marker-0050", edit),
    "record 51 is missing": lambda db: rewrite_link(db, b"marker-0050", remove),
    "record 1 is missing": lambda db: rewrite_link(db, b"marker-0000", remove),
    "record 250 is missing": lambda db: rewrite_link(db, b"marker-0249", remove),
    "record 99 or the one after": lambda db: rewrite_link(db, b"marker-0098", forge),
    "record 250, the last, has been": lambda db: rewrite_link(db, b"marker-0249", forge),
    "records 100 to 199 are missing": lambda db: db.execute(
        "DELETE FROM objects WHERE kind = 'audit' AND name + 0 BETWEEN 100 AND 199"
    ),
    "head was lost": lambda db: db.execute("DELETE FROM objects WHERE kind = 'audit_head'"),
    "no record has the anchor": lambda db: db.execute(
        "DELETE FROM objects WHERE kind LIKE 'audit%'"
    ),
}


@pytest.mark.parametrize("problem", TAMPERING)
def test_verify_finds_tampering_and_new_records_do_not_hide_it(victim, problem):
    gateway, anchor = victim
    shutil.copy(gateway.folder / "honest.db", gateway.state / "gateway.db")
    with contextlib.closing(sqlite3.connect(gateway.state / "gateway.db")) as database, database:
        TAMPERING[problem](database)

    gateway.start()
    try:
        assert problem in verdict(gateway, "--anchor", anchor)["problems"][0]
        make_records(gateway, 1)
        assert problem.split(",")[0] in verdict(gateway, "--anchor", anchor)["problems"][0]

        shown = gateway.cli("audit")
        assert ("audit verify" in shown.stderr) == problem.endswith(("edited", "missing"))
    finally:
        gateway.stop()


def test_the_oldest_records_go_and_the_rest_verify(new_gateway):
    gateway = new_gateway("--audit-max-records", "150").start()
    assert_holds(verdict(gateway), ok=True, records=0)
    make_records(gateway, 1)
    anchor = verdict(gateway)["last_hash"]
    assert "is whole" in gateway.cli("audit", "verify", "--anchor", anchor).stdout

    make_records(gateway, 359)
    kept = records(gateway)
    assert [record["sequence"] for record in kept] == list(range(200, 361))
    assert [r["previous_hash"] for r in kept[1:]] == [r["hash"] for r in kept[:-1]]
    assert_holds(verdict(gateway), ok=True, records=161, last_hash=kept[-1]["hash"])
    assert not verdict(gateway, "--anchor", anchor)["ok"]
    assert "64 hexadecimal" in gateway.cli("audit", "verify", "--anchor", "x", check=False).stderr

    gateway.restart_with("--audit-max-records", "0")
    assert gateway.create().exec(["true"]).exit_code == 0
    assert "keeps no audit log" in gateway.cli("audit", check=False).stderr
    gateway.restart_with()
    assert records(gateway) == kept

    gateway.stop()
    with contextlib.closing(sqlite3.connect(gateway.state / "gateway.db")) as database:
        [(oldest,)] = database.execute("SELECT min(name + 0) FROM objects WHERE kind = 'audit'")
    assert oldest == 200


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk takes root")
def test_records_wait_out_a_full_disk(tmp_path):
    programs.run(["mount", "-t", "tmpfs", "-o", "size=2m", "small", tmp_path])
    try:
        with contextlib.closing(Gateway("--db-url", f"sqlite:{tmp_path}/db")) as gateway:
            sandbox = gateway.start().create()
            assert verdict(gateway)["ok"]
            programs.run(["cp", "/dev/zero", tmp_path / "filler"], check=False)

            assert sandbox.exec(["echo", "patient"]).exit_code == 0
            assert "disk is full" in verdict(gateway)["problems"][0]
            gateway.kill()

            (tmp_path / "filler").unlink()
            assert echoed(gateway.start(), sandbox) == ["patient"]
            assert verdict(gateway)["ok"]
    finally:
        programs.run(["umount", "--lazy", tmp_path])
