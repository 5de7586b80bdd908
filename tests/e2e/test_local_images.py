"""Sandboxes from loaded images on the local driver, under root's gateway and an ordinary user's."""

import contextlib
import gzip
import io
import json
import os
import subprocess
import tarfile

import pytest

from harness import lifecycle
from harness.calls import sh
from harness.gateway import Gateway, wait_until
from harness.lifecycle import failure, from_image
from harness.registry import Image, marked
from rigs import images

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root")


@pytest.fixture(scope="module", params=[False, True], ids=["as-is", "ordinary-user"])
def gateway(request):
    with contextlib.closing(Gateway(ordinary_user=request.param)) as gateway:
        yield gateway.start()


def load(gateway, archive, **options):
    return gateway.cli("image", "load", input=archive, text=False, **options)


def sandbox_of(gateway, name, **limits):
    gateway.cli("image", "load", images.archive(name))
    spec = lifecycle.limited(**limits)
    spec.template.image = f"localhost/{name}"
    return gateway.create(spec=spec)


def listed(gateway):
    return {row["name"]: row for row in json.loads(gateway.cli("image", "list", "-ojson").stdout)}


def output(sandbox, *command):
    result = sandbox.exec(list(command))
    assert result.exit_code == 0, result
    return result.stdout


def test_an_image_with_no_shell_no_user_and_no_folders_works(gateway):
    sandbox = sandbox_of(gateway, "bare")

    assert output(sandbox, "id", "-un") == "sandbox\n"
    assert output(sandbox, "pwd") == "/sandbox\n"
    output(sandbox, "touch", "file", "/tmp/file")
    assert "localhost" in output(sandbox, "cat", "/etc/hosts", "/dev/null")
    assert "No such file" in sandbox.exec(["cat", "/usr/bin/env"]).stderr


def test_an_image_with_musl_works(gateway):
    assert output(sandbox_of(gateway, "musl"), "hello") == "musl\n"


def test_an_images_variables_and_folder_are_respected(gateway):
    sandbox = sandbox_of(gateway, "opinionated")
    script = 'touch here && echo "$GREETING:$PATH:$(pwd):$(id -u)"'
    assert output(sandbox, "sh", "-c", script) == "two words:/app/bin:/bin:/app:1000\n"


def test_an_images_own_sandbox_user_may_have_any_id(gateway):
    files = {
        "etc/passwd": b"sandbox:x:998:997::/sandbox:/bin/sh\nother:x:1000:1000::/:/bin/sh\n",
        "etc/group": b"sandbox:x:997:\n",
        "etc/openshell/policy.yaml": b"version: 1\n"
        b"process: {run_as_user: sandbox, run_as_group: sandbox}\n"
        b"filesystem_policy: {include_workdir: true, read_only: [/bin, /etc]}\n",
    }
    image = Image(images.tar(images.busybox() | files), config={"User": "sandbox"})
    load(gateway, image.archive("localhost/own-user"))

    sandbox = gateway.create(spec=from_image("localhost/own-user"))
    assert output(sandbox, "sh", "-c", "touch mine && echo $HOME") == "/sandbox\n"


@needs_root
def test_debian_with_python_works(new_gateway):
    sandbox = sandbox_of(new_gateway().start(), "debian")
    script = "git init -q && python -c 'import ssl, getpass; print(getpass.getuser())'"
    assert sh(sandbox, script) == "sandbox\n"


def test_changes_are_a_sandboxs_own_and_outlast_a_stop(gateway):
    layer = images.tar(images.busybox() | {"sandbox/note": b"old\n", "sandbox/gone/file": b""})
    load(gateway, Image(layer).archive("localhost/filled"))
    one, other = (gateway.create(spec=from_image("localhost/filled")) for _ in range(2))

    output(one, "sh", "-c", "echo new >>note && rm -r gone")
    lifecycle.stop(gateway, one)
    lifecycle.start(gateway, one)
    one = lifecycle.await_ready(gateway, one.sandbox.name)

    assert output(one, "sh", "-c", "cat note; ls").split() == ["old", "new", "note"]
    assert output(other, "sh", "-c", "cat note; ls").split() == ["old", "gone", "note"]
    assert one.exec(["touch", "/bin/mine"]).exit_code != 0


@needs_root
def test_limits_hold_on_an_image(new_gateway):
    limits = {"memory": "64Mi", "ephemeral-storage": "16Mi"}
    sandbox = sandbox_of(new_gateway().start(), "opinionated", **limits)

    result = sandbox.exec(["dd", "if=/dev/zero", "of=/app/full", "bs=1M", "count=256"])
    assert "No space" in result.stderr
    result = sandbox.exec(["dd", "if=/dev/zero", "of=/dev/null", "bs=256M", "count=1"])
    assert (result.exit_code, "memory" in result.stderr) == (137, True)


def test_a_killed_gateway_finds_its_images_and_clears_a_half_loaded_one(new_gateway):
    gateway = new_gateway().start()
    name = sandbox_of(gateway, "opinionated").sandbox.name
    [scratch] = gateway.state.glob("*/local/images/scratch")

    command = [gateway.bin / "openshell", "image", "load"]
    with subprocess.Popen(command, env=gateway.env, stdin=subprocess.PIPE) as loading:
        loading.stdin.write(images.archive("large").read_bytes()[: 2 << 20])
        wait_until(lambda: list(scratch.glob("*/root/*")), "the load is under way")
        gateway.kill()
        assert loading.wait(30) == 1

    sandbox = lifecycle.await_ready(gateway.start(), name)
    assert output(sandbox, "sh", "-c", "echo $GREETING") == "two words\n"
    assert list(listed(gateway)) == ["localhost/opinionated:latest"]
    assert not list(scratch.iterdir())


def test_an_image_is_removed_with_its_last_name_unless_it_is_used(gateway):
    image = marked("removable")
    for name in ("localhost/one", "localhost/two"):
        load(gateway, gzip.compress(image.archive(name), 1))
    sandbox = gateway.create(spec=from_image("localhost/one"))
    assert listed(gateway)["localhost/two:latest"]["id"] == image.id
    assert listed(gateway)["localhost/two:latest"]["size_bytes"] > images.BUSYBOX.stat().st_size

    gateway.cli("image", "remove", "localhost/one")
    assert "in use by 1 sandbox" in gateway.cli("image", "rm", "localhost/two", check=False).stderr
    sandbox.delete()
    gateway.cli("image", "remove", image.id[7:19])

    assert not list(gateway.state.glob(f"*/local/images/*/{image.id[7:]}"))
    assert "no image" in gateway.cli("image", "remove", "localhost/two", check=False).stderr
    assert "openshell image load" in failure(gateway, "localhost/two")


def test_an_image_with_no_name_goes_by_its_id(gateway):
    image = marked("nameless")

    assert image.id.encode() in load(gateway, image.archive()).stdout
    assert output(gateway.create(spec=from_image(image.id)), "cat", "/etc/mark") == "nameless"


def test_a_bad_archive_is_refused_with_the_cause(gateway):
    before = listed(gateway)
    whole = images.archive("musl").read_bytes()

    for archive, cause in [
        (b"", b"lists no image"),
        (b"FROM scratch\n" * 100000, b"not a tar archive"),
        (images.tar({"bin/sh": b""}), b"docker save"),
        (whole[: len(whole) // 2], b"corrupt"),
        (images.archive("corrupt").read_bytes().replace(b"BusyBox", b"BusyFox"), b"corrupt"),
        (images.archive("foreign").read_bytes(), b"linux/s390x"),
    ]:
        assert cause in load(gateway, archive, check=False).stderr
    assert listed(gateway) == before


def test_an_image_with_a_huge_configuration_harms_no_other(gateway):
    huge = "x" * (5 << 20)
    load(gateway, marked("a", config={"Labels": {"a": huge}}).archive("localhost/labelled"))
    result = load(gateway, marked("b", config={"Env": [f"A={huge}"]}).archive(), check=False)

    assert "localhost/labelled:latest" in listed(gateway)
    assert b"ENV" in result.stderr


def hard_link(name, target):
    entry = tarfile.TarInfo(name)
    entry.type, entry.linkname = tarfile.LNKTYPE, target
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        archive.addfile(entry)
    return layer.getvalue()


def test_no_entry_lands_outside_the_image(gateway):
    outside = gateway.folder / "outside"
    images.write(outside / "secret", b"secret")
    outside.chmod(0o777)
    links = images.tar(images.busybox("cat") | {"srv": str(outside), "opt": "../" * 20 + "home"})
    below = images.tar({"srv/file": b"one ", "opt/file": b"two", "srv/.wh.secret": b""})

    image = Image(links, below, hard_link("etc/même", "srv/file"), hard_link("etc/a", "etc/même"))
    load(gateway, image.archive("localhost/links"))
    sandbox = gateway.create(spec=from_image("localhost/links"))
    assert output(sandbox, "cat", "/etc/a", "/home/file") == "one two"

    for layer, cause in [
        (images.tar({"../" * 20 + f"{outside}/file": b""}), b"outside the image"),
        (hard_link("etc/stolen", "srv/secret"), b"cannot link"),
        (hard_link("etc/stolen", f"{outside}/secret"), b"cannot link"),
        (images.tar({"bin/.wh...": b""}), b"names no file"),
    ]:
        assert cause in load(gateway, Image(links, layer).archive(), check=False).stderr
    assert [(path.name, path.stat().st_nlink) for path in outside.iterdir()] == [("secret", 1)]


def test_links_in_place_of_the_mount_points_lead_nowhere(gateway):
    outside = gateway.folder / "elsewhere"
    outside.mkdir(mode=0o777)
    links = dict.fromkeys(["dev", "proc", "tmp", "sandbox", "etc"], str(outside))
    load(gateway, Image(images.tar(images.busybox() | links)).archive("localhost/odd"))

    sandbox = gateway.create(spec=from_image("localhost/odd"))
    output(sandbox, "sh", "-c", "cat /proc/self/stat >/dev/null && touch /tmp/a /sandbox/b")
    assert not list(outside.iterdir())
