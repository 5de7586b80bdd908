"""UpdateSandbox and `sandbox update`."""

import json
import uuid

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb
from openshell._proto import openshell_pb2_grpc

from harness.approvals import Agent, decide, guarded
from harness.calls import refused, sh
from harness.gateway import SCOPE
from harness.lifecycle import await_ready, from_image, start, stop
from rigs.images import load_busybox


def update(gateway, sandbox, **fields):
    request = pb.UpdateSandboxRequest(workspace_scope=SCOPE, name=sandbox.sandbox.name, **fields)
    return openshell_pb2_grpc.SandboxUpdatesStub(gateway.channel()).UpdateSandbox(request).sandbox


def described(gateway, sandbox):
    request = pb.GetSandboxRequest(workspace_scope=SCOPE, name=sandbox.sandbox.name)
    return gateway.stub.GetSandbox(request).sandbox


def started(gateway, sandbox):
    start(gateway, sandbox)
    return await_ready(gateway, sandbox.sandbox.name)


@pytest.fixture(scope="module")
def resting(gateway):
    sandbox = gateway.create(labels={"old": "1"})
    stop(gateway, sandbox)
    return sandbox


@pytest.mark.local_and_docker
def test_the_next_start_has_the_new_command_and_variables_and_the_old_files(gateway):
    sandbox = gateway.create(spec=pb.SandboxSpec(environment={"GONE": "1", "MODE": "old"}))
    sh(sandbox, "echo kept > file")
    with refused(StatusCode.FAILED_PRECONDITION, "Ready", "stop it"):
        update(gateway, sandbox, labels={})
    stop(gateway, sandbox)

    command = ["sh", "-c", 'echo "$MODE$GONE $0" > said; exec sleep 1000', "argument"]
    changed = update(
        gateway, sandbox, command={"argv": command}, environment={"values": {"MODE": "new"}}
    )
    assert (changed.metadata.id, changed.status.phase) == (sandbox.id, pb.SANDBOX_PHASE_STOPPED)

    script = "until [ -s said ]; do sleep 0.01; done; cat file said; echo $MODE"
    assert sh(started(gateway, sandbox), script, timeout_seconds=60) == "kept\nnew argument\nnew\n"


def test_a_map_is_replaced_whole_but_for_the_gateways_annotations(gateway, resting):
    update(gateway, resting, labels={"values": {"new": "2"}}, annotations={"values": {"a": "1"}})
    metadata = described(gateway, resting).metadata
    assert metadata.labels == {"new": "2"}

    sent_back = update(gateway, resting, annotations={"values": {**metadata.annotations, "b": "2"}})
    assert sent_back.metadata.annotations == {"a": "1", "b": "2", "nacre/driver": "local"}
    assert sent_back.metadata.labels == {"new": "2"}
    assert update(gateway, resting, annotations={}).metadata.annotations.keys() == {"nacre/driver"}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "at least one"),
        ({"image": ""}, "image"),
        ({"image": "localhost/any"}, "system folders"),
        ({"command": {"argv": [""]}}, "command"),
        ({"environment": {"values": {"OPENSHELL_X": "1"}}}, "reserved"),
        ({"environment": {"values": {f"V{i}": "x" * 100_000 for i in range(11)}}}, "bytes"),
        ({"labels": {"values": {"a b": "c"}}}, "labels"),
        ({"annotations": {"values": {"nacre/mounts": "/srv:/srv"}}}, "nacre/mounts"),
        ({"annotations": {"values": {"nacre/driver": "docker"}}}, "nacre/driver"),
    ],
)
def test_a_bad_update_is_refused_and_changes_nothing(gateway, resting, fields, words):
    before = described(gateway, resting)
    with refused(StatusCode.INVALID_ARGUMENT, words):
        update(gateway, resting, **fields)
    assert described(gateway, resting) == before


def test_a_stale_version_is_refused_and_a_retry_answered(gateway, resting):
    version = described(gateway, resting).metadata.resource_version
    fields = {"labels": {}, "expected_resource_version": version}
    request_id = str(uuid.uuid4())

    first = update(gateway, resting, request_id=request_id, **fields)
    assert first.metadata.resource_version > version
    assert update(gateway, resting, request_id=request_id, **fields) == first
    with refused(StatusCode.ABORTED, "resource version"):
        update(gateway, resting, **fields)


def test_another_image_lies_under_the_files_and_outlasts_the_gateway(new_gateway):
    gateway = new_gateway("--image-pull-policy=never").start()
    one, two = (
        load_busybox(gateway, n, {"app": None, "bin/mark": n.encode()}) for n in ("one", "two")
    )
    sandbox = gateway.create(spec=from_image(one))
    assert sandbox.exec(["cp", "/bin/mark", "kept"]).exit_code == 0
    stop(gateway, sandbox)

    with refused(StatusCode.NOT_FOUND, "localhost/missing"):
        update(gateway, sandbox, image="localhost/missing", labels={"values": {"a": "b"}})
    assert described(gateway, sandbox).metadata.labels == {}
    assert "in use" in gateway.cli("image", "remove", one, check=False).stderr

    gateway.cli("sandbox", "update", sandbox.sandbox.name, "--image", two)
    gateway.kill()
    gateway.start().cli("image", "remove", one)
    assert described(gateway, sandbox).spec.template.image == two
    assert started(gateway, sandbox).exec(["cat", "kept", "/bin/mark"]).stdout == "onetwo"
    assert "in use" in gateway.cli("image", "remove", two, check=False).stderr


def test_an_engine_refuses_another_image(new_gateway, docker_driver):
    gateway = new_gateway(*docker_driver.flags, env=docker_driver.env).start()
    sandbox = gateway.create()
    stop(gateway, sandbox)
    with refused(StatusCode.INVALID_ARGUMENT, "image", "cannot give a sandbox another"):
        update(gateway, sandbox, image="localhost/other")


def test_the_cli_changes_single_entries(gateway):
    gateway.cli("sandbox", "create", "--name=edited", "--env=A=1", "--env=B=2", "--label=x=1")
    gateway.cli("sandbox", "stop", "edited")
    flags = ["--env=C=3", "--remove-env=A", "--label=y=2", "--annotation=note=hello"]
    gateway.cli("sandbox", "update", "edited", *flags, "--", "touch", "ran")
    warned = gateway.cli("sandbox", "update", "edited", "--no-command", "--env=MY_TOKEN=1")
    assert "MY_TOKEN looks like a credential" in warned.stderr
    assert '"Z"' in gateway.cli("sandbox", "update", "--remove-label=Z", check=False).stderr

    gateway.cli("sandbox", "start", "edited")
    shown = json.loads(gateway.cli("sandbox", "get", "edited", "-ojson").stdout)
    assert (shown["labels"], shown["annotations"]["note"]) == ({"x": "1", "y": "2"}, "hello")
    assert sh(await_ready(gateway, "edited"), "echo $A$B$C; ls") == "23\n"


def test_under_approval_only_an_admin_changes_what_commands_mean(gateway):
    name, agent = guarded(gateway), Agent(gateway)
    agent.cli("sandbox", "stop", name)

    for flag in ("--env=PATH=/tmp", "--image=localhost/mine"):
        assert "admin" in agent.refusal("sandbox", "update", name, flag)
    agent.cli("sandbox", "update", name, "--label=a=b")
    gateway.cli("sandbox", "update", name, "--env=PATH=/tmp")


def test_an_approver_is_not_shown_one_members_main_process_as_anothers(gateway):
    owner, other = Agent(gateway), Agent(gateway)
    name = guarded(owner)
    owner.cli("sandbox", "stop", name)

    assert "its owner" in other.refusal("sandbox", "update", name, "--", "echo", "theirs")
    owner.cli("sandbox", "update", name, "--", "echo", "mine")
    other.cli("sandbox", "start", name)
    request = decide(gateway, name, "reject")
    assert (request["caller"], request["command"]) == (owner.name, ["echo", "mine"])
