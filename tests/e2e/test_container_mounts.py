"""What an image does to a container's mounts. Docker obeys its VOLUME lines; Podman does not."""

import grpc
import pytest

from harness.lifecycle import await_ready, failure, from_image, start, stop
from rigs.images import load_busybox

pytestmark = pytest.mark.every_engine

IMPOSTOR = b"#!/bin/sh\necho an impostor ran\n"


def sh(sandbox, script):
    """These images have no bash."""
    result = sandbox.exec(["sh", "-c", script])
    assert result.exit_code == 0, result
    return result.stdout


def test_a_volume_may_be_relative_repeated_or_behind_a_link(gateway):
    files = {"run/app/a": b"1", "var/run": "../run", "data/b": b"2", "near/c": b"3"}
    image = load_busybox(gateway, "untidy", files, "/var/run/app", "/data", "/data/", "near")
    sandbox = gateway.create(spec=from_image(image))

    assert sh(sandbox, "stat -c %s /var/run/app/a /data/b /near/c") == "1\n1\n1\n"


@pytest.mark.parametrize("target", ["/dev/nacre", "../../../dev/nacre"], ids=["absolute", "upward"])
def test_a_volume_of_the_images_cannot_cover_the_supervisor(gateway, driver, target):
    files = {"dev/nacre/nacre-supervisor": IMPOSTOR, "a/b/c/d": target}
    image = load_busybox(gateway, f"covering-{len(target)}", files, "/a/b/c/d")

    if driver.name == "docker":
        assert "VOLUME /a/b/c/d: it leads into /dev" in failure(gateway, image)
    else:
        assert sh(gateway.create(spec=from_image(image)), "id -u") == "1000\n"


def test_a_command_cannot_move_a_volume_over_the_supervisor(gateway, driver):
    image = load_busybox(gateway, "movable", {"app": None}, "/app/a/b/c")
    sandbox = gateway.create(spec=from_image(image))
    sh(sandbox, "mkdir -p a && mv a old && mkdir -p a/b && ln -s /dev/nacre a/b/c")
    stop(gateway, sandbox)

    if driver.name == "docker":
        with pytest.raises(grpc.RpcError, match="it leads into /dev"):
            start(gateway, sandbox)
    else:
        start(gateway, sandbox)
        assert sh(await_ready(gateway, sandbox.sandbox.name), "id -u") == "1000\n"


@pytest.mark.parametrize("target", ["/other", "/proc/self/cwd/other"], ids=["plain", "by proc"])
def test_a_link_in_place_of_dev_does_not_lead_past_the_supervisor(gateway, driver, target):
    files = {"dev": target, "other/null": b"", "other/nacre/nacre-supervisor": IMPOSTOR}
    image = load_busybox(gateway, f"linked-{len(target)}", files)

    if driver.name == "podman":
        assert "/dev is a link" in failure(gateway, image)
    else:
        assert sh(gateway.create(spec=from_image(image)), "id -u") == "1000\n"
