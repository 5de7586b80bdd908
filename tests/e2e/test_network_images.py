"""The network in containers, whose images have another C library, a profile, or next to nothing."""

import pytest

from harness.calls import sh
from harness.network import allowing

pytestmark = pytest.mark.every_engine

PLAIN = {"host": "plain.example.com", "port": 80}


@pytest.fixture
def create(driver, network_gateway):
    def from_image(name):
        driver.rig("load", name)
        spec = allowing(PLAIN)
        spec.template.image = f"localhost/{name}"
        return network_gateway.create(spec=spec)

    return from_image


def test_an_image_with_no_roots_gets_names_and_connections(network, create):
    network.serve(PLAIN["host"], port=80, tls=False)
    sandbox = create("musl")

    for proxy in ("on", "off"):
        result = sandbox.exec(["wget", "-qO-", "-Y", proxy, "http://plain.example.com/a"])
        assert result.stdout == "plain.example.com/a", result.stderr


def test_an_image_with_no_etc_gets_the_authority(create):
    result = create("bare").exec(["cat", "/etc/openshell-tls/ca-bundle.pem"])

    assert result.stdout.count("BEGIN CERTIFICATE") == 1


def test_a_profile_that_connects_is_refused_and_carries_on(driver, network_gateway):
    sandbox = network_gateway.create()
    profile = "curl -s http://127.0.0.1:1/; export CURL_GAVE=$?"
    container = f"nacre-{sandbox.sandbox.id}"
    driver.cli("exec", container, "/bin/sh", "-c", 'echo "$0" >/etc/profile.d/a.sh', profile)

    network_gateway.cli("sandbox", "stop", sandbox.sandbox.name)
    network_gateway.cli("sandbox", "start", sandbox.sandbox.name)
    assert sh(sandbox, "echo $CURL_GAVE") == "7\n"
