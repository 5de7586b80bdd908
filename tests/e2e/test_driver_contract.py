"""What every driver promises, whatever it puts a sandbox in."""

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.calls import python, refused, sh
from harness.gateway import WORKSPACE, wait_until
from harness.lifecycle import await_ready, limited, phase, start, stop, traces
from harness.machines import machine_processes
from harness.processes import sleepers, status, unique_seconds

pytestmark = [
    pytest.mark.every_driver,
    pytest.mark.both_podmans,
    pytest.mark.every_engine,
    pytest.mark.external,
    pytest.mark.kubernetes,
    pytest.mark.vm,
]


def on_host(sandbox, seconds):
    """The host's ids of what runs `sleep SECONDS`: that process, or the QEMU that it is in."""
    qemu = machine_processes(sandbox.id).get("qemu-system-x86")
    return [qemu] if qemu else sleepers(seconds)


def command_lines(sandbox):
    return sh(sandbox, "cat /proc/[0-9]*/cmdline; true")


def start_sleeper(sandbox):
    """Leaves a process in the background. Returns its argument and its id on the host."""
    seconds = unique_seconds()
    sh(sandbox, f"sleep {seconds} &")
    wait_until(lambda: f"sleep\0{seconds}" in command_lines(sandbox), "the process runs")
    [pid] = on_host(sandbox, seconds)
    return seconds, pid


def enforces(gateway, resource):
    [driver] = gateway.stub.GetGatewayInfo(pb.GetGatewayInfoRequest()).compute_drivers
    return getattr(driver.capabilities.resource_capabilities, resource).limit_supported


def limited_or_refused(gateway, **limit):
    """A sandbox under the limit, or None if the driver refuses it with the reason."""
    [resource] = limit
    if enforces(gateway, resource):
        return gateway.create(spec=limited(**limit))

    with refused(StatusCode.FAILED_PRECONDITION, "cgroup"):
        gateway.create(spec=limited(**limit))
    return None


def test_the_gateway_names_the_driver_and_finds_it_healthy(gateway, driver):
    info = gateway.stub.GetGatewayInfo(pb.GetGatewayInfoRequest())

    assert info.status == pb.SERVICE_STATUS_HEALTHY
    assert [found.name for found in info.compute_drivers] == [driver.name]
    assert info.compute_drivers[0].capabilities.driver_version


def test_a_command_has_no_privilege_no_network_and_no_link(sandbox):
    _, pid = start_sleeper(sandbox)
    seen = status(pid)

    assert "0" not in seen["Uid"] + seen["Gid"]
    assert [int(seen[name][0], 16) for name in ("CapPrm", "CapEff", "CapAmb")] == [0, 0, 0]
    assert (seen["NoNewPrivs"], seen["Seccomp"]) == (["1"], ["2"])
    inside = sh(sandbox, "grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status | cut -f 2")
    assert [int(value, 16) for value in inside.split()] == [0, 1, 2]
    assert python(sandbox, "import socket; print(socket.if_nameindex())") == "[(1, 'lo')]\n"
    assert sh(sandbox, "find /dev /run /tmp /var -type s 2>/dev/null; true") == ""
    assert sandbox.exec(["sh", "-c", "test -e /dev/nacre*/link"]).exit_code == 1


def test_sandboxes_share_neither_files_nor_processes(gateway, sandbox):
    sh(sandbox, "touch /sandbox/mine /tmp/mine /dev/shm/mine")
    seconds, _ = start_sleeper(sandbox)

    other = gateway.create()

    assert sh(other, "find /sandbox /tmp /dev/shm -name mine") == ""
    assert seconds not in command_lines(other)


def test_suspend_keeps_processes_stop_ends_them_and_start_finds_the_files(gateway, driver, sandbox):
    sh(sandbox, "echo one >/sandbox/file; echo two >/tmp/file")
    seconds, _ = start_sleeper(sandbox)

    assert sandbox.suspend().phase == pb.SANDBOX_PHASE_SUSPENDED
    assert sandbox.resume().phase == pb.SANDBOX_PHASE_READY
    assert f"sleep\0{seconds}" in command_lines(sandbox)

    assert stop(gateway, sandbox) == stop(gateway, sandbox) == pb.SANDBOX_PHASE_STOPPED
    assert on_host(sandbox, seconds) == []
    with refused(StatusCode.FAILED_PRECONDITION, "Stopped"):
        sandbox.exec(["true"])

    if driver.name == "vm":  # An emulated boot can outlast the call's patience.
        start(gateway, sandbox)
        await_ready(gateway, sandbox.sandbox.name)
    assert start(gateway, sandbox) == start(gateway, sandbox) == pb.SANDBOX_PHASE_READY
    assert sh(sandbox, "cat /sandbox/file /tmp/file") == "one\ntwo\n"


@pytest.mark.parametrize("state", ["running", "stopped"])
def test_delete_leaves_nothing(gateway, driver, state):
    sandbox = gateway.create()
    sh(sandbox, "mkdir -p /sandbox/a/b; touch /sandbox/a/b/c; chmod 0 /sandbox/a/b /sandbox/a")
    seconds, _ = start_sleeper(sandbox)
    assert traces(gateway, driver, sandbox.id)

    if state == "stopped":
        stop(gateway, sandbox)
    sandbox.delete()

    assert on_host(sandbox, seconds) == []
    assert traces(gateway, driver, sandbox.id) == []


def test_a_command_killed_for_memory_says_so_and_the_sandbox_lives_on(gateway):
    if sandbox := limited_or_refused(gateway, memory="64Mi"):
        seconds, pid = start_sleeper(sandbox)

        result = sandbox.exec(["python3", "-c", "b'x' * (256 << 20)"])

        assert result.exit_code == 137
        assert "memory" in result.stderr
        assert python(sandbox, "print(len(b'x' * (16 << 20)))") == f"{16 << 20}\n"
        assert phase(gateway, sandbox) == pb.SANDBOX_PHASE_READY
        assert on_host(sandbox, seconds) == [pid]
        assert seconds in command_lines(sandbox)


def test_shared_memory_is_ample_but_cannot_take_all_of_a_limit(gateway, sandbox):
    size = "echo $(($(stat --file-system --format='%b * %S' /dev/shm) >> 20))"

    assert sh(sandbox, size) == "1024\n"
    if small := limited_or_refused(gateway, memory="64Mi"):
        assert sh(small, size) == "32\n"


def test_a_cpu_limit_holds_a_command_back(gateway):
    spin = """TIMEFORMAT='%R %U %S'; { time timeout 1 sh -c 'while :; do :; done'; } 2>&1; true"""

    if sandbox := limited_or_refused(gateway, cpu="200m"):
        elapsed, user, system = map(float, sh(sandbox, spin).split())

        # The kernel grants the time in periods of 100 ms, and each end may cut into one more.
        assert user + system <= 0.2 * (elapsed + 0.3)


def test_a_disk_limit_is_enforced_or_refused(gateway):
    result = gateway.cli("sandbox", "create", "--name=small", "--disk=32Mi", check=False)

    if result.returncode != 0:
        assert "disk limit" in result.stderr
        assert "small" not in [found.name for found in gateway.client.list_all(workspace=WORKSPACE)]
    else:
        sandbox = gateway.client.get_session("small", workspace=WORKSPACE)
        assert "No space" in sandbox.exec(["sh", "-c", "head -c 64M /dev/zero >file"]).stderr


def test_a_gpu_that_is_not_there_is_refused(gateway):
    result = gateway.cli("sandbox", "create", "--gpu=64", check=False)

    assert result.returncode != 0
    assert "gpu" in result.stderr.lower()


def test_processes_are_capped_and_the_sandbox_recovers(new_gateway, driver):
    gateway = new_gateway(*driver.flags, "--sandbox-max-processes=40", env=driver.env).start()
    sandbox = gateway.create()
    fork_until_refused = """
        import os, signal
        children = []
        try:
            while len(children) < 200:
                children.append(os.fork() or signal.pause())
        except BlockingIOError:
            pass
        for child in children:
            os.kill(child, signal.SIGKILL)
            os.wait()
        print(len(children))
    """

    assert 30 <= int(python(sandbox, fork_until_refused)) <= 60
    assert sh(sandbox, "echo hi") == "hi\n"
