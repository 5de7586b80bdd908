"""`openshell image` and builds, on an engine's own images."""

import json
import subprocess

import pytest

from harness import programs
from harness.lifecycle import from_image

pytestmark = pytest.mark.every_engine


def names(gateway):
    return [
        image["name"] for image in json.loads(gateway.cli("image", "list", "-o", "json").stdout)
    ]


def test_an_image_is_loaded_listed_and_removed_once_no_sandbox_uses_it(gateway):
    name = "localhost/opinionated:latest"
    archive = subprocess.check_output(
        [programs.ROOT / "tests/rigs/images.py", "archive", "opinionated"]
    )

    assert name in gateway.cli("image", "load", archive.strip()).stdout
    assert name in names(gateway)

    sandbox = gateway.create(spec=from_image(name))
    gateway.cli("image", "remove", "127.0.0.1:5000/opinionated", check=False)
    assert "in use" in gateway.cli("image", "remove", name, check=False).stderr
    assert sandbox.exec(["pwd"]).stdout == "/app\n"

    sandbox.delete()
    gateway.cli("image", "remove", name)
    assert name not in names(gateway)
    assert name in gateway.cli("image", "remove", name, check=False).stderr


def test_what_is_no_archive_is_refused(gateway):
    result = gateway.cli("image", "load", input="no archive " * 1000, check=False)

    assert result.returncode == 1
    assert "cannot load the archive" in result.stderr


def test_an_image_is_pulled_by_its_tag_or_its_digest(gateway, driver):
    name = "127.0.0.1:5000/musl"
    driver.rig("registries")

    gateway.cli("image", "pull", name)
    assert f"{name}:latest" in names(gateway)

    pinned = driver.cli("image", "inspect", "--format={{index .RepoDigests 0}}", name).strip()
    gateway.cli("image", "remove", name)
    assert gateway.create(spec=from_image(pinned)).exec(["hello"]).stdout == "musl\n"


def test_a_sandbox_is_made_from_a_dockerfile(gateway, driver, tmp_path):
    (tmp_path / "greeting").write_text("hi\n")
    (tmp_path / "Dockerfile").write_text(
        "FROM localhost/debian\nCOPY greeting /etc/\nRUN cp /etc/greeting /etc/copy\nENV A=b\n"
    )
    create = ["sandbox", "create", "--no-keep", "--from", tmp_path / "Dockerfile"]

    result = gateway.cli(*create, "--", "sh", "-c", "cat /etc/copy; echo $A")

    assert "hi\nb\n" in result.stdout
    assert "RUN cp" in result.stdout + result.stderr


def test_a_failed_build_shows_its_output_and_leaves_no_container(gateway, driver, tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM localhost/debian\nRUN echo $((6 * 7)); exit 3\n")
    before = driver.containers()

    result = gateway.cli("image", "build", tmp_path, check=False)

    assert result.returncode == 1
    assert "42" in result.stdout + result.stderr
    assert "cannot build the image" in result.stderr
    assert driver.containers() == before
