"""`openshell image` and `sandbox create --from PATH`, on every driver."""

import json
import os
import subprocess

import grpc
import pytest

from harness.calls import refused
from harness.certificates import Identity
from harness.gateway import wait_until
from harness.lifecycle import from_image
from rigs import images

DOCKERFILE = """FROM localhost/musl
COPY . /app/
RUN echo built-$((6 * 7)) | tee /etc/mark
ENV FOLDER=/app
"""
LONG_NAME = "a folder/" + "é" * 100


def names(gateway):
    return [row["name"] for row in json.loads(gateway.cli("image", "list", "-ojson").stdout)]


@pytest.mark.every_driver
@pytest.mark.every_engine
def test_an_image_is_loaded_listed_used_and_removed(gateway):
    # Its own, since an engine removes a name in use if the image has another.
    name = "localhost/removable:latest"
    archive = images.busybox_archive("removable", {"app": None, "removable": b""})
    assert name in gateway.cli("image", "load", input=archive, text=False).stdout.decode()
    assert name in names(gateway)
    assert name in gateway.cli("image", "list").stdout

    result = gateway.cli("sandbox", "create", "--name=user", f"--from={name}", "--", "pwd")
    assert result.stdout.endswith("/app\n")
    assert "in use" in gateway.cli("image", "remove", name, check=False).stderr

    gateway.cli("sandbox", "delete", "user")
    gateway.cli("image", "remove", name)
    assert name not in names(gateway)
    assert name in gateway.cli("image", "remove", name, check=False).stderr


@pytest.mark.every_engine
def test_what_is_no_archive_is_refused(gateway):
    result = gateway.cli("image", "load", input="no archive " * 1000, check=False)

    assert result.returncode == 1
    assert "cannot load the archive" in result.stderr


@pytest.mark.every_engine
def test_an_image_is_pulled_by_its_tag_or_its_digest(gateway, driver):
    name = "127.0.0.1:5000/bare"
    driver.rig("registries")

    gateway.cli("image", "pull", name)
    assert f"{name}:latest" in names(gateway)

    pinned = driver.cli("image", "inspect", "--format={{index .RepoDigests 0}}", name).strip()
    gateway.cli("image", "delete", name)
    assert gateway.create(spec=from_image(pinned)).exec(["pwd"]).stdout == "/sandbox\n"


@pytest.mark.every_engine
def test_a_folder_is_built_without_what_dockerignore_names(gateway, tmp_path):
    gateway.cli("image", "load", images.archive("musl"))
    for name in [".env", "modules/junk", "modules/wanted", "deep/a.key", LONG_NAME]:
        images.write(tmp_path / name, b"x" * 700_000)
    (tmp_path / "link").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "Dockerfile").write_text(DOCKERFILE)
    rules = [".*", "**/*.key", "# comment", "modules/", "!modules/wanted", "Dockerfile"]
    (tmp_path / ".dockerignore").write_text("\r\n".join(rules), encoding="utf-8-sig")

    script = "cd $FOLDER && find . ! -type d ! -name Dockerfile | sort && cat /etc/mark"
    create = ["sandbox", "create", "--no-keep", "--from", "."]
    result = gateway.cli(*create, "--", "sh", "-c", script, cwd=tmp_path)

    assert "built-42" in result.stderr
    assert result.stdout.splitlines()[1:] == [
        *(f"./{LONG_NAME}", "./link", "./modules/wanted"),
        "built-42",
    ]


@pytest.mark.every_engine
def test_a_build_that_fails_shows_why_and_leaves_nothing(gateway, driver, tmp_path):
    gateway.cli("image", "load", images.archive("musl"))
    before = driver.containers()
    dockerfile = tmp_path / "agent.Dockerfile"
    dockerfile.write_text("FROM localhost/musl\nRUN echo broken-$((6 * 7)); exit 3\n")

    result = gateway.cli("sandbox", "create", "--name=unbuilt", "--from", dockerfile, check=False)
    assert result.returncode == 1
    assert "broken-42" in result.stderr
    assert "cannot build the image" in result.stderr
    assert "unbuilt" not in gateway.cli("sandbox", "list").stdout
    assert driver.containers() == before


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("./Dockerfile", "docker save IMAGE | openshell image load"),
        ("./absent", "No such file"),
        ("./empty", "neither a Dockerfile nor a folder with one"),
    ],
)
def test_what_cannot_be_built_is_refused_with_advice(gateway, tmp_path, path, advice):
    (tmp_path / "Dockerfile").write_text(DOCKERFILE)
    (tmp_path / "empty").mkdir()
    images.write(tmp_path / "large", bytes(8 << 20))

    result = gateway.cli("sandbox", "create", "--from", path, cwd=tmp_path, check=False)
    assert result.returncode == 1
    assert advice in result.stderr


def test_a_bad_name_or_driver_is_refused(gateway):
    assert "lower case" in gateway.cli("image", "pull", "127.0.0.1/Upper", check=False).stderr
    assert (
        "lower case" in gateway.cli("sandbox", "create", "--from=localhost/A", check=False).stderr
    )
    assert "only: local" in gateway.cli("image", "list", "--driver=other", check=False).stderr


def test_only_an_admin_changes_images(new_gateway):
    authority = Identity("CN=an operator's CA")
    user = Identity("CN=user,OU=openshell-user", authority)
    gateway = new_gateway("--tls-client-ca", "clients.crt")
    (gateway.folder / "clients.crt").write_bytes(authority.certificate)

    trusted = (gateway.start().keys / "ca.crt").read_bytes()
    credentials = grpc.ssl_channel_credentials(trusted, user.key, user.certificate)
    with grpc.secure_channel(gateway.endpoint, credentials) as channel:
        assert channel.unary_unary("/nacre.v1.Images/ListImages")(b"") == b""
        for verb in ("Pull", "Load", "Build", "Remove"):
            with refused(grpc.StatusCode.PERMISSION_DENIED, "admin"):
                channel.unary_unary(f"/nacre.v1.Images/{verb}Image")(b"")


def test_a_load_that_is_given_up_leaves_nothing(gateway):
    [scratch] = gateway.state.glob("*/local/images/scratch")
    command = [gateway.bin / "openshell", "image", "load"]

    with subprocess.Popen(command, env=gateway.env, stdin=subprocess.PIPE) as loading:
        loading.stdin.write(images.archive("large").read_bytes()[: 2 << 20])
        wait_until(lambda: list(scratch.iterdir()), "the load is under way")
        loading.kill()

    wait_until(lambda: not list(scratch.iterdir()), "it is cleared away")
    assert "localhost/large:latest" not in names(gateway)
