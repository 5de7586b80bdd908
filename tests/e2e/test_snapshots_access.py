"""What a copy inherits, who may make and delete one, and what is refused."""

import json

import pytest
from grpc import StatusCode

from harness import lifecycle
from harness.calls import refused, sh
from harness.clients import Client
from harness.schema import call
from harness.snapshots import clear, fork, kept, listed, restore, take
from rigs import images

FROM = "nacre/from-snapshot"


@pytest.fixture(autouse=True)
def tidy(gateway):
    yield
    clear(gateway)


@pytest.fixture(scope="module")
def user(gateway):
    return Client(gateway).join()


def create(gateway, name, *flags):
    gateway.cli("sandbox", "create", "--name", name, "--detach", *flags)
    return lifecycle.await_ready(gateway, name)


def described(gateway, sandbox):
    return json.loads(gateway.cli("sandbox", "get", sandbox.sandbox.name, "-ojson").stdout)


def policy_of(gateway, sandbox):
    return gateway.cli("sandbox", "get", sandbox.sandbox.name, "--policy-only").stdout


def test_a_fork_has_the_settings_but_not_the_main_process(gateway):
    flags = ["--env=COLOUR=blue", "--label=a=1", "--label=b=2", "--lease=1h", "--exec-output=1Ki"]
    source = create(gateway, "source", *flags, "--", "sh", "-c", "echo ran >>log; sleep 600")
    sh(source, "until test -s log; do sleep 0.01; done")
    rule = ["--add-endpoint", "added.test:443", "--binary", "/usr/bin/curl", "--wait"]
    gateway.cli("policy", "update", "source", *rule)

    child = fork(gateway, source, "child", "--label=b=3")
    assert sh(child, "echo $COLOUR; cat log") == "blue\nran\n"
    assert described(gateway, child)["labels"] == {"a": "1", "b": "3"}
    assert "added.test" in policy_of(gateway, child)

    take(gateway, source, "kept")
    for copy in (child, restore(gateway, "kept")):
        assert "nacre/lease-expires" in described(gateway, copy)["annotations"]
        assert copy.exec(["head", "-c", "9999", "/dev/zero"]).exit_code == 141


def test_a_suspended_sandbox_stays_so_and_its_fork_runs(gateway):
    source = create(gateway, "source")
    sh(source, "echo kept >file")
    gateway.cli("sandbox", "suspend", "source")

    assert sh(fork(gateway, source), "cat file") == "kept\n"
    assert described(gateway, source)["phase"] == "Suspended"


def test_a_policy_that_a_command_wrote_binds_no_copy(gateway):
    gateway.cli("image", "load", images.archive("governed"))
    source = create(gateway, "source", "--from=localhost/governed")
    rewrite = "sed -i s/image.test/planted.test/ /etc/openshell/policy.yaml"
    assert source.exec(["sh", "-c", rewrite]).exit_code == 0
    take(gateway, source, "planted")

    for copy in (fork(gateway, source), restore(gateway, "planted")):
        assert "planted.test" in copy.exec(["cat", "/etc/openshell/policy.yaml"]).stdout
        assert policy_of(gateway, copy) == policy_of(gateway, source)


def test_a_copy_is_no_way_to_a_shared_folder(gateway, user, tmp_path):
    (tmp_path / "secret").write_text("the host's")
    source = create(gateway, "source", f"--mount={tmp_path}:/sandbox/shared:ro")

    assert "takes the admin role" in user.refusal("sandbox", "fork", "source", "mine")
    assert not kept(gateway)
    assert sh(fork(gateway, source), "cat shared/secret") == "the host's"

    user.cli("sandbox", "snapshot", "source", "kept")
    assert sh(restore(gateway, "kept"), "ls -A shared") == ""


def test_a_snapshot_stays_in_its_workspace(gateway, user):
    inside = ["--workspace", "other"]
    gateway.cli("workspace", "create", "other")
    gateway.cli("sandbox", "create", "--name=source", "--detach", *inside)
    gateway.cli("sandbox", "snapshot", "source", "kept", *inside)

    assert listed(gateway) == {}
    assert "not found" in user.refusal("sandbox", "create", "--from-snapshot=kept")
    for command in ["snapshot list", "snapshot delete kept", "sandbox fork source"]:
        assert 'workspace "other" not found' in user.refusal(*command.split(), *inside)

    gateway.delete_sandboxes()
    assert "still has snapshots" in gateway.cli("workspace", "delete", "other", check=False).stderr
    gateway.cli("snapshot", "delete", "kept", *inside)
    gateway.cli("workspace", "delete", "other")


def test_a_snapshot_is_its_owners_to_delete_and_counts_against_a_quota(gateway, user):
    owner = Client(gateway, "--max-sandboxes=1").join()
    owner.cli("sandbox", "create", "--name=source", "--detach")
    owner.cli("sandbox", "snapshot", "source", "first")

    assert "quota of 1 snapshots" in owner.refusal("sandbox", "snapshot", "source", "second")
    assert "quota of 1 sandboxes" in owner.refusal("sandbox", "fork", "source")
    assert owner.name in user.cli("snapshot", "list").stdout
    assert f'only by "{owner.name}"' in user.refusal("snapshot", "delete", "first")

    user.cli("sandbox", "create", "--from-snapshot=first", "--detach")
    owner.cli("snapshot", "delete", "first")


def test_bad_requests_are_named_and_change_nothing(gateway):
    snapshot = take(gateway, create(gateway, "source"), "kept")
    missing, taken = StatusCode.NOT_FOUND, StatusCode.ALREADY_EXISTS
    invalid, of_kept = StatusCode.INVALID_ARGUMENT, {FROM: "kept"}

    for code, words, name, fields in [
        (missing, 'sandbox "no"', "CreateSnapshot", {"sandbox": "no", "name": "new"}),
        (missing, 'sandbox "no"', "ForkSandbox", {"sandbox": "no"}),
        (missing, 'snapshot "no"', "DeleteSnapshot", {"name": "no"}),
        (missing, 'snapshot ""', "CreateSandbox", {"spec": {}, "annotations": {FROM: ""}}),
        (taken, 'snapshot "kept"', "CreateSnapshot", {"sandbox": "source", "name": "kept"}),
        (taken, 'sandbox "source"', "ForkSandbox", {"sandbox": "source", "name": "source"}),
        (invalid, "name", "CreateSnapshot", {"sandbox": "source"}),
        (invalid, "name", "CreateSnapshot", {"sandbox": "source", "name": "../up"}),
        (invalid, FROM, "ForkSandbox", {"sandbox": "source", "annotations": of_kept}),
        (
            invalid,
            "has the image of",
            "CreateSandbox",
            {"spec": {"template": {"image": "other"}}, "annotations": of_kept},
        ),
        (
            invalid,
            "has the driver of",
            "CreateSandbox",
            {"spec": {}, "annotations": of_kept | {"nacre/driver": "docker"}},
        ),
    ]:
        with refused(code, words):
            call(gateway.channel(), name, **fields)

    assert (listed(gateway), kept(gateway)) == ({"kept": snapshot}, {snapshot})
    assert len(gateway.client.list_all_for_all_workspaces()) == 1
