"""The local driver pulls from a real registry."""

import concurrent.futures
import contextlib
import json
import os
import random
import threading

import pytest

from harness import programs
from harness.certificates import Identity
from harness.gateway import WORKSPACE, wait_until
from harness.lifecycle import failure, from_image
from harness.registry import LOGIN, REFRESH_TOKEN, Image, Registry, marked, serving, token_service
from harness.terminal import Terminal
from rigs import images

HTPASSWD = "tester:$2b$04$z7Y8mdiTEmhEUWWyWff8XepN1RA9mc5UHErBDdfMzjP333x7uFEhG"


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    images.publish(folder / "store")
    with contextlib.closing(Registry(folder, folder / "store")) as registry:
        yield registry


@pytest.fixture
def front(registry, tmp_path):
    """Starts another server, with settings of its own, on the images of `registry`."""
    with contextlib.ExitStack() as servers:
        yield lambda **settings: servers.enter_context(
            contextlib.closing(Registry(tmp_path, registry.store, **settings))
        )


def mark_of(gateway, name):
    return gateway.create(spec=from_image(name)).exec(["cat", "/etc/mark"]).stdout


def refusal(gateway, name):
    result = gateway.cli("image", "pull", name, check=False)
    assert result.returncode == 1
    assert name not in gateway.cli("image", "list").stdout
    assert not list(gateway.state.glob("*/local/images/scratch/*"))
    return result.stderr


def log_in(gateway, host, **entry):
    path = gateway.folder / ".docker/config.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"auths": {host: entry}}))


@pytest.mark.parametrize("compression", ["tar", "tar+gzip", "tar+zstd"])
def test_layers_are_unpacked_in_order_with_their_whiteouts(gateway, registry, compression):
    lower = {"srv/kept": b"", "srv/gone/file": b"", "srv/opaque/old": b"", "etc/mark": b"lower"}
    upper = {"srv/.wh.gone": b"", "srv/opaque/né": b"", "srv/opaque/.wh..wh..opq": b""}
    layers = [images.busybox("cat", "find") | lower, upper, {"etc/mark": compression.encode()}]
    image = Image(*map(images.tar, layers), compression=compression)

    sandbox = gateway.create(spec=from_image(registry.push(compression.replace("+", "-"), image)))
    assert sandbox.exec(["cat", "/etc/mark"]).stdout == compression
    found = sandbox.exec(["find", "/srv"]).stdout.split()
    assert sorted(found) == ["/srv", "/srv/kept", "/srv/opaque", "/srv/opaque/né"]


def test_dockers_manifest_format_is_read(gateway, registry):
    assert gateway.create(spec=from_image(f"{registry.host}/musl")).exec(["hello"]).exit_code == 0


def test_an_index_gives_this_hosts_image(gateway, registry):
    variants = [marked("theirs", architecture="s390x"), marked("ours")]
    assert mark_of(gateway, registry.push("several", *variants, index=True)) == "ours"


def test_a_digest_outlasts_the_tag(gateway, registry):
    old = marked("old")
    registry.push("pinned", old)
    name = registry.push("pinned", marked("new"))
    assert mark_of(gateway, f"{name}@{old.descriptor['digest']}") == "old"


def test_a_wrong_architecture_is_named(gateway, registry):
    index = registry.push("elsewhere", marked("", architecture="riscv64"), index=True)

    for name, theirs in [(f"{registry.host}/foreign", "s390x"), (index, "riscv64")]:
        cause = failure(gateway, name)
        assert f"linux/{theirs}" in cause
        assert f"architecture is linux/{images.ARCHITECTURE}" in cause


def test_a_missing_image_is_named_and_a_retry_works(gateway, registry):
    assert f"{registry.host}/late:latest: not found" in failure(gateway, f"{registry.host}/late")
    assert mark_of(gateway, registry.push("late", marked("late"))) == "late"


def test_a_registry_that_is_down_is_named(gateway, front):
    server = front()
    server.close()
    assert f"cannot reach {server.host}" in failure(gateway, f"{server.host}/bare")


@pytest.mark.parametrize("part", ["layer", "configuration", "manifest"])
def test_a_corrupt_part_is_refused(gateway, registry, part):
    image = marked(part)
    name = registry.push(f"bad-{part}", image, index=True)
    descriptors = {"layer": image.manifest["layers"][0], "configuration": image.manifest["config"]}
    stored = registry.stored(descriptors.get(part, image.descriptor)["digest"])
    stored.write_bytes(stored.read_bytes().replace(b" ", b"\t", 1))

    cause = refusal(gateway, name)
    assert part in cause.removeprefix(f"Error: cannot pull {name}")
    assert "corrupt" in cause


def test_other_files_cannot_be_planted_under_an_images_id(gateway, registry):
    true, false = marked("true"), marked("false")
    false.blobs |= true.blobs
    false.manifest["config"] = true.manifest["config"]

    assert "corrupt" in refusal(gateway, registry.push("false", false))
    assert mark_of(gateway, registry.push("true", true)) == "true"


def test_creates_at_once_share_one_download(gateway, registry):
    image = marked("shared")
    name = registry.push("shared", image)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert set(pool.map(mark_of, [gateway] * 4, [name] * 4)) == {"shared"}
    download = f'"GET /v2/shared/blobs/{image.manifest["layers"][0]["digest"]}'
    assert wait_until(lambda: registry.log.count(download), "it is logged") == 1


@pytest.mark.parametrize(("policy", "expected"), [("missing", "one"), ("always", "two")])
def test_the_pull_policy_decides_whether_a_tag_is_renewed(new_gateway, registry, policy, expected):
    name = registry.push(policy, marked("one"))
    gateway = new_gateway("--image-pull-policy", policy, "--sandbox-image", name).start()
    first = gateway.create()

    registry.push(policy, marked("two"))
    assert gateway.create().exec(["cat", "/etc/mark"]).stdout == expected
    assert first.exec(["cat", "/etc/mark"]).stdout == "one"

    gateway.delete_sandboxes()
    assert len(list(gateway.state.glob("*/local/images/unpacked/*"))) == 1


def test_with_the_policy_never_only_an_admins_pull_asks_the_registry(new_gateway, registry):
    gateway = new_gateway("--image-pull-policy", "never").start()
    name = registry.push("never", marked("never"))

    assert "pull policy is never" in failure(gateway, name)
    assert f"Pulled image {name}" in gateway.cli("image", "pull", name).stdout
    assert mark_of(gateway, name) == "never"


def test_tls_needs_a_trusted_authority(gateway, front, tmp_path):
    authority = Identity("CN=authority")
    identity = Identity("CN=registry", authority)
    (tmp_path / "pem").write_bytes(identity.certificate + identity.key)
    server = front(http={"tls": {"certificate": "pem", "key": "pem"}})

    trusted = f".docker/certs.d/{server.host}/ca.crt"
    assert trusted in refusal(gateway, f"{server.host}/bare")
    images.write(gateway.folder / trusted, authority.certificate)
    gateway.cli("image", "pull", f"{server.host}/bare")


def test_basic_authentication_uses_the_saved_login(gateway, front, tmp_path):
    (tmp_path / "htpasswd").write_text(HTPASSWD)
    server = front(auth={"htpasswd": {"realm": "test", "path": "htpasswd"}})
    name = f"{server.host}/bare"

    assert f"needs a login: run `docker login {server.host}`" in refusal(gateway, name)
    log_in(gateway, server.host, username="tester", password="wrong")
    assert "login is refused" in refusal(gateway, name)
    log_in(gateway, server.host, auth=LOGIN)
    gateway.cli("image", "pull", name)


@pytest.mark.parametrize("login", [{"auth": LOGIN}, {"identitytoken": REFRESH_TOKEN}])
def test_tokens_are_fetched_with_and_without_a_login(gateway, registry, front, tmp_path, login):
    registry.push("private", marked("private"))

    with token_service(tmp_path) as auth:
        server = front(auth=auth)
        gateway.cli("image", "pull", f"{server.host}/bare")
        assert "access denied" in refusal(gateway, f"{server.host}/private")

        log_in(gateway, server.host, **login)
        assert mark_of(gateway, f"{server.host}/private") == "private"
    assert LOGIN not in gateway.log


@pytest.fixture
def redirected(gateway, front, tmp_path):
    """Gives the host of a registry with tokens, whose blobs come from answer(request)."""
    with contextlib.ExitStack() as servers:

        def start(answer):
            options = {"baseurl": servers.enter_context(serving(answer))}
            middleware = {"storage": [{"name": "redirect", "options": options}]}
            host = front(
                auth=servers.enter_context(token_service(tmp_path)), middleware=middleware
            ).host
            log_in(gateway, host, auth=LOGIN)
            return host

        yield start


def test_a_redirect_gets_no_token_and_a_broken_download_is_repeated(gateway, registry, redirected):
    registry.push("far", marked("far"))
    seen = []

    def answer(request):
        data = (registry.store / request.path[1:]).read_bytes()
        seen.append(request.headers["Authorization"])
        request.reply(200, data[:1000] if len(seen) == 2 else data, Content_Length=len(data))

    assert mark_of(gateway, f"{redirected(answer)}/far") == "far"
    assert seen == [None] * 3


def test_a_challenge_from_behind_a_redirect_is_not_answered(gateway, redirected):
    seen = []

    def answer(request):
        seen.append(request.headers["Authorization"])
        request.reply(401, WWW_Authenticate=f'Bearer realm="http://{request.headers["Host"]}"')

    assert "access denied" in refusal(gateway, f"{redirected(answer)}/bare")
    assert seen == [None]


def test_a_pull_shows_progress_and_ends_with_its_sandbox(gateway, registry, redirected):
    registry.push("slow", marked("slow"))
    released = threading.Event()

    def answer(request):
        data = (registry.store / request.path[1:]).read_bytes()
        request.reply(200, data[:1000], Content_Length=len(data))
        if len(data) > 1000:
            released.wait(60)

    arguments = ["sandbox", "create", "--name=slow", f"--from={redirected(answer)}/slow"]
    with Terminal([gateway.bin / "openshell", *arguments], env=gateway.env) as terminal:
        terminal.expect("layer 1 of 1")
        gateway.client.delete("slow", workspace=WORKSPACE)
        gateway.client.wait_deleted("slow", workspace=WORKSPACE, timeout_seconds=10)
    released.set()
    assert not list(gateway.state.glob("*/local/images/scratch/*"))


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk takes root")
@pytest.mark.parametrize("step", ["download", "unpacking"])
def test_a_full_disk_is_named_and_harms_nothing(new_gateway, registry, step):
    padding = random.randbytes(9 << 20) if step == "download" else bytes(9 << 20)
    large = registry.push(step, Image(images.tar({"padding": padding})))
    gateway = new_gateway().start()
    [cache] = gateway.state.glob("*/local/images")

    gateway.stop()
    programs.run(["mount", "-t", "tmpfs", "-o", "size=8m", "small", cache])
    try:
        sandbox = gateway.start().create(spec=from_image(f"{registry.host}/bare"))
        assert "is full (No space left on device)" in failure(gateway, large)
        assert sandbox.exec(["id", "-u"]).stdout == "1000\n"

        programs.run(["cp", "/dev/zero", cache / "filler"], check=False)
        assert "is full" in failure(gateway, f"{registry.host}/musl")
        (cache / "filler").unlink()
        assert mark_of(gateway, registry.push("small", marked("small"))) == "small"
    finally:
        programs.run(["umount", "--lazy", cache])
