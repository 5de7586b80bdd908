"""No way round approval: patterns, the main process, tunnels, and the default of the gateway."""

import json
import os

import pytest
from grpc import StatusCode
from langchain_nvidia_openshell import OpenShellSandbox
from openshell._proto import openshell_pb2 as pb
from openshell._proto.openshell_pb2_grpc import OpenShellStub

from harness.approvals import Agent, decide, guarded, later, logs, request_of, waiting
from harness.calls import Interactive, refused
from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.providers import create_provider
from harness.registry import Image
from harness.schema import call
from harness.terminal import Terminal
from harness.tunnels import OpenSsh, Tunnel, new_token
from rigs import images

PATTERNS = ["--auto-approve", "echo *", "--auto-approve", "cat /tmp/*", "--auto-approve", "sh"]
COUNT = ["--", "sh", "-c", "echo ran >> /tmp/runs; echo up; exec sleep 600"]


@pytest.fixture(scope="module")
def agent(gateway):
    return Agent(gateway)


@pytest.fixture(scope="module")
def name(gateway):
    return guarded(gateway, *PATTERNS)


def session(gateway, name):
    return gateway.client.get_session(name, workspace=WORKSPACE)


def runs(gateway, name):
    return session(gateway, name).exec(["cat", "/tmp/runs"]).stdout.count("ran")


def is_held(gateway, name, future):
    """Rejects the command if it is."""
    wait_until(lambda: future.done() or waiting(gateway, name), "it has run or it waits")
    if not future.done():
        decide(gateway, name, "reject")
    return future.result().exit_code == 126


def test_a_pattern_frees_only_a_simple_command(gateway, agent, name):
    assert agent.exec(name, "echo", "a;b").result().stdout == "a;b\n"
    assert agent.exec(name, "bash", "-c", "echo 'a; b'").result().stdout == "a; b\n"
    assert agent.exec(name, "echo", workdir="/sandbox").result().exit_code == 0

    for line in ("echo; id", "echo | id", "echo > x", "echo $(id)", "echo\nid", "A=b echo"):
        assert is_held(gateway, name, agent.exec(name, "bash", "-c", line)), line


def test_nvidias_adapter_is_freed_whichever_way_it_sends_a_command(gateway, agent, name):
    """One with a newline goes to the input of `bash -s`."""
    with agent.sdk() as sdk:
        backend = OpenShellSandbox(sandbox=sdk.get_session(name, workspace=WORKSPACE))
        for line, said in (("echo a", "a"), ("echo a\n", "a"), ("echo 'a\nb'", "a\nb")):
            assert backend.execute(line).output.strip() == said
        for script in ("echo\nid", "id\n", "echo \0; id\n"):
            assert is_held(gateway, name, later(backend.execute, script)), script

    request = pb.ExecSandboxRequest(
        workspace_scope=SCOPE,
        sandbox=name,
        command=["bash", "-s"],
        stdin=b"echo \x15id\n",
        tty=True,
    )
    with agent.channel() as channel:
        typed = later(list, OpenShellStub(channel).ExecSandbox(request))
        decide(gateway, name, "reject")
        assert typed.result()[-1].exit.exit_code == 126


@pytest.mark.parametrize("role", ["user", "admin"])
def test_a_command_from_a_terminal_is_freed(gateway, agent, name, role):
    command = [gateway.bin / "openshell", "sandbox", "exec", "-n", name, "--", "echo", "free"]
    with Terminal(command, (agent if role == "user" else gateway).env) as terminal:
        terminal.expect("free")
        assert terminal.wait() == 0


@pytest.mark.parametrize(
    "options",
    [
        {"env": {"PATH": "/tmp"}},
        {"env": {"BASH_ENV": "/tmp/evil"}},
        {"env": {"API_KEY": "$(id)"}},
        {"workdir": "/tmp"},
        {"stdin": b"id"},
    ],
    ids=str,
)
def test_nor_one_with_variables_a_folder_or_input_of_its_own(gateway, agent, name, options):
    assert is_held(gateway, name, agent.exec(name, "sh", **options))


@pytest.mark.parametrize(("variable", "held"), [("API_KEY", False), ("BASH_ENV", True)])
def test_a_provider_cannot_bring_such_a_variable(gateway, agent, variable, held):
    provider = variable.lower().replace("_", "-")
    create_provider(gateway, provider, **{variable: "secret"})
    name = guarded(gateway, *PATTERNS, "--provider", provider)
    assert is_held(gateway, name, agent.exec(name, "bash", "-c", "echo")) == held


def test_ssh_and_forwards_are_for_admins(gateway, agent, name):
    sandbox = session(gateway, name)
    with agent.channel() as channel:
        stub = OpenShellStub(channel)
        with refused(StatusCode.PERMISSION_DENIED, "requires approval", "admin"):
            new_token(stub, sandbox)

        for port in (None, 80):
            borrowed = Tunnel(stub, sandbox, port, token=new_token(gateway.stub, sandbox))
            with borrowed, refused(StatusCode.PERMISSION_DENIED, "requires approval"):
                borrowed.receive()

    assert OpenSsh(gateway, sandbox).run("id -un").stdout == "sandbox\n"


def test_streamed_input_is_for_admins_and_is_held_too(gateway, agent, name):
    request = pb.ExecSandboxRequest(workspace_scope=SCOPE, sandbox=name, command=["cat"])
    with (
        agent.channel() as channel,
        Interactive(OpenShellStub(channel), request) as denied,
        refused(StatusCode.PERMISSION_DENIED, "streamed input"),
    ):
        denied.finish()

    reader, writer = os.pipe()
    with open(reader) as endless, open(writer, "w"):
        assert "streamed input" in agent.refusal("sandbox", "exec", "-n", name, "sh", stdin=endless)

    with Interactive(gateway.stub, request) as allowed:
        allowed.send(stdin=b"early")
        assert decide(gateway, name, "approve")["streamed"] is True
        allowed.expect(b"early")


def test_input_too_long_to_show_still_arrives_whole_for_an_admin(gateway, name):
    held = later(gateway.cli, "sandbox", "exec", "-n", name, "wc", "-c", input="x" * 3_000_000)
    assert decide(gateway, name, "approve")["streamed"] is True
    assert held.result().stdout == "3000000\n"


@pytest.mark.local_and_docker
def test_the_main_process_is_held_at_each_start_and_only_then(driver, new_gateway):
    gateway = new_gateway(*driver.flags, env=driver.env).start()
    name = guarded(gateway, *PATTERNS, *COUNT)
    first = request_of(gateway, name)
    assert (first["command"], first["main_process"]) == (COUNT[1:], True)

    gateway.kill()
    gateway.start()
    assert runs(gateway, name) == 0
    assert decide(gateway, name, "approve") == first
    wait_until(lambda: runs(gateway, name) == 1, "it has run")

    gateway.kill()
    gateway.start()
    assert (runs(gateway, name), waiting(gateway, name)) == (1, [])

    gateway.cli("sandbox", "stop", name)
    gateway.cli("sandbox", "start", name)
    before = runs(gateway, name)
    decide(gateway, name, "edit", "--", "sh", "-c", "echo ran ran >> /tmp/runs")
    wait_until(lambda: runs(gateway, name) == before + 2, "the other has run")


def test_a_rejected_main_process_exits_with_126_and_says_why(gateway):
    name = guarded(gateway, *PATTERNS, *COUNT)
    ssh = OpenSsh(gateway, session(gateway, name))
    attached = later(ssh.run, "openshell-main", flags=["-s"], check=False)
    decide(gateway, name, "reject", "--reason", "no servers")

    assert (attached.result().returncode, attached.result().stdout) == (126, "")
    assert "no servers" in attached.result().stderr
    assert "no servers" in logs(gateway, name)
    assert runs(gateway, name) == 0


def test_a_pattern_frees_a_main_process(gateway):
    name = guarded(gateway, *PATTERNS, "--", "echo", "free")
    ssh = OpenSsh(gateway, session(gateway, name))
    assert ssh.run("openshell-main", flags=["-s"]).stdout == "free\n"


def test_a_main_process_that_is_approved_while_suspended_waits(gateway):
    name = guarded(gateway, *PATTERNS, *COUNT)
    request_of(gateway, name)
    gateway.cli("sandbox", "suspend", name)
    decide(gateway, name, "approve")
    gateway.cli("sandbox", "resume", name)
    wait_until(lambda: runs(gateway, name) == 1, "it has run")


def test_an_approval_wakes_a_sandbox_that_fell_asleep_meanwhile(gateway, agent):
    name = guarded(gateway, "--idle-sleep", "100ms", "--", "echo", "up")
    wait_until(lambda: logs(gateway, name).count("asleep") >= 1, "it sleeps")
    decide(gateway, name, "approve")
    wait_until(lambda: "exited with status 0" in logs(gateway, name), "it has run")

    held = agent.exec(name, "echo", "hi")
    wait_until(lambda: logs(gateway, name).count("asleep") >= 2, "it sleeps again")
    decide(gateway, name, "approve")
    assert held.result().stdout == "hi\n"


def test_forks_and_snapshots_inherit_approval(gateway, agent):
    source = guarded(gateway, *PATTERNS, "--env", "A=b")
    agent.cli("sandbox", "fork", source, "forked")
    agent.cli("sandbox", "snapshot", source, "kept")
    agent.cli("sandbox", "create", "--name", "restored", "--from-snapshot", "kept", "--detach")

    for copy in ("forked", "restored"):
        assert not is_held(gateway, copy, agent.exec(copy, "echo"))
        assert is_held(gateway, copy, agent.exec(copy, "id"))

    for flag in ("--no-require-approval", "--auto-approve=*"):
        assert "admin role" in agent.refusal("sandbox", "create", "--from-snapshot", "kept", flag)
    freed = {"nacre/require-approval": "false"}
    with agent.channel() as channel, refused(StatusCode.PERMISSION_DENIED, "admin role"):
        call(channel, "ForkSandbox", sandbox=source, name="freed", annotations=freed)


def terms(client, *flags):
    shown = json.loads(client.cli("sandbox", "create", "-o", "json", *flags).stdout)["annotations"]
    return shown.get("nacre/require-approval"), shown.get("nacre/auto-approve")


def test_only_an_admin_may_loosen_the_gateways_default(new_gateway, tmp_path):
    config = tmp_path / "gateway.yaml"
    config.write_bytes(b'require_approval: true\r\nauto_approve: ["cut -d, *", "echo *"]\r\n')
    gateway = new_gateway("--config", config).start()
    agent = Agent(gateway)

    with agent.sdk() as sdk:
        name = sdk.create(workspace=WORKSPACE).name
        sdk.wait_ready(name, workspace=WORKSPACE)
    assert not is_held(gateway, name, agent.exec(name, "echo"))
    assert is_held(gateway, name, agent.exec(name, "id"))

    assert terms(agent) == ("true", "cut -d, *\necho *")
    assert terms(agent, "--auto-approve", "echo *") == ("true", "echo *")
    assert terms(agent, "--env", "BASH_ENV=/tmp/evil") == ("true", None)
    for flags in (["--no-require-approval"], ["--auto-approve", "*"]):
        assert "admin role" in agent.refusal("sandbox", "create", *flags)

    change = {"workspace_scope": SCOPE, "sandbox": name, "policy": {"version": 1}}
    with agent.channel() as channel, refused(StatusCode.INVALID_ARGUMENT, "at creation"):
        OpenShellStub(channel).UpdateConfig(
            pb.UpdateConfigRequest(**change, annotations={"nacre/require-approval": "false"})
        )

    assert terms(gateway, "--no-require-approval") == ("false", None)
    assert terms(gateway, "--auto-approve", "*", "--env", "A=b") == ("true", "*")


def test_a_user_cannot_bring_files_that_change_what_is_freed(new_gateway, tmp_path):
    gateway = new_gateway("--require-approval", "--auto-approve", "env").start()
    agent = Agent(gateway)

    policy = tmp_path / "policy.yaml"
    for folder, patterns in (("/tmp/work", "env"), ("/usr/local/bin", None)):
        files = f"read_only: [/usr, /bin, /lib, /etc], read_write: [{folder}]"
        policy.write_text(f"version: 1\nfilesystem_policy: {{{files}}}\n")
        assert terms(agent, "--policy", policy) == ("true", patterns)

    gateway.cli("sandbox", "create", "--name", "free", "--no-require-approval", "--detach")
    gateway.cli("sandbox", "snapshot", "free", "tampered")
    assert terms(agent, "--from-snapshot", "tampered") == ("true", None)

    files = images.busybox() | {"etc": None, "etc/profile": b"export PROFILE=ran\n"}
    image = Image(images.tar(files)).archive("localhost/sly")
    gateway.cli("image", "load", input=image, text=False)
    assert terms(gateway, "--from", "localhost/sly", "--name", "trusted") == ("true", "env")
    assert "PROFILE=ran" in agent.exec("trusted", "env").result().stdout

    assert terms(agent, "--from", "localhost/sly", "--name", "own") == ("true", None)
    held = agent.exec("own", "env")
    assert decide(gateway, "own", "approve")["image"] == "localhost/sly"
    assert "HOME=" in held.result().stdout
    assert "PROFILE" not in held.result().stdout


@pytest.mark.parametrize(
    ("annotations", "words"),
    [
        ({"require-approval": "yes"}, "not one of: true, false"),
        ({"auto-approve": "ls"}, "needs nacre/require-approval"),
        ({"require-approval": "true", "auto-approve": "ls | wc"}, "single simple command"),
        ({"require-approval": "true", "approval-timeout": "soon"}, "not a duration"),
        ({"require-aproval": "true"}, "does not know"),
    ],
)
def test_a_setting_that_would_not_hold_is_refused(stub, annotations, words):
    annotations = {f"nacre/{key}": value for key, value in annotations.items()}
    with refused(StatusCode.INVALID_ARGUMENT, words):
        stub.CreateSandbox(
            pb.CreateSandboxRequest(workspace_scope=SCOPE, spec={}, annotations=annotations)
        )


def test_patterns_may_come_from_a_file_as_people_save_it(stub):
    lines = "\ufeffls *\r\n\r\n  pwd \r\n"
    annotations = {"nacre/require-approval": "true", "nacre/auto-approve": lines}
    request = pb.CreateSandboxRequest(workspace_scope=SCOPE, spec={}, annotations=annotations)
    shown = stub.CreateSandbox(request).sandbox.metadata.annotations
    assert shown["nacre/auto-approve"] == "ls *\npwd"
