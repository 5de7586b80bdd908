"""Limits on the local driver, which only root can count on having."""

import contextlib
import os
from pathlib import Path

import grpc
import pytest
from openshell._proto import openshell_pb2 as pb

from harness.calls import refused, sh
from harness.gateway import WORKSPACE

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="cgroups and loop devices take root")

BUSY_SHARE = """
import time
wall, cpu = time.monotonic(), time.process_time()
while time.process_time() < cpu + 0.1:
    pass
print((time.process_time() - cpu) / (time.monotonic() - wall))
"""


def limited(limits):
    return pb.SandboxSpec(template={"resources": {"limits": limits}})


def cgroups_of(sandbox):
    name = f"nacre-{sandbox.sandbox.id}"
    return [*Path("/sys/fs/cgroup").glob(name), *Path("/sys/fs/cgroup").glob(f"*/{name}")]


def stop_and_start(gateway, sandbox):
    sandbox.stop()
    gateway.client.wait_stopped(sandbox.sandbox.name, workspace=WORKSPACE)
    assert not cgroups_of(sandbox)
    sandbox.start()
    gateway.client.wait_ready(sandbox.sandbox.name, workspace=WORKSPACE)


@needs_root
def test_a_command_over_the_memory_limit_is_killed_alone(gateway):
    sandbox = gateway.create(spec=limited({"memory": "128Mi"}))

    for _ in range(2):
        assert sandbox.exec(["python3", "-c", "b'x' * (32 << 20)"]).exit_code == 0
        result = sandbox.exec(["python3", "-c", "size = 512 << 20; b'x' * size"])
        assert result.exit_code == 137
        assert "memory" in result.stderr
        stop_and_start(gateway, sandbox)


@needs_root
def test_shared_memory_cannot_take_all_of_the_limit(gateway):
    sandbox = gateway.create(spec=limited({"memory": "128Mi"}))

    assert "No space" in sandbox.exec(["cp", "/dev/zero", "/dev/shm/full"]).stderr
    assert sh(sandbox, "echo alive") == "alive\n"


@needs_root
def test_a_cpu_limit_holds_a_busy_loop_back(gateway):
    sandbox = gateway.create(spec=limited({"cpu": "200m"}))
    assert float(sandbox.exec(["python3", "-c", BUSY_SHARE]).stdout) < 0.4


@needs_root
def test_a_disk_limit_covers_both_folders_and_keeps_the_files(gateway):
    sandbox = gateway.create(spec=limited({"ephemeral-storage": "32Mi"}))
    sh(sandbox, "echo kept > note && head -c 16M /dev/zero > /tmp/half")

    stop_and_start(gateway, sandbox)
    assert "No space" in sandbox.exec(["cp", "/tmp/half", "other-half"]).stderr
    assert sh(sandbox, "cat note") == "kept\n"

    sandbox.delete()
    for path in Path("/sys/block").glob("loop*/loop/backing_file"):
        with contextlib.suppress(OSError):  # another test's may go meanwhile
            assert sandbox.sandbox.id not in path.read_text()


@needs_root
def test_a_later_gateway_removes_the_cgroups(new_gateway):
    gateway = new_gateway().start()
    sandbox = gateway.create(spec=limited({"cpu": "1", "memory": "128Mi"}))

    gateway.kill()
    assert cgroups_of(sandbox)
    gateway.start().delete_sandboxes()
    assert not cgroups_of(sandbox)


@needs_root
def test_an_ordinary_user_is_told_what_cannot_be_enforced(new_gateway):
    gateway = new_gateway(ordinary_user=True).start()

    for name, reason in [("cpu", "cgroup"), ("memory", "cgroup"), ("ephemeral-storage", "root")]:
        with refused(grpc.StatusCode.FAILED_PRECONDITION, "cannot be enforced", reason):
            gateway.create(spec=limited({name: "1" if name == "cpu" else "1Gi"}))


@pytest.mark.parametrize("name", ["memory", "ephemeral-storage"])
def test_a_limit_too_small_to_start_in_is_refused(gateway, name):
    with refused(grpc.StatusCode.INVALID_ARGUMENT, "too small"):
        gateway.create(spec=limited({name: "512"}))
