"""What is particular to Docker and Podman: images, pulls, and the containers that they make."""

import base64
import json
import re

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.calls import refused, sh
from harness.gateway import SCOPE
from harness.lifecycle import await_phase, await_ready, failure, from_image, start, stop, traces
from harness.processes import sleepers, start_sleeper

pytestmark = pytest.mark.every_engine

OPEN, LOCKED = "127.0.0.1:5000", "127.0.0.1:5001"


@pytest.fixture(scope="module", autouse=True)
def registries(driver):
    driver.rig("registries")


def run(sandbox, *command):
    result = sandbox.exec(command)
    assert result.exit_code == 0, result
    return result.stdout


def events(gateway, name):
    request = pb.WatchSandboxRequest(
        workspace_scope=SCOPE, sandbox=name, follow_events=True, event_tail=100
    )
    found = []
    for item in gateway.stub.WatchSandbox(request, timeout=30):
        if item.HasField("event"):
            found.append(item.event)
        if item.event.reason == "Pulled":
            break
    return found


def test_the_container_has_the_labels_of_the_template(gateway, driver):
    sandbox = gateway.create(spec=pb.SandboxSpec(template={"labels": {"example.com/team": "a"}}))
    assert driver.containers("example.com/team=a") == [f"nacre-{sandbox.id}"]


def test_the_container_has_no_network_and_five_capabilities(driver, sandbox):
    [container] = json.loads(driver.cli("inspect", f"nacre-{sandbox.id}"))
    host = container["HostConfig"]
    kept = container.get("EffectiveCaps") or host["CapAdd"]

    assert (host["NetworkMode"], host["Privileged"]) == ("none", False)
    assert {name.removeprefix("CAP_") for name in kept} == {
        "CHOWN", "DAC_OVERRIDE", "SETGID", "SETUID", "SYS_PTRACE",
    }  # fmt: skip


def test_an_operator_can_look_inside_with_the_engines_cli(driver, sandbox):
    sh(sandbox, "echo hi >/tmp/file")

    assert driver.cli("exec", f"nacre-{sandbox.id}", "cat", "/tmp/file") == "hi\n"


def test_an_image_with_musl_and_no_user_works(gateway):
    sandbox = gateway.create(spec=from_image(f"{OPEN}/musl"))

    assert run(sandbox, "hello") == "musl\n"
    assert run(sandbox, "sh", "-c", "touch file /tmp/file; pwd; id -un") == "/sandbox\nsandbox\n"


def test_an_image_with_no_shell_and_no_etc_works(gateway):
    sandbox = gateway.create(spec=from_image(f"{OPEN}/bare"))

    run(sandbox, "touch", "file", "/tmp/file")
    assert run(sandbox, "pwd") + run(sandbox, "id", "-u") == "/sandbox\n1000\n"
    assert sandbox.exec(["sh"]).exit_code == 127


def test_an_images_user_workdir_and_variables_are_respected_and_no_more(gateway, driver):
    sandbox = gateway.create(spec=from_image(f"{OPEN}/opinionated"))
    look = 'id -u; id -g; pwd; echo "$GREETING"; echo "$PATH"; touch file; ls'
    expected = "1234\n1235\n/app\ntwo words\n/app/bin:/bin\nfile\n"

    assert run(sandbox, "sh", "-c", look) == expected

    stop(gateway, sandbox)
    start(gateway, sandbox)
    assert run(sandbox, "sh", "-c", look) == expected

    # This way of removing a container leaves its volumes.
    driver.cli("rm", "--force", f"nacre-{sandbox.id}")
    sandbox.delete()
    assert traces(gateway, driver, sandbox.id) == driver.volumes() == []


def test_a_restarted_container_is_ready_again_with_its_files(gateway, driver, sandbox):
    sh(sandbox, "echo kept >/sandbox/file")
    seconds, _ = start_sleeper(sandbox)

    driver.cli("restart", f"nacre-{sandbox.id}")

    assert sleepers(seconds) == []
    assert sh(await_ready(gateway, sandbox.sandbox.name), "cat /sandbox/file") == "kept\n"


def test_a_pull_tells_watchers_how_it_goes(gateway):
    gateway.create("pulled", spec=from_image(f"{OPEN}/large"))

    told = events(gateway, "pulled")

    assert (told[0].reason, told[-1].reason) == ("Pulling", "Pulled")
    assert all(f"{OPEN}/large:latest" in event.message for event in told)


def test_the_pull_policy_is_followed(new_gateway, gateway, driver):
    def with_policy(policy):
        return new_gateway(*driver.flags, "--image-pull-policy", policy, env=driver.env).start()

    # The registry has no such tag, so only an engine that does not ask it can succeed.
    stale = f"{OPEN}/musl:stale"
    driver.cli("tag", "localhost/debian", stale)
    never, always = with_policy("never"), with_policy("always")

    assert run(gateway.create(spec=from_image(stale)), "echo", "hi") == "hi\n"
    assert run(never.create(spec=from_image(stale)), "echo", "hi") == "hi\n"
    assert "cannot pull" in failure(always, stale)
    assert "the pull policy is never" in failure(never, f"{OPEN}/musl:other")


def test_the_default_image_is_pythons(new_gateway, driver):
    flags = ["--drivers", driver.name, "--image-pull-policy=never"]

    assert "docker.io/library/python:3.13-slim" in failure(
        new_gateway(*flags, env=driver.env).start(), ""
    )


def test_a_pull_uses_the_login_of_the_gateways_user(gateway):
    def log_in(password):
        login = {"auth": base64.b64encode(f"tester:{password}".encode()).decode()}
        (gateway.folder / ".docker").mkdir(exist_ok=True)
        (gateway.folder / ".docker/config.json").write_text(json.dumps({"auths": {LOCKED: login}}))

    assert "auth" in failure(gateway, f"{LOCKED}/musl")
    log_in("mistaken")
    assert "auth" in (cause := failure(gateway, f"{LOCKED}/musl"))
    log_in("secret")

    assert run(gateway.create(spec=from_image(f"{LOCKED}/musl")), "hello") == "musl\n"
    assert "mistaken" not in cause + gateway.log


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ("localhost/missing", "has no image"),
        (f"{OPEN}/missing", "manifest unknown|not found"),
        (f"{OPEN}/foreign", "s390x"),
        (f"{OPEN}/corrupt", "digest"),
    ],
    ids=["not loaded", "not published", "wrong architecture", "corrupt layer"],
)
def test_a_bad_image_is_named_with_the_cause(gateway, image, cause):
    message = failure(gateway, image)

    assert image in message
    assert re.search(cause, message.lower())


def test_what_is_no_images_name_never_reaches_the_engine(gateway):
    with refused(StatusCode.INVALID_ARGUMENT, "../containers"):
        gateway.create(spec=from_image("../containers"))


def test_several_drivers_run_at_once(new_gateway, driver):
    gateway = new_gateway("--drivers", f"local,{driver.name}", env=driver.env).start()
    gateway.cli("sandbox", "create", "--name=first")
    gateway.cli(
        "sandbox", "create", "--name=second", "--driver", driver.name, "--from=localhost/debian"
    )

    gateway.kill()
    first, second = await_ready(gateway.start(), "first"), await_ready(gateway, "second")

    assert sh(first, "echo hi") == sh(second, "echo hi") == "hi\n"
    assert driver.containers(f"nacre.sandbox={first.id}") == []
    assert driver.containers(f"nacre.sandbox={second.id}") == [f"nacre-{second.id}"]
    other = gateway.cli("sandbox", "create", "--driver=vm", check=False)
    assert f"only: local, {driver.name}" in other.stderr


def test_a_sandbox_waits_for_a_driver_that_was_left_out(new_gateway, driver):
    gateway = new_gateway(*driver.flags, env=driver.env).start()
    seconds, pid = start_sleeper(gateway.create("kept"))
    flags, gateway.flags = gateway.flags, ["--port=0"]

    try:
        gateway.restart()
        assert "--drivers" in await_phase(gateway, "kept", pb.SANDBOX_PHASE_ERROR)
    finally:
        gateway.flags = flags
        gateway.restart()

    assert sh(await_ready(gateway, "kept"), "echo hi") == "hi\n"
    assert sleepers(seconds) == [pid]
