"""Leases, and the limits on a command's time and output."""

import datetime
import json
import time

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.calls import Interactive, exec_request, refused
from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.schema import call


def create(gateway, name, **annotations):
    annotations = {f"nacre/{key.replace('_', '-')}": value for key, value in annotations.items()}
    request = pb.CreateSandboxRequest(
        workspace_scope=SCOPE, name=name, spec={}, annotations=annotations
    )
    gateway.stub.CreateSandbox(request)
    gateway.client.wait_ready(name, workspace=WORKSPACE)
    return gateway.client.get_session(name, workspace=WORKSPACE)


def names(gateway):
    return set(gateway.cli("sandbox", "list", "--names").stdout.split())


def expiry(gateway, name):
    shown = json.loads(gateway.cli("sandbox", "get", name, "-o", "json").stdout)
    text = shown["annotations"].get("nacre/lease-expires")
    return text and datetime.datetime.fromisoformat(text).timestamp()


def test_a_sandbox_goes_when_its_lease_runs_out_and_not_before(gateway):
    gateway.cli("sandbox", "create", "--name", "brief", "--lease", "1h", "--detach")
    assert expiry(gateway, "brief") == pytest.approx(time.time() + 3600, abs=60)
    gateway.cli("sandbox", "stop", "brief")

    asked = time.time()
    gateway.cli("sandbox", "renew", "brief", "--lease", "500ms")
    wait_until(lambda: "brief" not in names(gateway), "it is deleted")
    assert time.time() >= asked + 0.5


def test_leases_and_renewals_outlast_a_killed_gateway(new_gateway):
    gateway = new_gateway("--lease", "1h").start()
    gateway.create("default")
    create(gateway, "declined", lease="none")
    create(gateway, "renewed", lease="2h")
    create(gateway, "lapsed")

    first = expiry(gateway, "renewed")
    gateway.cli("sandbox", "renew", "renewed")
    ends = {name: expiry(gateway, name) for name in ("default", "declined", "renewed")}
    assert first < ends["renewed"] == pytest.approx(time.time() + 7200, abs=60)
    assert ends["default"] == pytest.approx(time.time() + 3600, abs=60)
    assert ends["declined"] is None

    gateway.cli("sandbox", "renew", "lapsed", "--lease", "1s")
    gateway.kill()
    time.sleep(1)
    gateway.start()
    wait_until(lambda: names(gateway) == ends.keys(), "only the lapsed one is deleted")
    assert {name: expiry(gateway, name) for name in ends} == ends


@pytest.mark.parametrize("text", ["soon", "", "0", "-5m", "15 m", "3651d", "9" * 30 + "s"])
def test_a_bad_duration_changes_nothing(gateway, shared, text):
    for command in (["create", "--name", "bad"], ["renew", shared.sandbox.name]):
        result = gateway.cli("sandbox", *command, f"--lease={text}", check=False)
        assert result.returncode == 2
        assert f'--lease: "{text}" is not' in result.stderr

    for key in ("lease", "exec_timeout"):
        with refused(StatusCode.INVALID_ARGUMENT, key.replace("_", "-"), f'"{text}"'):
            create(gateway, "bad", **{key: text})
    assert "bad" not in names(gateway)
    assert expiry(gateway, shared.sandbox.name) is None


def test_a_renewal_that_makes_no_sense_is_refused(gateway, shared):
    channel, name = gateway.channel(), shared.sandbox.name
    with refused(StatusCode.NOT_FOUND, "nowhere"):
        call(channel, "RenewSandbox", sandbox="nowhere")
    with refused(StatusCode.FAILED_PRECONDITION, "no lease"):
        call(channel, "RenewSandbox", sandbox=name)
    for lease in ("0s", "-1s", "315576000000s"):
        with refused(StatusCode.INVALID_ARGUMENT, "lease"):
            call(channel, "RenewSandbox", sandbox=name, lease=lease)
    with refused(StatusCode.INVALID_ARGUMENT, "lease-expires"):
        create(gateway, "forged", lease_expires="2999-01-01T00:00:00Z")


def test_a_command_gets_the_nearest_default_up_to_the_maximum(new_gateway):
    flags = ["--exec-timeout", "200ms", "--exec-output", "1Ki", "--exec-max-output", "4Ki"]
    gateway = new_gateway(*flags).start()
    gateway.create("plain")
    create(gateway, "roomy", exec_timeout="1m", exec_output="1Gi")
    gateway.kill()
    gateway.start()
    plain, roomy = (gateway.client.get_session(n, workspace=WORKSPACE) for n in ("plain", "roomy"))

    assert plain.exec(["sleep", "60"]).exit_code == 124
    assert plain.exec(["sleep", "0.4"], timeout_seconds=60).exit_code == 0
    assert roomy.exec(["sleep", "0.4"]).exit_code == 0

    for sandbox, limit in ((plain, 1024), (roomy, 4096)):
        whole = sandbox.exec(["head", "-c", str(limit), "/dev/zero"], timeout_seconds=60)
        assert (whole.exit_code, len(whole.stdout), whole.stderr) == (0, limit, "")
        for command in (["head", "-c", str(limit + 1), "/dev/zero"], ["yes"]):
            cut = sandbox.exec(command, timeout_seconds=60)
            assert (cut.exit_code, len(cut.stdout)) == (141, limit)
            assert f"limit of {limit} bytes" in cut.stderr

    shell = exec_request(plain, "sh", "-c", "sleep 0.4; head -c 2000 /dev/zero", tty=True)
    with Interactive(gateway.stub, shell) as terminal:
        assert (terminal.finish().exit_code, len(terminal.stdout)) == (0, 2000)

    gateway.restart_with("--exec-max-timeout", "200ms")
    roomy = gateway.client.get_session("roomy", workspace=WORKSPACE)
    assert roomy.exec(["sleep", "60"], timeout_seconds=90).exit_code == 124
    with Interactive(gateway.stub, exec_request(roomy, "sleep", "60", tty=True)) as terminal:
        assert terminal.finish().exit_code == 124


def test_a_default_above_its_maximum_stops_the_start(new_gateway):
    log = new_gateway("--exec-timeout", "2m", "--exec-max-timeout", "1m").fail_to_start()
    assert "--exec-timeout is more than --exec-max-timeout" in log
