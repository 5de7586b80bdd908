"""The kubernetes driver when the API server throttles, pages, forgets and restarts.

The server is the rig's spare one, so that killing it disturbs no other test.
"""

import contextlib
import json
import re
import uuid

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.api_front import Front, write_kubeconfig
from harness.calls import refused, sh
from harness.cluster import NODE, SPARE_PORT
from harness.gateway import wait_until
from harness.lifecycle import await_phase, await_ready, traces

pytestmark = [pytest.mark.kubernetes, pytest.mark.timeout(300)]


@pytest.fixture(scope="module")
def spare(driver):
    driver.rig("start")
    yield
    driver.rig("stop")


@pytest.fixture
def front(driver, spare):
    with contextlib.closing(Front(driver)) as front:
        yield front


@pytest.fixture
def fronted(front, new_gateway, driver, tmp_path):
    """A gateway that is not yet started."""
    kubeconfig = write_kubeconfig(tmp_path / "config", {"server": front.url}, {})
    return new_gateway(*driver.flags, kubeconfig, f"--link-host={NODE}", env=driver.env)


def leak(driver, gateway, count):
    """Makes the objects of sandboxes that the gateway has no record of. Their pods fit no node."""
    [folder] = gateway.state.glob("*/kubernetes")
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    pod = {"containers": [{"name": "none", "image": "none"}], "nodeSelector": {"no": "node"}}
    labels = {"nacre.gateway": folder.parent.name}
    names = [f"nacre-{uuid.uuid4()}" for _ in range(count)]
    items = [
        {"apiVersion": "v1", "kind": kind, "metadata": {"name": n, "labels": labels}, "spec": spec}
        for n in names
        for kind, spec in (("PersistentVolumeClaim", claim), ("Pod", pod))
    ]
    driver.kubectl(
        "create", "-f-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    )
    return f"nacre.gateway={folder.parent.name}"


def test_lists_are_read_to_their_last_page_and_leaks_removed(fronted, front, driver):
    fronted.start().stop()
    label = leak(driver, fronted, 3)
    front.rewrite = lambda path: re.sub(r"limit=\d+", "limit=1", path)
    front.seen.clear()

    fronted.start()

    wait_until(lambda: not driver.objects(label), "the leaks are removed", timeout=60)
    assert len(front.asked("persistentvolumeclaims?")) >= 3
    assert front.asked("watch=true")


def test_the_watch_and_a_create_get_past_410_and_429(fronted, front):
    throttled, stale = set(), []

    def throttle_the_first_of_each_kind(method, path):
        kind = (method, "watch=true" in path)
        return kind not in throttled and not throttled.add(kind)

    def make_the_first_watch_stale(path):
        if "watch=true" not in path or stale:
            return path
        stale.append(path)
        return re.sub(r"resourceVersion=\d+", "resourceVersion=1", path)

    front.throttles, front.rewrite = throttle_the_first_of_each_kind, make_the_first_watch_stale
    fronted.start()
    wait_until(lambda: len(front.asked("watch=true")) >= 3, "the watch is open again")
    sandbox = fronted.create()

    held_back, gone, lasting = front.asked("watch=true")
    assert gone.time - held_back.time >= 1
    assert b'"code":410' in front.answered
    assert any(gone.time < listing.time < lasting.time for listing in front.asked("limit="))
    assert re.search(rb'"type":"ADDED".*' + sandbox.id.encode(), front.answered)
    assert "WARN" not in fronted.log


def test_a_user_namespace_that_is_required_is_not_silently_lost(
    front, new_gateway, driver, tmp_path
):
    kubeconfig = write_kubeconfig(tmp_path / "config", {"server": front.url}, {})
    flags = [kubeconfig, f"--link-host={NODE}", "--pod-user-namespace=always"]
    front.amend = lambda body: body.replace(b'"hostUsers":false,', b"")
    gateway = new_gateway(*driver.flags, *flags, env=driver.env).start()

    with refused(StatusCode.FAILED_PRECONDITION, "ignores a pod's hostUsers"):
        gateway.create()


@pytest.mark.usefixtures("spare")
def test_sandboxes_work_through_a_restart_of_the_api_server(new_gateway, driver, tmp_path):
    cluster = {
        "server": f"https://{NODE}:{SPARE_PORT}",
        "certificate-authority": str(driver.folder / "cert.pem"),
    }
    kubeconfig = write_kubeconfig(tmp_path / "config", cluster, {"token": driver.token})
    gateway = new_gateway(*driver.flags, kubeconfig, env=driver.env).start()
    kept, doomed = gateway.create("kept"), gateway.create("doomed")

    driver.rig("stop")
    try:
        assert sh(kept, "echo one") == "one\n"
        with refused(StatusCode.UNAVAILABLE, "cannot reach the cluster"):
            gateway.create()
        with refused(StatusCode.UNAVAILABLE, "cannot reach the cluster"):
            doomed.delete()

        gateway.restart()
        assert sh(await_ready(gateway, "kept"), "echo two") == "two\n"
    finally:
        driver.rig("start")

    wait_until(lambda: not traces(gateway, driver, doomed.id), "the delete is finished", timeout=60)
    assert "the cluster answers again" in gateway.log
    driver.kubectl("delete", "pod", f"nacre-{kept.id}", "--wait=false")
    assert "pod was deleted" in await_phase(gateway, "kept", pb.SANDBOX_PHASE_ERROR)
