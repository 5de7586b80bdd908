"""Sandboxes from a root file system that is staged as a tar."""

import gzip
import time
from pathlib import Path

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.approvals import Agent
from harness.calls import refused
from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.lifecycle import await_ready, from_image, start, stop
from harness.machines import emulated
from rigs.images import busybox, tar

ROOT = tar(busybox("cat") | {"bin/mark": b"staged"})
SIZE = len(ROOT)


def begin(gateway, size=SIZE, name="root.tar"):
    request = pb.BeginRootfsTarStagingRequest(
        workspace_scope=SCOPE, file_name=name, size_bytes=size
    )
    return gateway.stub.BeginRootfsTarStaging(request)


def staged(gateway):
    slot = begin(gateway)
    Path(slot.upload_path).write_bytes(ROOT)
    return slot


def config(slot, driver="local"):
    return {driver: {"rootfs_tar_staging_token": slot.staging_token}}


def spec(slot, driver="local", **template):
    return pb.SandboxSpec(template={"driver_config": config(slot, driver), **template})


def mark(sandbox):
    return sandbox.exec(["/bin/cat", "/bin/mark"]).stdout


def test_a_staged_root_serves_one_sandbox_and_goes_with_its_last_copy(new_gateway):
    gateway = new_gateway().start()
    slot = staged(gateway)
    assert slot.max_bytes > SIZE
    assert slot.expiration_time.seconds > time.time()

    sandbox = gateway.create("first", spec=spec(slot))
    assert mark(sandbox) == "staged"
    assert not Path(slot.upload_path).exists()
    with refused(StatusCode.FAILED_PRECONDITION, "used up"):
        gateway.create(spec=spec(slot))

    stop(gateway, sandbox)
    gateway.kill()
    start(gateway.start(), sandbox)
    assert mark(await_ready(gateway, "first")) == "staged"
    gateway.cli("sandbox", "fork", "first", "second")
    gateway.cli("sandbox", "delete", "first")
    assert mark(await_ready(gateway, "second")) == "staged"

    unpacked = Path(slot.upload_path).parents[1] / "unpacked"
    assert len(list(unpacked.iterdir())) == 1
    gateway.cli("sandbox", "delete", "second")
    wait_until(lambda: not list(unpacked.iterdir()), "the image is gone")


@pytest.mark.long
@pytest.mark.usefixtures("vm_driver")
@pytest.mark.timeout(300)
def test_a_machine_boots_from_a_staged_root(new_gateway):
    driver = emulated("musl")
    gateway = new_gateway(*driver.flags, env=driver.env).start()
    assert mark(gateway.create(spec=spec(staged(gateway), "vm"))) == "staged"


def test_a_request_at_fault_leaves_the_token_for_another_try(gateway):
    slot = begin(gateway)
    with refused(StatusCode.FAILED_PRECONDITION, "no file was written"):
        gateway.create(spec=spec(slot))
    Path(slot.upload_path).write_bytes(ROOT[:-1])
    with refused(StatusCode.FAILED_PRECONDITION, "were announced"):
        gateway.create(spec=spec(slot))

    Path(slot.upload_path).write_bytes(ROOT)
    with refused(StatusCode.INVALID_ARGUMENT, "or an image"):
        gateway.create(spec=spec(slot, image="localhost/other"))
    with refused(StatusCode.INVALID_ARGUMENT, "driver_config"):
        gateway.create(spec=spec(slot, "vm"))
    with refused(StatusCode.INVALID_ARGUMENT, "name"):
        gateway.create("Not a name", spec=spec(slot))
    assert mark(gateway.create(spec=spec(slot))) == "staged"


def test_a_token_is_for_its_caller_and_workspace(gateway):
    slot = staged(gateway)
    flag = "--driver-config-json=" + str(config(slot)).replace("'", '"')
    gateway.cli("workspace", "create", "--name=elsewhere")

    assert "gave you" in Agent(gateway).refusal("sandbox", "create", flag)
    with refused(StatusCode.FAILED_PRECONDITION, "gave you"):
        gateway.client.create(workspace="elsewhere", spec=spec(slot))
    gateway.client.create(workspace=WORKSPACE, spec=spec(slot))


def test_a_staged_image_cannot_be_had_by_its_name(new_gateway):
    gateway = new_gateway().start()
    slot = staged(gateway)
    gateway.create(spec=spec(slot))
    image = f"localhost/staged-root:{Path(slot.upload_path).name}"
    gateway.cli("workspace", "create", "--name=elsewhere")

    with refused(StatusCode.INVALID_ARGUMENT, "cannot be named"):
        gateway.client.create(workspace="elsewhere", spec=from_image(image))

    template = {"metadata": {"name": "named"}, "spec": {"workload": {"image": image}}}
    with refused(StatusCode.INVALID_ARGUMENT, "cannot be named"):
        gateway.stub.CreateSandboxTemplate(
            pb.CreateSandboxTemplateRequest(workspace_scope=SCOPE, template=template)
        )

    stop(gateway, gateway.create("other"))
    update = gateway.cli("sandbox", "update", "other", "--image", image, check=False)
    assert "cannot be named" in update.stderr


@pytest.mark.parametrize(
    ("size", "name", "field"),
    [(0, "a", "size_bytes"), (11 << 30, "a", "size_bytes"), (1, "../a", "file_name")],
)
def test_a_bad_size_or_name_is_refused(gateway, size, name, field):
    with refused(StatusCode.INVALID_ARGUMENT, field):
        begin(gateway, size, name)


def test_a_caller_has_few_unused_tokens(new_gateway):
    gateway = new_gateway().start()
    slots = [staged(gateway) for _ in range(4)]
    with refused(StatusCode.RESOURCE_EXHAUSTED, "4 unused"):
        begin(gateway)

    gateway.create(spec=spec(slots[0]))
    begin(gateway)


def test_the_cli_stages_an_archive_and_says_what_is_wrong_with_a_bad_one(gateway, tmp_path):
    good, bad = tmp_path / "root.tar.gz", tmp_path / "bad.tar"
    good.write_bytes(gzip.compress(ROOT, 1))
    bad.write_bytes(b"no archive" * 100)
    create = ("sandbox", "create", "--no-keep", "--from")

    assert "staged" in gateway.cli(*create, good, "--", "/bin/cat", "/bin/mark").stdout.split()
    assert "cannot load the staged root" in gateway.cli(*create, bad, check=False).stderr
    assert "cannot open" in gateway.cli(*create, tmp_path / "absent.tar", check=False).stderr
