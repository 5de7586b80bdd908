"""The vm driver, in one emulated guest that these tests share. Faults are in test_vm_faults.py."""

import errno
import hashlib
import itertools
import os
import random
import time
from pathlib import Path

import pytest
from openshell._proto import openshell_pb2 as pb

from harness import programs
from harness.calls import Interactive, Output, exec_request, sh
from harness.ends import ENFORCE
from harness.gateway import WORKSPACE, wait_until
from harness.lifecycle import await_phase, await_ready
from harness.machines import FREEZE, THAW, control_port, machine_folder, qemu_of
from harness.network import allowing, decisions, status_of
from harness.processes import status
from harness.tunnels import OpenSsh

pytestmark = [pytest.mark.vm, pytest.mark.slow, pytest.mark.timeout(300)]

HOST = "api.example.com"
URL = f"https://{HOST}/"
READ_ONLY = ENFORCE | {"access": "NETWORK_ACCESS_PRESET_READ_ONLY"}
MIB = 1 << 20


@pytest.fixture(scope="module")
def server(network):
    return network.serve(HOST)


@pytest.fixture(scope="module")
def gateway(network_gateway, server):
    network_gateway.create("guest", spec=allowing({"host": HOST, "port": 443} | READ_ONLY))
    return network_gateway


@pytest.fixture
def guest(gateway):
    return await_ready(gateway, "guest")


def test_it_has_a_kernel_of_its_own_and_the_right_time(guest):
    before = time.time()
    boot, now = sh(guest, "cat /proc/sys/kernel/random/boot_id; date +%s").split()

    assert boot != Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    assert before - 5 <= int(now) <= time.time() + 5


def test_emulation_comes_with_a_warning(gateway):
    assert "guests are emulated" in gateway.log
    assert "warning (guests are emulated" in gateway.cli("doctor", "check").stdout


def test_qemu_is_confined_and_can_write_only_the_sandboxs_disk(gateway, guest):
    qemu = qemu_of(guest)
    seen = status(qemu)
    files = {
        Path(os.readlink(fd)).name: bool(fd.lstat().st_mode & 0o200)
        for fd in Path(f"/proc/{qemu}/fd").iterdir()
        if fd.is_file() and not os.readlink(fd).startswith(("/memfd:", "anon_inode:"))
    }

    assert "0" not in seen["Uid"] + seen["Gid"] + seen["Groups"]
    assert seen["NoNewPrivs"] == ["1"]
    assert int(seen["Seccomp_filters"][0]) == int(status("self")["Seccomp_filters"][0]) + 2
    assert files == {"vmlinux": False, "root.ext4": False, "disk.ext4": True}
    assert "net" not in Path(f"/proc/{qemu}/cmdline").read_text()


def test_the_disk_takes_only_the_room_that_is_used(gateway, guest):
    disk = (machine_folder(gateway, guest.id) / "disk.ext4").stat()

    assert disk.st_size == 16 << 30
    assert disk.st_blocks * 512 < 64 * MIB


def test_traffic_leaves_only_as_the_policy_says(network, gateway, guest, server):
    other = network.serve("other.example.com")

    assert sh(guest, f"curl -sS {URL}a") == f"{HOST}/a"
    assert sh(guest, f"curl -sS --noproxy '*' {URL}b") == f"{HOST}/b"
    assert status_of(guest, URL, "-X", "POST") == 403
    assert status_of(guest, "https://other.example.com/") == 403
    assert status_of(guest, f"http://{other.address}:443/", "--noproxy", "*") == 403

    assert [(each.method, each.path) for each in server.requests] == [("GET", "/a"), ("GET", "/b")]
    assert other.connections == 0
    wait_until(lambda: any("/usr/bin/curl" in line for line in decisions(gateway, guest)), "logged")


def test_files_cross_the_serial_port_whole(gateway, guest, tmp_path):
    data = random.Random(1).randbytes(8 * MIB)
    (tmp_path / "sent").write_bytes(data)

    gateway.cli("sandbox", "upload", "guest", tmp_path / "sent", "/sandbox/data")
    gateway.cli("sandbox", "download", "guest", "/sandbox/data", tmp_path / "back")

    assert sh(guest, "md5sum <data; rm data").split()[0] == hashlib.md5(data).hexdigest()
    assert (tmp_path / "back").read_bytes() == data


def test_a_stalled_reader_stops_only_its_own_command(gateway, guest):
    request = exec_request(guest, "head", "-c", str(24 * MIB), "/dev/zero")
    stalled = Output(gateway.stub.ExecSandbox(request)).expect(b"\0")

    assert sh(guest, "echo hi") == "hi\n"
    assert (len(stalled.finish().stdout), stalled.exit_code) == (24 * MIB, 0)


def test_a_terminal_and_ssh_work(gateway, guest):
    with Interactive(gateway.stub, exec_request(guest, "sh", "-c", "tty; cat", tty=True)) as call:
        call.send(stdin=b"typed\n")
        call.expect(b"/dev/pts/").expect(b"typed")

    assert OpenSsh(gateway, guest).run("echo $((6 * 7))").stdout == "42\n"


def test_a_folder_of_the_host_is_refused(gateway, tmp_path):
    result = gateway.cli("sandbox", "create", f"--mount={tmp_path}:/data", check=False)

    assert result.returncode != 0
    assert "the vm driver cannot share the host's folders: upload" in result.stderr


def test_the_machine_outlives_gateways_that_end_even_amid_output(gateway, guest):
    qemu = qemu_of(guest)
    background = sh(guest, "sleep 1000 & echo $!").strip()

    gateway.restart()
    for _ in range(3):
        request = exec_request(await_ready(gateway, "guest"), "yes")
        flood = Output(gateway.stub.ExecSandbox(request)).expect(b"y\n")
        gateway.kill()
        flood.call.cancel()
        gateway.start()
    guest = await_ready(gateway, "guest")

    assert qemu_of(guest) == qemu
    assert sh(guest, f"kill {background} && curl -sS {URL}") == f"{HOST}/"
    wait_until(lambda: "yes\n" not in sh(guest, "cat /proc/[0-9]*/comm; true"), "yes has ended")


def test_a_suspended_guests_processes_stand_still_across_a_kill_of_the_gateway(gateway, guest):
    ticking = sh(guest, "while echo $EPOCHREALTIME; do sleep 0.1; done >ticks & echo $!").strip()
    sh(guest, "until [ -s ticks ]; do sleep 0.1; done")

    gateway.client.suspend("guest", workspace=WORKSPACE)
    began = time.monotonic()
    gateway.kill()
    await_phase(gateway.start(), "guest", pb.SANDBOX_PHASE_SUSPENDED)
    time.sleep(2)
    frozen_for = time.monotonic() - began
    gateway.client.resume("guest", workspace=WORKSPACE)

    script = f"tail -n 0 -f ticks | read; kill {ticking}; cat ticks; rm ticks"
    ticks = map(float, sh(await_ready(gateway, "guest"), script).split())
    assert max(later - earlier for earlier, later in itertools.pairwise(ticks)) > frozen_for * 0.99


def test_a_frozen_disk_thaws_when_the_gateway_that_froze_it_is_gone(gateway, guest):
    folder = machine_folder(gateway, guest.id)
    request = exec_request(guest, "sh", "-c", "echo begun; echo written >thawed")

    with control_port(folder) as ask:
        assert ask(FREEZE) == 0
        writing = Output(gateway.stub.ExecSandbox(request)).expect(b"begun")
        assert sh(guest, "sleep 0.5; ls thawed; true") == ""

    assert writing.finish().exit_code == 0
    with control_port(folder) as ask:
        assert ask(THAW) == errno.ESTALE


def test_a_snapshot_and_a_fork_have_all_that_was_written_until_one_moment(gateway, guest):
    writer = "for ((n = 0; ; n++)); do echo $n >>/sandbox/first; echo $n >>/tmp/second; done"
    pid = sh(guest, f"echo cached >note; {writer} & echo $!").strip()
    sh(guest, "until [ -s /tmp/second ]; do sleep 0.1; done")

    gateway.cli("sandbox", "snapshot", "guest", "saved")
    sh(guest, f"kill {pid}; echo later >note")
    [disk] = gateway.state.glob("*/vm/snapshots/*/disk.ext4")

    # The journal of a file system that was merely copied would have to be replayed.
    assert "needs_recovery" not in programs.run(["/sbin/dumpe2fs", "-h", disk]).stdout
    programs.run(["/sbin/e2fsck", "-fn", disk])
    assert disk.stat().st_blocks * 512 < 64 * MIB

    gateway.cli("sandbox", "create", "--name=restored", "--from-snapshot=saved", "--detach")
    gateway.cli("sandbox", "fork", "guest", "forked")
    gateway.cli("snapshot", "delete", "saved")

    script = "cat note; tail -qn 1 first /tmp/second"
    note, first, second = sh(await_ready(gateway, "restored"), script).split()
    assert note == "cached"
    assert int(first) - int(second) in (0, 1)
    assert sh(await_ready(gateway, "forked"), "cat note; echo own >note") == "later\n"
    assert sh(guest, "cat note") == "later\n"
    wait_until(lambda: not list(gateway.state.glob("*/vm/snapshots/*")), "no copy is left")
