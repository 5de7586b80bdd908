"""The vm driver when a machine ends, or the host lacks something. BusyBox keeps these quick."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness import programs
from harness.calls import Output, exec_request, refused
from harness.gateway import NOBODY, WORKSPACE, wait_until
from harness.lifecycle import await_phase, await_ready, failure, limited, start, stop, traces
from harness.machines import (
    GREET,
    STOP,
    ash,
    control_port,
    emulated,
    guest_kernel,
    machine_folder,
    machine_processes,
    qemu_of,
)
from harness.processes import status
from harness.schema import call
from harness.snapshots import kept

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300), pytest.mark.usefixtures("vm_driver")]

IMAGE = "localhost/musl"


@pytest.fixture(scope="module")
def driver():
    return emulated("musl")


def cause_of_error(gateway, sandbox):
    return await_phase(gateway, sandbox.sandbox.name, pb.SANDBOX_PHASE_ERROR)


def check_deletion(gateway, driver, sandbox):
    assert traces(gateway, driver, sandbox.id)
    gateway.client.delete(sandbox.sandbox.name, workspace=WORKSPACE)
    wait_until(lambda: not traces(gateway, driver, sandbox.id), "nothing of it is left")


def test_a_killed_qemu_is_an_error_with_the_cause_and_starts_again(gateway, driver):
    sandbox = gateway.create("killed")
    ash(sandbox, "echo kept >file; sync -f file")
    running = Output(gateway.stub.ExecSandbox(exec_request(sandbox, "sh", "-c", "echo; sleep 99")))
    running.expect(b"\n")

    os.kill(qemu_of(sandbox), signal.SIGKILL)

    with refused(StatusCode.UNAVAILABLE):
        running.finish()
    assert "QEMU was killed by signal 9" in cause_of_error(gateway, sandbox)

    start(gateway, sandbox)
    assert ash(await_ready(gateway, "killed"), "cat file") == "kept\n"

    os.kill(qemu_of(sandbox), signal.SIGTERM)
    assert "QEMU was ended by signal 15" in cause_of_error(gateway, sandbox)
    check_deletion(gateway, driver, sandbox)


def test_a_guests_panic_is_an_error_with_the_cause(gateway, driver):
    sandbox = gateway.create("panics")
    ash(sandbox, "mkdir damaged")
    stop(gateway, sandbox)
    await_phase(gateway, "panics", pb.SANDBOX_PHASE_STOPPED)

    # No command can ask for a panic, but a file system can be told to answer damage with one.
    disk = machine_folder(gateway, sandbox.id) / "disk.ext4"
    subprocess.run(["/sbin/e2fsck", "-fn", disk], check=True)
    subprocess.run(["/sbin/tune2fs", "-e", "panic", disk], check=True)
    subprocess.run(["/sbin/debugfs", "-wR", "clri /sandbox/damaged", disk], check=True)
    start(gateway, sandbox)

    with refused(StatusCode.UNAVAILABLE):
        await_ready(gateway, "panics").exec(["ls", "damaged"])
    assert "the guest's kernel panicked: EXT4-fs" in cause_of_error(gateway, sandbox)
    check_deletion(gateway, driver, sandbox)


def start_booting(gateway, name):
    created = gateway.client.create(workspace=WORKSPACE, name=name)
    wait_until(lambda: len(machine_processes(created.id)) == 2, "QEMU runs")
    return gateway.client.get_session(name, workspace=WORKSPACE)


def test_a_machine_that_is_booting_can_be_deleted(gateway, driver):
    check_deletion(gateway, driver, start_booting(gateway, "unwanted"))


def test_an_ordinary_users_machine_boots_on_through_a_kill_of_the_gateway(new_gateway, driver):
    gateway = new_gateway(*driver.flags, env=driver.env, ordinary_user=True)
    del gateway.env["OPENSHELL_VM_KERNEL"]
    shutil.copytree(guest_kernel(), gateway.state / "vm-kernel")
    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", gateway.folder], check=True)
    gateway.state.chmod(0o700)
    qemu = qemu_of(start_booting(gateway.start(), "own"))

    gateway.kill()
    sandbox = await_ready(gateway.start(), "own")

    assert ash(sandbox, "hello >file; cat file") == "musl\n"
    assert qemu_of(sandbox) == qemu
    assert status(qemu)["Uid"] == status(gateway.process.pid)["Uid"]
    assert status(qemu)["Uid"][0] != "0"
    check_deletion(gateway, driver, sandbox)


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting takes root")
def test_a_snapshot_that_fills_the_disk_harms_no_guest_that_is_writing(new_gateway, driver):
    gateway = new_gateway(*driver.flags, env=driver.env)
    gateway.state.mkdir(parents=True, mode=0o700)
    programs.run(["mount", "-t", "tmpfs", "-o", "size=1g,mode=700", "small", gateway.state])
    try:
        guest = gateway.start().create("source")
        before = ash(guest, "dd if=/dev/zero of=file bs=1M count=24; sync -f file; du file")
        used = shutil.disk_usage(gateway.state).used
        programs.run(["mount", "-o", f"remount,size={used + (20 << 20)}", gateway.state])
        writer = "while [ ! -e end ]; do echo more >new$((n += 1)) && sync -f file || break; done"
        ash(guest, f"({writer}; mv end ended) >/dev/null 2>&1 &")

        for name in ("CreateSnapshot", "ForkSandbox"):
            with refused(StatusCode.RESOURCE_EXHAUSTED, "No space left on device"):
                call(gateway.channel(), name, sandbox="source", name="more")
            assert not kept(gateway)

        end = "touch end; for n in $(seq 600); do [ -e ended ] || sleep 0.1; done"
        assert ash(guest, f"{end}; cat new* | uniq; rm ended; du file") == "more\n" + before
    finally:
        gateway.delete_sandboxes()
        gateway.stop()
        programs.run(["umount", "--lazy", gateway.state])


def test_limits_that_no_machine_can_have_are_refused(gateway):
    with refused(StatusCode.FAILED_PRECONDITION, "the host has"):
        gateway.create(spec=limited(memory="100Ti"))


def test_a_missing_or_broken_kernel_is_named(new_gateway, tmp_path):
    driver = emulated("musl", kernel=tmp_path)
    gateway = new_gateway(*driver.flags, env=driver.env).start()

    assert f"no guest kernel at {tmp_path}/vmlinux: run scripts/vm-kernel" in failure(
        gateway, IMAGE
    )
    assert "scripts/vm-kernel" in gateway.cli("doctor", "check", check=False).stdout

    (tmp_path / "vmlinux").write_bytes(b"no kernel\n" * 1000)
    assert "QEMU ended, saying: " in failure(gateway, IMAGE)


def test_the_kernels_script_names_a_missing_tool_before_it_fetches(tmp_path):
    for tool in ("dirname", "apt-get", "xz"):
        (tmp_path / tool).symlink_to(shutil.which(tool))

    command = [programs.ROOT / "scripts/vm-kernel", tmp_path / "kernel"]
    env = {"HOME": tmp_path, "PATH": tmp_path}
    result = subprocess.run(command, env=env, capture_output=True, check=False)

    assert result.returncode == 1
    assert b"zstd is missing: sudo apt-get install" in result.stderr


def test_local_and_vm_have_one_cache_of_images(new_gateway, driver):
    gateway = new_gateway("--drivers=local,vm", env=driver.env).start()

    assert IMAGE in gateway.cli("image", "list", "--driver=vm").stdout
    gateway.cli("image", "remove", "--driver=vm", IMAGE)
    assert IMAGE not in gateway.cli("image", "list", "--driver=local").stdout


def test_the_machine_that_tries_kvm_can_answer(tmp_path):
    """It has no sandbox, and is emulated here. If it could not, KVM would never be used."""
    flags = [f"--qemu={shutil.which('qemu-system-x86_64')}", f"--kernel={guest_kernel()}"]
    flags += [f"--uid={NOBODY}", f"--gid={NOBODY}", "--processors=1", "--memory=160"]
    folder = os.open(tmp_path, os.O_RDONLY)
    programs.run([programs.BIN / "nacre-vm", *flags, "--arguments=--"], stdin=folder)
    os.close(folder)
    qemu = os.pidfd_open(int((tmp_path / "process").read_text().split()[0]))

    try:
        with control_port(tmp_path) as ask:
            assert (ask(GREET), ask(STOP)) == (0, None)
    finally:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(qemu, signal.SIGKILL)
        os.close(qemu)


@pytest.fixture(scope="module")
def false_kvm(network):
    """The network's mounts are its own. There /dev/kvm, if there is one, opens but is no KVM."""
    if Path("/dev/kvm").exists():
        network.run("mount", "--bind", "/dev/null", "/dev/kvm")
    return network


def test_a_kvm_that_does_not_work_gives_way_to_emulation(false_kvm, driver):
    gateway = false_kvm.gateway(driver, env={"OPENSHELL_VM_ACCELERATOR": "auto"})

    assert ash(gateway.create(), "hello") == "musl\n"
    [warning] = [line for line in gateway.log.splitlines() if "guests are emulated" in line]
    assert "kvm" in warning.lower()
    assert list(gateway.state.glob("*/vm/trial")) == []


def test_a_kvm_that_does_not_work_is_an_error_if_nothing_else_will_do(false_kvm, driver):
    gateway = false_kvm.gateway(driver, env={"OPENSHELL_VM_ACCELERATOR": "kvm"})

    with refused(StatusCode.FAILED_PRECONDITION, "--vm-accelerator is kvm, which does not work"):
        gateway.create()
