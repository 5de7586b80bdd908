"""Snapshots on an engine, where each is an image: its settings, its volumes, who may name it."""

import os

import pytest

from harness.lifecycle import await_ready, failure, from_image
from harness.snapshots import clear, fork, restore, take
from rigs import images

LOOK = 'echo "$GREETING $(id -u) $PWD" old/*; cat old/new; stat -c "%a %u" old old/new'


def sh(sandbox, script):
    """These images have no bash."""
    result = sandbox.exec(["sh", "-c", script])
    assert result.exit_code == 0, result
    return result.stdout


@pytest.mark.every_engine
def test_a_copy_has_the_images_settings_and_volumes_but_is_no_image_to_others(gateway, driver):
    files = images.busybox() | {"app": None, "app/old": None, "app/old/file": b"given"}
    settings = {"User": "1234", "WorkingDir": "/app", "Volumes": {"/app/old": {}}}
    settings |= {"Env": ["PATH=/bin", "GREETING=two words"]}
    layers = [images.tar(files, 0o777)]
    archive = images.pack("voluminous", layers, images.describe(layers, settings))
    gateway.cli("image", "load", input=archive, text=False)
    listing = gateway.cli("image", "list").stdout

    source = gateway.create(spec=from_image("localhost/voluminous"))
    sh(source, "rm old/file; echo new >old/new; ln -s /dev/nacre old/link")
    before = sh(source, LOOK)
    assert before.startswith("two words 1234 /app old/link old/new\n")
    snapshot = take(gateway, source, "kept")
    assert sh(fork(gateway, restore(gateway, "kept")), LOOK) == before

    assert gateway.cli("image", "list").stdout == listing
    rows = driver.cli("images", "--format={{.Repository}}:{{.Tag}} {{.ID}}").splitlines()
    [names] = [row.split() for row in rows if snapshot in row]
    for name in names:
        assert "is a snapshot" in failure(gateway, name)
    clear(gateway, driver)


@pytest.mark.local_and_docker
def test_a_copy_without_the_writable_folder_still_owns_its_files(gateway, driver, tmp_path):
    if driver.name == "docker":
        os.chown(tmp_path, 4321, 4322)
    files = {"etc/passwd": b"sandbox:x:998:998::/sandbox:/bin/sh\n"}
    flags = ["--from", images.load_busybox(gateway, "with-user", files)]
    gateway.cli("sandbox", "create", "--name=own", *flags, f"--mount={tmp_path}:/data", "--detach")
    source = await_ready(gateway, "own")
    user = sh(source, "umask 077; mkdir old; echo first >old/file; id -u; id -g")

    take(gateway, source, "own")
    copy = fork(gateway, restore(gateway, "own"))
    assert (
        sh(copy, "echo second >>old/file; cat old/file; id -u; id -g") == "first\nsecond\n" + user
    )
    clear(gateway, driver)


@pytest.mark.local_and_docker
def test_a_shared_folder_is_left_out(gateway, driver, tmp_path):
    (tmp_path / "secret").write_text("the host's")
    image = images.load_busybox(gateway, "with-data", {"data": None}, "/data")

    def sharing(name, destination):
        mount = f"--mount={tmp_path}:{destination}:ro"
        gateway.cli("sandbox", "create", "--name", name, "--from", image, mount, "--detach")
        return await_ready(gateway, name)

    take(gateway, sharing("beside", "/shared"), "beside")
    assert sh(restore(gateway, "beside"), "test ! -e /shared/secret && echo absent") == "absent\n"

    if driver.name == "docker":
        sharing("inside", "/data/shared")
        said = gateway.cli("sandbox", "snapshot", "inside", "inside", check=False).stderr
        assert "VOLUME /data: the shared folder /data/shared is inside it" in said
    clear(gateway, driver)
