"""NVIDIA's own CLI binaries, from a gateway's status to a sandbox's deletion.

test_policy_files.py has the policy that one generation sets and another reads.
"""

import random
import subprocess

import pytest

from harness import programs
from harness.calls import sh
from harness.gateway import WORKSPACE, wait_until
from harness.policies import rules, saved
from harness.terminal import Terminal
from harness.tunnels import dial, exchange, listens, start_echo


@pytest.fixture(scope="module", params=programs.RELEASES_WITH_CLI)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def cli(gateway, release):
    return lambda *words, **options: gateway.cli(*words, release=release, **options)


@pytest.fixture(scope="module")
def name(cli):
    """A sandbox that this CLI has made."""
    cli("sandbox", "create", "--name", "theirs", "--no-tty", "--", "true")
    yield "theirs"
    cli("sandbox", "delete", "theirs")
    assert "theirs" not in cli("sandbox", "list").stdout


@pytest.fixture
def session(gateway, name):
    return gateway.client.get_session(name, workspace=WORKSPACE)


def test_status_list_exec_and_logs(cli, name):
    assert "Connected" in cli("status").stdout
    assert "Ready" in cli("sandbox", "list").stdout

    result = cli("sandbox", "exec", "-n", name, "--", "sh", "-c", "echo hi; exit 4", check=False)
    assert (result.stdout, result.returncode) == ("hi\n", 4)
    assert "Ready" in cli("logs", name).stdout


@pytest.mark.every_driver
def test_create_shows_its_commands_output_and_no_keep_deletes(cli):
    create = ["sandbox", "create", "--name", "brief", "--no-keep", "--no-tty"]
    assert "42\n" in cli(*create, "--", "sh", "-c", "echo $((6 * 7))").stdout
    assert "brief" not in cli("sandbox", "list").stdout


def test_create_at_a_terminal_opens_a_shell(gateway, release):
    with Terminal(
        [programs.nvidia_cli(release), "sandbox", "create", "--no-keep"], gateway.env
    ) as terminal:
        terminal.expect("$ ")
        terminal.type("echo $((6 * 7))+; exit\n")
        terminal.expect("42+")
        assert terminal.wait() == 0


def test_connect_gives_a_terminal_in_a_sandbox_of_the_sdks(gateway, release, sandbox):
    connect = [programs.nvidia_cli(release), "sandbox", "connect", sandbox.sandbox.name]
    with Terminal(connect, gateway.env, size=(33, 99)) as terminal:
        terminal.expect("$ ")
        terminal.type("stty size; exit 3\n")
        terminal.expect("33 99")
        assert terminal.wait() == 3


@pytest.mark.every_driver
def test_upload_and_download(cli, name, session, tmp_path):
    data = random.Random(4).randbytes(2_000_000)
    (tmp_path / "project/deep").mkdir(parents=True)
    (tmp_path / "project/deep/data").write_bytes(data)

    cli("sandbox", "upload", name, tmp_path / "project", "/sandbox")
    assert sh(session, "wc -c < project/deep/data") == f"{len(data)}\n"

    cli("sandbox", "download", name, "/sandbox/project", tmp_path / "tree")
    cli("sandbox", "download", name, "/sandbox/project/deep/data", tmp_path / "file")
    assert (tmp_path / "tree/deep/data").read_bytes() == (tmp_path / "file").read_bytes() == data


def test_forward_in_the_background(cli, name, session):
    port = start_echo(session)

    # The ssh that it leaves behind keeps its output, so that is not captured.
    cli("forward", "start", "--background", str(port), name, capture_output=False)
    try:
        assert exchange(dial(port), b"hi ") == b"hi bye"
        assert str(port) in cli("forward", "list").stdout
    finally:
        cli("forward", "stop", str(port), name)
    wait_until(lambda: not listens(port), "the forward has ended")


def test_forward_service(gateway, release, name, session):
    port = start_echo(session)
    command = [programs.nvidia_cli(release), "forward", "service", name, "--target-port", str(port)]

    with subprocess.Popen(command, env=gateway.env, stderr=subprocess.PIPE) as process:
        try:
            assert b"Forwarding" in process.stderr.readline()
            with dial(port) as peer:
                peer.sendall(b"x")
                assert peer.recv(1) == b"x"
        finally:
            process.kill()


def test_its_ssh_config_works(gateway, cli, name, tmp_path):
    block = cli("sandbox", "ssh-config", name).stdout
    (tmp_path / "config").write_text(block)
    command = ["ssh", "-F", tmp_path / "config", block.split()[1], "echo in"]
    assert programs.run(command, env=gateway.env).stdout == "in\n"


def test_policy_set_and_get(gateway, cli, name):
    cli("policy", "set", name, "--policy", saved(gateway, rules("api.example.com")), "--wait")
    assert "api.example.com" in cli("policy", "get", name, "--full").stdout


def test_provider_create_and_inference_set_and_get(cli, release):
    provider, model = f"key-{release}".replace(".", "-"), f"model-{release}"
    cli(
        "provider",
        "create",
        "--name",
        provider,
        "--type",
        "openai",
        "--credential",
        "OPENAI_API_KEY=k",
    )
    cli("inference", "set", "--provider", provider, "--model", model, "--no-verify")

    shown = cli("inference", "get").stdout
    assert provider in shown
    assert model in shown
