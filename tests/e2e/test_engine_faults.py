"""An engine that stops, hangs or fills its disk. Each is this file's own, with little room."""

import contextlib

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness import snapshots
from harness.calls import refused
from harness.engines import running_engine
from harness.gateway import WORKSPACE, Gateway, wait_until
from harness.lifecycle import await_ready, failure, traces
from harness.schema import call

pytestmark = pytest.mark.every_engine


@pytest.fixture(scope="module")
def driver(request):
    with running_engine(request.param.replace("_", "-"), image="musl", disk="20m") as engine:
        yield engine


@pytest.fixture(scope="module")
def gateway(driver):
    """It has a second driver, which is to work on whatever happens to the first."""
    flags = ["--drivers", f"{driver.name},local", "--sandbox-image=localhost/musl"]
    with contextlib.closing(Gateway(*flags, env=driver.env)) as gateway:
        yield gateway.start()


@contextlib.contextmanager
def away(driver, leave="stop", come_back="start"):
    driver.rig(leave)
    try:
        yield
    finally:
        driver.rig(come_back)


def health(gateway):
    return gateway.stub.GetGatewayInfo(pb.GetGatewayInfoRequest()).status


def test_a_stopped_engine_is_named_and_all_goes_on_when_it_returns(gateway, driver):
    kept, deleted = gateway.create("kept"), gateway.create("deleted")
    kept.exec(["touch", "file"])

    with away(driver):
        with refused(StatusCode.UNAVAILABLE, "does not answer", "api.sock", "systemctl"):
            gateway.create()
        with refused(StatusCode.UNAVAILABLE, "does not answer"):
            deleted.delete()
        assert health(gateway) == pb.SERVICE_STATUS_DEGRADED

    assert await_ready(gateway, "kept").exec(["ls"]).stdout == "file\n"
    wait_until(lambda: gateway.client.list_ids(workspace=WORKSPACE) == [kept.id], "one is gone")
    assert traces(gateway, driver, deleted.id) == []
    assert health(gateway) == pb.SERVICE_STATUS_HEALTHY


def test_a_gateway_starts_without_its_engine_and_finds_it_later(gateway, driver):
    name = gateway.create().sandbox.name

    with away(driver):
        gateway.restart()
        assert health(gateway) == pb.SERVICE_STATUS_DEGRADED

    assert await_ready(gateway, name).exec(["hello"]).stdout == "musl\n"


def test_a_hung_engine_is_named_and_its_sandboxes_work_on(gateway, driver, sandbox):
    with away(driver, "freeze", "thaw"):
        with refused(StatusCode.UNAVAILABLE, "does not answer"):
            gateway.create()
        assert sandbox.exec(["hello"]).stdout == "musl\n"

    assert gateway.create().exec(["hello"]).stdout == "musl\n"


def test_a_full_disk_is_named_and_other_sandboxes_work_on(gateway, driver, sandbox):
    driver.rig("registries")

    assert "no space left on device" in failure(gateway, "127.0.0.1:5000/large")

    assert sandbox.exec(["hello"]).stdout == "musl\n"
    assert gateway.create().exec(["hello"]).stdout == "musl\n"


def test_a_snapshot_on_a_full_disk_is_named_and_leaves_nothing(gateway, driver, sandbox):
    fill = "dd if=/dev/urandom of=file bs=1M count=10"
    assert sandbox.exec(["sh", "-c", fill]).exit_code == 0

    with refused(StatusCode.RESOURCE_EXHAUSTED, "no space left on device"):
        call(gateway.channel(), "CreateSnapshot", sandbox=sandbox.sandbox.name, name="large")

    assert snapshots.listed(gateway) == {}
    wait_until(lambda: not snapshots.kept(gateway, driver), "nothing is left")
    assert sandbox.exec(["rm", "file"]).exit_code == 0
