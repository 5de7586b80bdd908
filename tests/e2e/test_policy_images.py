"""An image's /etc/openshell/policy.yaml, and which policy a sandbox takes."""

import pytest

from harness import programs
from harness.policies import config, rules, saved

pytestmark = pytest.mark.every_driver


def loaded(gateway, name):
    archive = programs.run([programs.ROOT / "tests/rigs/images.py", "archive", name]).stdout
    gateway.cli("image", "load", archive.strip())
    return f"localhost/{name}"


@pytest.fixture(scope="module")
def image(gateway):
    return loaded(gateway, "governed")


def succeeds(gateway, name, script):
    result = gateway.cli("sandbox", "exec", "-n", name, "--", "/bin/sh", "-c", script, check=False)
    assert result.returncode == 0 or "Permission denied" in result.stderr
    return result.returncode == 0


def test_the_images_policy_binds_although_it_lists_a_missing_path(gateway, image):
    gateway.cli("sandbox", "create", "--name", "own", "--from", image)

    assert list(config(gateway.stub, "own").policy.network_policies) == ["image"]
    for script in (": > /data/file", "truncate -s 0 /data/file", "rm /data/file", "ls /etc"):
        assert not succeeds(gateway, "own", script), script
    assert succeeds(gateway, "own", "grep kept /data/file")


def test_the_requests_policy_comes_before_the_images(gateway, image):
    files = {"read_only": ["/bin"], "read_write": ["/data"]}
    policy = saved(gateway, rules("request.test") | {"filesystem_policy": files})
    gateway.cli("sandbox", "create", "--name", "given", "--from", image, "--policy", policy)

    assert list(config(gateway.stub, "given").policy.network_policies) == ["request.test"]
    assert succeeds(gateway, "given", "truncate -s 0 /data/file")


def test_a_command_that_rewrites_the_images_policy_changes_nothing(gateway, image):
    gateway.cli("sandbox", "create", "--name", "edited", "--from", image)
    before = config(gateway.stub, "edited").policy_hash

    assert succeeds(gateway, "edited", "sed -i s/read_only/x/ /etc/openshell/policy.yaml")
    gateway.cli("sandbox", "stop", "edited")
    gateway.cli("sandbox", "start", "edited")

    assert config(gateway.stub, "edited").policy_hash == before
    assert not succeeds(gateway, "edited", ": > /data/file")


def test_an_image_with_a_faulty_policy_gives_no_sandbox(gateway):
    result = gateway.cli("sandbox", "create", "--from", loaded(gateway, "misgoverned"), check=False)

    assert result.returncode == 1
    assert "/etc/openshell/policy.yaml:6: network_policies.image.endpoints[0]" in result.stderr
