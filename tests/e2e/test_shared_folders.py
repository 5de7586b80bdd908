"""--mount: the host's own files in a sandbox."""

import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness.calls import refused, sh
from harness.clients import Client
from harness.gateway import NOBODY, SCOPE
from harness.lifecycle import await_ready, start, stop
from rigs import images

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root")


@pytest.fixture
def folder():
    """An ordinary user's, with a private file, in a folder that engines can reach."""
    top = Path(tempfile.mkdtemp(prefix="nacre-shared-")).resolve()
    folder = top / "my project"
    folder.mkdir()
    (folder / "note").write_text("mine\n")
    (folder / "note").chmod(0o600)
    for path in (top, folder, folder / "note") if os.geteuid() == 0 else ():
        os.chown(path, NOBODY, NOBODY)
    yield folder
    shutil.rmtree(top)


def owner(path):
    return path.stat().st_uid, path.stat().st_gid


def create(gateway, name, *flags):
    gateway.cli("sandbox", "create", "--name", name, *flags)
    return await_ready(gateway, name)


def refusal(gateway, *mounts, flags=()):
    flags = [*flags, *(f"--mount={mount}" for mount in mounts)]
    result = gateway.cli("sandbox", "create", "--name=refused", *flags, check=False)
    assert result.returncode != 0
    assert "refused" not in gateway.cli("sandbox", "list").stdout
    return result.stderr


def check_sharing(gateway, folder, *flags):
    reference = folder.with_name("reference")
    reference.mkdir()
    (reference / "table").write_text("42\n")
    mounts = ["--mount", f"{folder}:/sandbox", "--mount", f"{reference}:/home/me/data:ro"]
    sandbox = create(gateway, "sharing", *mounts, *flags)
    shown = gateway.cli("sandbox", "get", "sharing").stdout.splitlines()
    assert f"      {reference}:/home/me/data:ro" in shown

    script = """cat note /home/me/data/table; echo more >> note; mkdir out; echo hi > out/new
                touch /home/me/data/no || echo read-only; chmod u+s out/new || echo plain"""
    assert sandbox.exec(["sh", "-c", script]).stdout == "mine\n42\nread-only\nplain\n"
    assert (folder / "note").read_text() == "mine\nmore\n"
    assert {owner(path) for path in [folder, *folder.rglob("*")]} == {owner(folder.parent)}

    gateway.kill()
    (folder / "note").write_text("edited\n")
    sandbox = await_ready(gateway.start(), "sharing")
    assert sandbox.exec(["cat", "note"]).stdout == "edited\n"

    sandbox.delete()
    assert (folder / "out/new").read_text() == "hi\n"


@pytest.mark.every_driver
@pytest.mark.both_podmans
def test_both_sides_see_one_folder_whose_files_stay_their_owners(gateway, folder):
    check_sharing(gateway, folder)


@pytest.mark.parametrize("image", [None, "musl"])
def test_an_ordinary_users_gateway_shares_their_folder(new_gateway, folder, image):
    gateway = new_gateway(ordinary_user=True).start()
    if image:
        gateway.cli("image", "load", images.archive(image))
    check_sharing(gateway, folder, *([f"--from=localhost/{image}"] if image else []))


@needs_root
def test_roots_own_folder_is_shared_without_making_commands_root(gateway, tmp_path):
    sandbox = create(gateway, "roots", "--mount", f"{tmp_path}:/var/tmp/work")

    assert sh(sandbox, "touch /var/tmp/work/made; id -u") == "1000\n"
    assert owner(tmp_path / "made") == (0, 0)
    sandbox.delete()


def test_an_engine_refuses_to_write_as_root(new_gateway, docker_driver, tmp_path):
    gateway = new_gateway(*docker_driver.flags, env=docker_driver.env).start()

    assert "never run as root" in refusal(gateway, f"{tmp_path}:/data")
    assert "no sandbox may reach" in refusal(gateway, f"{docker_driver.folder}:/data:ro")


@pytest.mark.every_engine
def test_no_policy_makes_commands_write_as_another_user(gateway, driver, folder, tmp_path):
    def running_as(user):
        (tmp_path / user).write_text(f"version: 1\nprocess: {{run_as_user: '{user}'}}\n")
        return f"--policy={tmp_path / user}"

    sandbox = create(gateway, "owned", f"--mount={folder}:/data", running_as("sandbox"))
    sh(sandbox, "touch /data/made")
    assert owner(folder / "made") == owner(folder)
    sandbox.delete()

    # The supervisor ends as it refuses, which races with the container's removal.
    before = driver.containers()
    assert "must be its owner's" in refusal(gateway, f"{folder}:/data", flags=[running_as("1234")])
    assert driver.containers() == before


@pytest.mark.every_engine
def test_a_folder_replaces_a_volume_and_may_not_hold_one(gateway, driver, folder):
    image = images.load_busybox(gateway, "with-volume", {"app": None}, "/data/v")
    sandbox = create(gateway, "replaced", f"--from={image}", f"--mount={folder}:/data/v")
    assert sandbox.exec(["cat", "/data/v/note"]).stdout == "mine\n"
    sandbox.delete()

    if driver.name == "docker":
        said = refusal(gateway, f"{folder}:/data:ro", flags=[f"--from={image}"])
        assert "VOLUME /data/v: it leads into a shared folder" in said


@pytest.mark.every_engine
def test_an_images_links_get_nothing_written_in_the_folder(gateway, driver, folder):
    image = images.load_busybox(gateway, "linked-etc", {"app": None, "data": None, "etc": "/data"})
    if driver.name == "docker":  # which puts a folder in the link's place
        create(gateway, "etc", f"--from={image}", f"--mount={folder}:/data").delete()
    else:
        assert "/etc is a link" in refusal(gateway, f"{folder}:/data", flags=[f"--from={image}"])

    image = images.load_busybox(gateway, "linked-workdir", {"app": "/data"}, workdir="/app/made")
    create(gateway, "workdir", f"--from={image}", f"--mount={folder}:/data").delete()
    assert [path.name for path in folder.iterdir()] == ["note"]


def test_no_folder_may_hold_state_keys_or_an_engines_socket(gateway, folder):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "docker.sock"))
    (folder.parent / "alias").symlink_to(gateway.state)

    private = [gateway.folder, gateway.state / "tls", gateway.config.parent, gateway.keys]
    for host in [*private, folder, folder.parent / "alias"]:
        assert "no sandbox may reach" in refusal(gateway, f"{host}:/data:ro")


def test_the_usual_folders_are_guarded_by_a_gateway_that_uses_others(gateway):
    for usual in (".config", ".local/state"):
        (gateway.folder / usual / "openshell").mkdir(parents=True)

        assert "no sandbox may reach" in refusal(gateway, f"{gateway.folder / usual}:/data:ro")


def test_no_folder_may_hold_the_kubeconfig(new_gateway, folder):
    gateway = new_gateway("--kubeconfig", folder / "note").start()

    assert "no sandbox may reach" in refusal(gateway, f"{folder}:/data:ro")


def test_a_bad_mount_says_why(gateway, folder):
    assert "No such file" in refusal(gateway, f"{folder}/missing:/data")
    assert "Not a directory" in refusal(gateway, f"{folder}/note:/data")
    assert "/etc is the sandbox's own" in refusal(gateway, f"{folder}:/etc")
    assert "overlap at /tmp/w" in refusal(gateway, f"{folder}:/tmp/w:ro", f"{folder}:/var/tmp/w")

    (folder / "link").symlink_to(folder)
    annotations = {"nacre/mounts": f"{folder}/link:/data"}
    with refused(StatusCode.FAILED_PRECONDITION, "give the real path"):
        gateway.stub.CreateSandbox(
            pb.CreateSandboxRequest(workspace_scope=SCOPE, spec={}, annotations=annotations)
        )


@pytest.mark.local_and_docker
def test_no_link_is_followed_on_either_side(gateway, folder):
    assert "is a link" in refusal(gateway, f"{folder}:/var/run/work")

    sandbox = create(gateway, "linked", "--mount", f"{folder}:/data")
    stop(gateway, sandbox)

    moved = folder.rename(folder.with_name("moved"))
    folder.symlink_to(moved)
    with refused(StatusCode.FAILED_PRECONDITION, "symbolic link"):
        start(gateway, sandbox)

    folder.unlink()
    moved.rename(folder)
    start(gateway, sandbox)
    assert sh(await_ready(gateway, "linked"), "cat /data/note") == "mine\n"
    sandbox.delete()


def test_a_user_shares_only_below_the_operators_roots(new_gateway, folder):
    (folder / "out").symlink_to(folder.parent)
    gateway = new_gateway("--mount-roots", folder, "--mount", f"{folder}:/given:ro").start()
    user = Client(gateway).join()
    run = ["sandbox", "create", "--no-keep"]

    assert user.cli(*run, "--", "cat", "/given/note").stdout.endswith("mine\n")
    assert user.cli(*run, f"--mount={folder}:/a", "--", "cat", "/a/note").stdout.endswith("mine\n")
    for host in (folder.parent, folder / "out", f"{folder}-other"):
        assert "takes the admin role" in user.refusal(*run, f"--mount={host}:/a", "--", "true")


def test_a_refusal_that_ends_in_a_space_reaches_the_cli(new_gateway, folder):
    (folder / "spaced ").mkdir()
    (folder / "root").symlink_to("spaced ")
    user = Client(new_gateway("--mount-roots", folder / "root").start()).join()

    assert f"{folder}/spaced" in user.refusal("sandbox", "create", f"--mount={folder}:/a")
