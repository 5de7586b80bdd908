"""`openshell doctor check`, and what GetGatewayInfo says of the same host."""

import json
import os

import pytest
from openshell._proto import openshell_pb2 as pb

from harness import programs


def checks(gateway, **options):
    result = gateway.cli("doctor", "check", "--output", "json", check=False, **options)
    found = {(row["driver"], row["subject"]): row for row in json.loads(result.stdout)}
    assert result.returncode == any(row["outcome"] == "failed" for row in found.values())
    return found


def test_it_reports_the_gateways_host(gateway):
    text = gateway.cli("doctor", "check").stdout

    assert gateway.endpoint in text
    assert "user namespaces" in text
    assert "All checks passed" in text


def test_with_no_gateway_it_checks_this_host_and_leaves_nothing(new_gateway):
    gateway = new_gateway()
    found = checks(gateway)

    assert "openshell-gateway" in found[None, "gateway"]["remedy"]
    assert found["local", "user namespaces"]["outcome"] == "passed"
    assert not list(gateway.state.iterdir())

    gateway.start().stop()
    assert checks(gateway).keys() == found.keys()


def test_forbidden_user_namespaces_fail_with_the_remedy(new_gateway):
    gateway = new_gateway()
    script = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"'
    own_host = ["unshare", "--map-user=7", "--map-group=7", "--keep-caps", "sh", "-c", script, "-"]

    command = [*own_host, gateway.bin / "openshell", "doctor", "check"]
    result = programs.run(command, env=gateway.env, check=False)
    assert result.returncode == 1
    assert "FAILED" in result.stdout
    assert "sudo sysctl user.max_user_namespaces=" in result.stdout


def test_an_engine_that_is_down_degrades_the_gateway(new_gateway, tmp_path):
    env = {"DOCKER_HOST": f"unix://{tmp_path}/absent.sock", "OPENSHELL_DRIVERS": "local,docker"}
    gateway = new_gateway(env=env)

    for found in (checks(gateway), checks(gateway.start())):
        [failed] = [row for row in found.values() if row["outcome"] == "failed"]
        assert failed["driver"] == "docker"
        assert "absent.sock" in failed["detail"]
        assert failed["remedy"]

    info = gateway.stub.GetGatewayInfo(pb.GetGatewayInfoRequest())
    assert info.status == pb.SERVICE_STATUS_DEGRADED
    assert [driver.name for driver in info.compute_drivers] == ["local", "docker"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be sure of a user without cgroups")
def test_a_limit_that_cannot_be_enforced_is_a_warning(new_gateway):
    gateway = new_gateway(ordinary_user=True).start()
    check = checks(gateway)["local", "memory limits"]
    [driver] = gateway.stub.GetGatewayInfo(pb.GetGatewayInfoRequest()).compute_drivers

    assert check["outcome"] == "warning"
    assert "systemd" in check["remedy"]
    assert not driver.capabilities.resource_capabilities.memory.limit_supported
