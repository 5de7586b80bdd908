"""The kubernetes driver on a real cluster: its pods, and what becomes of them."""

import contextlib
import hashlib
import os
import random
import signal
import threading

import pytest
from grpc import RpcError, StatusCode
from openshell._proto import openshell_pb2 as pb

from harness import programs
from harness.calls import Interactive, exec_request, python, refused, sh
from harness.cluster import NODE
from harness.doors import within
from harness.gateway import WORKSPACE, wait_until
from harness.lifecycle import (
    await_phase,
    await_ready,
    failure,
    from_image,
    limited,
    start,
    stop,
    traces,
)
from harness.network import Handler, Server, allowing, decisions, status_of
from harness.processes import sleepers, start_sleeper, status, supervisor_of
from rigs.images import busybox_archive

pytestmark = [pytest.mark.kubernetes, pytest.mark.slow, pytest.mark.timeout(300)]


def pod_name(sandbox):
    return f"nacre-{sandbox.id}"


@contextlib.contextmanager
def serving_on_node(cluster):
    with within(cluster.network, Server, (NODE, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_a_pod_has_no_token_no_privilege_and_its_key_only_in_the_sidecar(driver, shared):
    spec = driver.get("pod", pod_name(shared))["spec"]
    sidecar, sandbox = spec["containers"]
    supervisor = status(supervisor_of(shared))

    assert spec["automountServiceAccountToken"] is False
    assert "hostUsers" not in spec
    assert not any(each["securityContext"]["privileged"] for each in spec["containers"])
    assert "identity" in [mount["name"] for mount in sidecar["volumeMounts"]]
    assert "identity" not in [mount["name"] for mount in sandbox["volumeMounts"]]
    assert [int(supervisor[name][0], 16) for name in ("CapPrm", "CapEff", "CapBnd")] == [0, 0, 0]

    assert sh(shared, "ls -d /identity /run/secrets /dev/nacre*/* 2>/dev/null; true") == ""
    assert "nacre-sidecar" not in sh(shared, "cat /proc/[0-9]*/cmdline; true")
    assert "KUBERNETES" not in sh(shared, "env")


def test_commands_reach_only_what_the_policy_allows(gateway, driver):
    """The cluster has no NetworkPolicy, and the pod's own network does lead to the node."""
    with serving_on_node(driver) as allowed, serving_on_node(driver) as denied:
        sandbox = gateway.create(spec=allowing({"host": NODE, "port": allowed.port}))

        for options in ([], ["--noproxy", "*"]):
            assert status_of(sandbox, f"http://{NODE}:{allowed.port}", *options) == 200
            assert status_of(sandbox, f"http://{NODE}:{denied.port}", *options) == 403

    assert (len(allowed.requests), denied.connections) == (2, 0)
    assert any(str(denied.port) in line for line in decisions(gateway, sandbox))
    assert sh(sandbox, "tail -n +2 /proc/net/route") == ""


def test_a_name_in_the_policy_resolves_and_the_clusters_do_not(gateway):
    sandbox = gateway.create(spec=allowing("api.example.com"))

    assert sandbox.exec(["getent", "hosts", "api.example.com"]).exit_code == 0
    assert sandbox.exec(["getent", "hosts", "kubernetes.default.svc"]).exit_code == 2
    assert sh(sandbox, "getent hosts $HOSTNAME").startswith("127.0.0.1")


def test_large_streams_and_terminals_cross_the_link(gateway, shared):
    data = random.Random(1).randbytes(24 << 20)

    assert sh(shared, "sha256sum", stdin=data).split()[0] == hashlib.sha256(data).hexdigest()
    assert len(python(shared, "print('x' * (24 << 20))")) == (24 << 20) + 1
    with Interactive(gateway.stub, exec_request(shared, "sh", tty=True)) as shell:
        shell.send(stdin=b"tty; exit 3\n")
        assert shell.expect(b"/dev/pts/").finish().exit_code == 3


def test_the_images_files_and_variables_are_there_and_copied_only_once(gateway, driver, tmp_path):
    (tmp_path / "note").write_text("from the image\n")
    archive = tmp_path / "seeded.tar"
    make_image = [programs.ROOT / "scripts/make-image", "--name=localhost/seeded:1", "--env=A=b c"]
    files = [
        "/bin/busybox",
        *(f"{tmp_path}/note={path}" for path in ("/sandbox/a/note", "/tmp/note")),
    ]
    programs.run([*make_image, "--output", archive, *files])
    sandbox = gateway.create(spec=from_image(driver.load_archive(archive)))

    def busybox(script):
        return sandbox.exec(["busybox", "sh", "-c", script]).stdout

    assert busybox("cat /sandbox/a/note /tmp/note; echo $A") == "from the image\n" * 2 + "b c\n"
    busybox("mv /sandbox/a /sandbox/moved")

    stop(gateway, sandbox)
    assert traces(gateway, driver, sandbox.id) == [f"persistentvolumeclaim/{pod_name(sandbox)}"]

    archive.write_bytes(busybox_archive("updated", {"bin/mark": b"updated"}))
    gateway.cli("sandbox", "update", sandbox.sandbox.name, "--image", driver.load_archive(archive))
    assert start(gateway, sandbox) == pb.SANDBOX_PHASE_READY
    assert busybox("ls /sandbox; cat /bin/mark") == "moved\nupdated"


def test_a_volume_of_the_images_cannot_cover_the_supervisor(gateway, driver, tmp_path):
    files = {"dev/nacre/nacre-supervisor": b"#!/bin/sh\necho an impostor ran\nexit 9\n"}
    archive = tmp_path / "covering.tar"
    archive.write_bytes(busybox_archive("covering", files | {"a/b/c/d": "/dev/nacre"}, "/a/b/c/d"))
    sandbox = gateway.create(spec=from_image(driver.load_archive(archive)))

    assert sandbox.exec(["id", "-u"]).stdout == "1000\n"


def test_a_pod_has_the_labels_and_annotations_of_the_template(gateway, driver):
    marks = {"labels": {"example.com/team": "a"}, "annotations": {"note": "b=c"}}
    sandbox = gateway.create(spec=pb.SandboxSpec(template=marks))
    metadata = driver.get("pod", pod_name(sandbox))["metadata"]

    assert all(metadata[kind].items() >= marks[kind].items() for kind in marks)
    with pytest.raises(RpcError, match="no-such-class"):
        gateway.create(spec=pb.SandboxSpec(template={"runtime_class_name": "no-such-class"}))


def test_a_pod_that_is_deleted_or_dies_is_an_error_with_the_cause(gateway, driver):
    sandbox = gateway.create()
    name = sandbox.sandbox.name
    sh(sandbox, "echo kept >/sandbox/file")

    os.kill(supervisor_of(sandbox), signal.SIGKILL)
    assert "stopped with status 137" in await_phase(gateway, name, pb.SANDBOX_PHASE_ERROR)
    start(gateway, sandbox)
    assert sh(await_ready(gateway, name), "cat /sandbox/file") == "kept\n"

    driver.kubectl("delete", "pod", pod_name(sandbox), "--wait=false")
    assert "pod was deleted" in await_phase(gateway, name, pb.SANDBOX_PHASE_ERROR)

    driver.kubectl("delete", "persistentvolumeclaim", pod_name(sandbox), "--wait=false")
    with refused(StatusCode.NOT_FOUND, "claim was deleted"):
        start(gateway, sandbox)

    sandbox.delete()
    assert traces(gateway, driver, sandbox.id) == []


def test_a_failed_pull_says_why(gateway):
    cause = failure(gateway, "localhost:1/missing:1")

    assert "localhost:1/missing:1" in cause
    assert "connection refused" in cause


def test_a_sandbox_outlives_a_killed_gateway(new_gateway, driver):
    gateway = new_gateway(*driver.flags, env=driver.env).start()
    sandbox = gateway.create()
    seconds, pid = start_sleeper(sandbox)

    gateway.kill()
    gateway.start()

    assert sh(await_ready(gateway, sandbox.sandbox.name), "echo back") == "back\n"
    assert sleepers(seconds) == [pid]


def test_settings_reach_the_pod_and_one_that_fits_no_node_says_why(new_gateway, driver):
    runtime = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: plain}"
    driver.kubectl("apply", "--filename=-", input=f"---\n{runtime}, handler: runc}}")
    flags = [
        "--pod-runtime-class=plain",
        "--pod-node-selector=pool=agents",
        "--pod-tolerations=dedicated=agents:NoSchedule,spot",
        "--pod-pull-secrets=login",
        "--pod-storage-class=standard",
        "--pod-volume-size=5Gi",
        "--pod-user-namespace=always",
        "--pod-schedule-seconds=6",
    ]
    gateway = new_gateway(*driver.flags, *flags, env=driver.env).start()
    spec = limited(cpu="500m", memory="128Mi")
    spec.resource_requirements.gpu.count = 2

    sandbox = gateway.client.create(workspace=WORKSPACE, spec=spec)
    wanted = ["pods,persistentvolumeclaims", f"--selector=nacre.sandbox={sandbox.id}"]
    pod, claim = wait_until(lambda: len(both := driver.get(*wanted)["items"]) == 2 and both, "made")
    pod, claim = pod["spec"], claim["spec"]

    assert (pod["runtimeClassName"], pod["hostUsers"]) == ("plain", False)
    assert pod["nodeSelector"] == {"pool": "agents"}
    assert pod["tolerations"][:2] == [
        {"key": "dedicated", "operator": "Equal", "value": "agents", "effect": "NoSchedule"},
        {"key": "spot", "operator": "Exists"},
    ]
    assert pod["imagePullSecrets"] == [{"name": "login"}]
    limits = pod["containers"][1]["resources"]["limits"]
    assert limits == {"cpu": "500m", "memory": str(128 << 20), "nvidia.com/gpu": "2"}
    assert claim["resources"]["requests"] == {"storage": "5Gi"}

    cause = await_phase(gateway, sandbox.name, pb.SANDBOX_PHASE_ERROR)
    assert "unschedulable" in cause
    assert "didn't match Pod's node affinity/selector" in cause


def test_it_does_without_a_user_namespace_where_the_node_has_none(new_gateway, driver):
    gateway = new_gateway(*driver.flags, "--pod-user-namespace=auto", env=driver.env).start()

    assert sh(gateway.create(), "echo hi") == "hi\n"
    assert "pods will have no user namespace" in gateway.log
    assert "users of its own" in gateway.cli("doctor", "check").stdout


def test_a_pod_that_the_cluster_forbids_is_refused_at_once(new_gateway, driver):
    gateway = new_gateway(*driver.flags, "--pod-runtime-class=absent", env=driver.env).start()

    with refused(StatusCode.FAILED_PRECONDITION, 'RuntimeClass "absent" not found'):
        gateway.create()
    assert gateway.client.list_all(workspace=WORKSPACE) == []


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--kubeconfig=/absent", "no kubeconfig at /absent"),
        ("--sandbox-namespace=../x", "not a namespace's name"),
        ("--link-address=nacre.svc", "not HOST:PORT"),
        ("--link-host=a b", "--link-host"),
        ("--pod-node-selector=pool", "KEY=VALUE"),
        ("--pod-tolerations=:NoSchedule", "--pod-tolerations"),
        ("--pod-volume-size=big", "--pod-volume-size"),
        ("--pod-user-namespace=yes", "auto, always, never"),
    ],
)
def test_a_bad_setting_stops_the_start(new_gateway, driver, flag, complaint):
    assert complaint in new_gateway(*driver.flags, flag, env=driver.env).fail_to_start()
