"""`openshell-gateway backup` and `restore`, beside a gateway that runs and one that does not."""

import contextlib
import os
import re
import shutil
import socket
import sqlite3
import struct

import pytest

from harness import audit, lifecycle, policies, programs, snapshots
from harness.approvals import later
from harness.calls import Output, exec_request, sh
from harness.clients import Client
from harness.gateway import Gateway, wait_until
from harness.policies import shown
from harness.ports import free_port
from harness.processes import sleepers, start_sleeper
from harness.providers import create_provider, exported
from harness.services import Site, expose, start_web
from rigs import images

# Writes each number to `first` and then to `second`, with a folder that is slow to copy between.
WRITER = """
mkdir middle && (cd middle && seq 500 | xargs touch) && echo 0 | tee first >second
(for ((n = 1; ; n++)); do echo $n >>first; echo $n >>second; sleep 0.001; done) &>/dev/null &
"""


def run(gateway, *arguments, **options):
    command = [gateway.bin / "openshell-gateway", *arguments]
    return programs.run(command, **{"env": gateway.env} | gateway.identity | options)


def refusal(gateway, *arguments, status=1):
    result = run(gateway, *arguments, check=False)
    assert result.returncode == status, result
    return result.stderr


def back_up(gateway, *flags):
    run(gateway, "backup", gateway.folder / "backup", *flags)
    return gateway.folder / "backup"


def inside(gateway, name, script):
    return gateway.cli("sandbox", "exec", "-n", name, "--", "sh", "-c", script).stdout


def names(gateway, kind):
    return set(gateway.cli(kind, "list", "--names").stdout.split())


@pytest.fixture
def gateway(new_gateway):
    """It has a port of its own to come back to."""
    return new_gateway(port=free_port()).start()


@pytest.mark.parametrize("ordinary_user", [False, True])
def test_a_backup_brings_everything_to_a_new_host(new_gateway, ordinary_user):
    old = new_gateway("--export-credentials", ordinary_user=ordinary_user, port=free_port()).start()
    agent = Client(old, name="agent").join()
    create_provider(old, "github", "github", GITHUB_TOKEN="a secret")
    image = images.load_busybox(old, "tools", {"sandbox/old": b"", "sandbox/kept": b"kept\n"})
    old.create("layered", spec=lifecycle.from_image(image))
    inside(old, "layered", "cd /sandbox && rm old && echo new >new")
    stopped = old.create("stopped")
    sh(stopped, "mkdir shut && echo early >shut/note && ln -s /etc/shadow link")
    snapshots.take(old, stopped, "early")
    sh(stopped, "echo late >shut/note && chmod 0 shut")
    lifecycle.stop(old, stopped)
    sh(old.create("busy"), WRITER)

    backup = back_up(old)

    assert backup.stat().st_mode & 0o077 == 0
    wait_until(lambda: len(snapshots.kept(old)) == 1, "the backup's own snapshots are gone")
    snapshots.clear(old)
    old.stop()

    new = new_gateway("--export-credentials", ordinary_user=ordinary_user, port=old.port)
    backup = backup.rename(new.folder / "it's a backup")
    assert "now start the gateway" in run(new, "restore", backup).stdout
    new.start()

    for name in "busy", "layered":
        lifecycle.await_ready(new, name)
    first, second = map(int, inside(new, "busy", "tail -qn1 first second").split())
    assert first - second in (0, 1)
    assert inside(new, "layered", "cd /sandbox; cat kept new; test ! -e old") == "kept\nnew\n"
    assert shown(new, "sandbox", "get", "stopped")["phase"] == "Stopped"
    new.cli("sandbox", "start", "stopped")
    script = "stat -c %a shut; chmod 700 shut; cat shut/note; readlink link"
    assert inside(new, "stopped", script) == "0\nlate\n/etc/shadow\n"
    assert sh(snapshots.restore(new, "early"), "cat shut/note") == "early\n"
    assert exported(new, "github", "GITHUB_TOKEN") == "a secret"
    assert "stopped" in agent.cli("sandbox", "list").stdout
    assert audit.verdict(new)["ok"]
    new.stop()


def test_a_running_gateway_is_restored_and_its_sandboxes_run_on(gateway):
    kept, lost = gateway.create("kept"), gateway.create("lost")
    sh(lost, "echo precious >note")
    seconds, pid = start_sleeper(kept)
    create_provider(gateway, "before", KEY="value")
    backup = back_up(gateway)
    sh(kept, "echo since >note")
    gateway.cli("sandbox", "delete", "lost")
    gateway.cli("provider", "delete", "before")
    create_provider(gateway, "after", KEY="value")

    assert "serving again" in run(gateway, "restore", backup).stdout

    assert gateway.process.poll() is None
    assert names(gateway, "provider") == {"before"}
    lifecycle.await_ready(gateway, "lost")
    assert inside(gateway, "lost", "cat note") == "precious\n"
    assert inside(gateway, "kept", "cat note") == "since\n"
    assert sleepers(seconds) == [pid]
    assert [each["action"] for each in audit.records(gateway)].count("RestoreBackup") == 1
    assert audit.verdict(gateway)["ok"]
    with sqlite3.connect(gateway.state / "gateway.db.replaced") as replaced:
        assert replaced.execute("SELECT 1 FROM objects WHERE name = 'after'").fetchall()


def test_a_removed_image_comes_back_beside_a_newer_one(gateway):
    removed = images.load_busybox(gateway, "tools", {"etc/mark": b"removed"})
    backup = back_up(gateway)
    gateway.cli("image", "rm", removed)
    newer = images.load_busybox(gateway, "bare", {"etc/mark": b"newer"})

    run(gateway, "restore", backup)

    for image, mark in (removed, "removed"), (newer, "newer"):
        sandbox = gateway.create(spec=lifecycle.from_image(image))
        assert sandbox.exec(["cat", "/etc/mark"]).stdout == mark


def test_a_sandbox_gets_back_its_policy_its_service_and_its_phase(gateway):
    work, idle, paused = (gateway.create(name) for name in ("work", "idle", "paused"))
    site = Site(expose(gateway.stub, work, start_web(work)).url)
    policies.set_policy(gateway, "work", policies.rules("before.invalid"))
    lifecycle.stop(gateway, idle)
    backup = back_up(gateway)
    site.seen()
    gateway.cli("service", "delete", "work")
    policies.set_policy(gateway, "work", policies.rules("after.invalid"))
    lifecycle.start(gateway, idle)
    seconds, _ = start_sleeper(lifecycle.await_ready(gateway, "idle"))
    lifecycle.stop(gateway, paused)

    run(gateway, "restore", backup)

    lifecycle.await_ready(gateway, "work")
    assert set(policies.config(gateway.stub, "work").policy.network_policies) == {"before.invalid"}
    [service] = shown(gateway, "service", "list")
    assert Site(service["url"]).seen("/again")["path"] == "/again"
    lifecycle.await_ready(gateway, "paused")
    lifecycle.await_phase(gateway, "idle", lifecycle.pb.SANDBOX_PHASE_STOPPED)
    wait_until(lambda: not sleepers(seconds), "what is said to be stopped has stopped")


def test_a_gateway_that_is_killed_as_it_drains_is_restored_at_its_next_start(gateway):
    sandbox = gateway.create()
    backup = back_up(gateway)
    create_provider(gateway, "after", KEY="value")
    request = exec_request(sandbox, "sh", "-c", "echo begun; sleep 1000")
    command = Output(gateway.stub.ExecSandbox(request)).expect(b"begun")

    restoring = later(refusal, gateway, "restore", backup)
    wait_until(lambda: "restarting" in gateway.log, "it drains")
    gateway.kill()
    command.call.cancel()

    assert "has not come back" in restoring.result(timeout=60)
    assert names(gateway.start(), "provider") == set()


@pytest.mark.local_and_docker
def test_a_restore_keeps_what_a_driver_holds(new_gateway, driver):
    gateway = new_gateway(*driver.flags, env=driver.env, port=free_port()).start()
    sandbox = gateway.create("work")
    sh(sandbox, "echo early >note")
    snapshots.take(gateway, sandbox, "early")
    backup = back_up(gateway)
    sh(sandbox, "echo late >note")

    run(gateway, "restore", backup)

    assert inside(gateway, "work", "cat note") == "late\n"
    assert sh(snapshots.restore(gateway, "early"), "cat note") == "early\n"
    snapshots.clear(gateway, driver)


@pytest.mark.parametrize("kind", ["local", pytest.param("vm", marks=pytest.mark.long)])
@pytest.mark.timeout(900)
def test_a_sandboxs_own_disk_comes_back(new_gateway, request, kind):
    if os.geteuid() != 0:
        pytest.skip("a disk limit needs root")
    driver = request.getfixturevalue(f"{kind}_driver")
    gateway = new_gateway(*driver.flags, env=driver.env, port=free_port()).start()
    gateway.cli("sandbox", "create", "--name=work", "--detach", "--disk=64Mi", timeout=600)
    inside(gateway, "work", "echo precious >note")
    backup = back_up(gateway)
    gateway.delete_sandboxes()

    run(gateway, "restore", backup)

    lifecycle.await_ready(gateway, "work")
    assert inside(gateway, "work", "cat note") == "precious\n"


def test_a_newer_sandbox_is_deleted_only_by_force(gateway):
    backup = back_up(gateway)
    newer = gateway.create("newer")
    seconds, _ = start_sleeper(newer)

    assert "lacks sandbox default/newer; add --force" in refusal(gateway, "restore", backup)
    assert sh(newer, "echo alive") == "alive\n"

    run(gateway, "restore", "--force", backup)
    assert names(gateway, "sandbox") == set()
    wait_until(lambda: not sleepers(seconds), "it has been ended")


def test_another_gateways_backup_needs_one_without_sandboxes(gateway, new_gateway):
    other = new_gateway().start()
    create_provider(other, "theirs", KEY="value")
    backup = back_up(other)
    gateway.create("mine")

    assert "of another gateway" in refusal(gateway, "restore", "--force", backup)

    gateway.delete_sandboxes()
    run(gateway, "restore", backup)
    assert names(gateway, "provider") == {"theirs"}
    gateway.restart()


def test_a_suspended_sandbox_is_copied_and_stays_suspended(gateway):
    sh(gateway.create("asleep"), "echo dream >note")
    gateway.cli("sandbox", "suspend", "asleep")
    before = lifecycle.status_of(gateway, "asleep")

    [note] = back_up(gateway).glob("*/local/sandboxes/*/files/**/note")

    assert note.read_text() == "dream\n"
    assert lifecycle.status_of(gateway, "asleep").phase == before.phase


def test_a_killed_gateway_with_a_database_elsewhere(new_gateway, tmp_path):
    flag = f"--db-url=sqlite:{tmp_path}/other.db"
    gateway = new_gateway(flag).start()
    create_provider(gateway, "before", KEY="value")
    gateway.kill()

    assert "--db-url" in refusal(gateway, "backup", tmp_path / "backup")
    backup = back_up(gateway, flag)
    create_provider(gateway.start(), "after", KEY="value")
    gateway.kill()
    run(gateway, "restore", flag, backup)

    assert names(gateway.start(), "provider") == {"before"}


def test_without_files_a_deleted_sandbox_comes_back_in_error(gateway):
    gateway.create("gone")
    backup = back_up(gateway, "--no-files")
    gateway.delete_sandboxes()

    assert not list(backup.glob("*/local"))
    run(gateway, "restore", backup)
    lifecycle.await_phase(gateway, "gone", lifecycle.pb.SANDBOX_PHASE_ERROR)


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("nacre-backup", None, "not a finished backup"),
        ("nacre-backup", lambda _: b"2\n", "newer release"),
        ("gateway.db", lambda data: data[: len(data) // 2], "gateway.db"),
        ("gateway.db", lambda data: data[:60] + struct.pack(">I", 999) + data[64:], "999"),
        ("tls/ca.pem", None, "ca.pem"),
        ("tls/ca.pem", lambda data: data[:100], "ca.pem"),
        ("provider.key", lambda data: data[:10], "provider.key"),
    ],
)
def test_a_damaged_backup_changes_nothing(shared_gateway, tmp_path, file, damage, cause):
    gateway, sound = shared_gateway
    path = shutil.copytree(sound, tmp_path / "backup") / file
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()

    assert cause in refusal(gateway, "restore", tmp_path / "backup")
    assert names(gateway, "provider") == {"before", "after"}
    assert not list(gateway.state.glob("*restor*"))


@pytest.fixture(scope="module")
def shared_gateway():
    with contextlib.closing(Gateway()) as gateway:
        create_provider(gateway.start(), "before", KEY="value")
        backup = back_up(gateway)
        create_provider(gateway, "after", KEY="value")
        yield gateway, backup


def test_a_backup_needs_a_new_folder_outside_the_state(shared_gateway):
    gateway, backup = shared_gateway

    assert "exists already" in refusal(gateway, "backup", backup)
    assert "in the state folder" in refusal(gateway, "backup", gateway.state / "backup")
    assert "No such file" in refusal(gateway, "backup", gateway.folder / "absent/backup")
    assert "one folder" in refusal(gateway, "backup", status=2)
    assert "one folder" in refusal(gateway, "restore", "one", "two", status=2)


def test_a_sandbox_that_does_not_fit_is_named_and_left_out(gateway, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("mounting needs root")
    sh(gateway.create("large"), "head -c 4M /dev/urandom >noise")
    script = 'mount -t tmpfs -o size=1M small "$0" && "$1" backup "$0/backup"; echo $?; '
    script += 'find "$0" -name noise'
    command = ["sh", "-c", script, tmp_path, gateway.bin / "openshell-gateway"]

    result = programs.run(["unshare", "--mount", *command], env=gateway.env)

    assert re.search("sandbox default/large.*No space left", result.stderr)
    assert result.stdout.endswith("but see the warnings\n3\n")
    assert inside(gateway, "large", "echo thawed") == "thawed\n"


def test_postgresql_is_left_to_its_own_tools(new_gateway):
    gateway = new_gateway()

    for command in "backup", "restore":
        assert "pg_dump" in refusal(gateway, command, "--db-url=postgres:///nacre", "folder")


@pytest.mark.parametrize("request_", [b"", b"\xff" * 64, b"\0" * 64])
def test_nonsense_on_the_control_socket_harms_nothing(shared_gateway, request_):
    gateway, _ = shared_gateway

    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(gateway.state / "control.sock"))
        connection.sendall(request_)

    assert names(gateway, "provider") == {"before", "after"}
