"""What the audit log says of changes and commands, and what it leaves out."""

import datetime
import json
import time

import grpc
import pytest
from grpc import StatusCode
from openshell._proto import openshell_pb2 as pb

from harness import programs
from harness.approvals import decide
from harness.audit import about, assert_holds, following, records, verdict
from harness.calls import Interactive, exec_request, refused, sh
from harness.clients import Client
from harness.gateway import wait_until
from harness.providers import create_provider, files_holding, new_secret, rotate
from harness.schema import call, methods
from harness.tunnels import OpenSsh, start_echo

ECHO_RELEASE = """
    import openshell, sys
    where = {} if sys.argv[1] == "0.0.72" else {"workspace": "default"}
    with openshell.SandboxClient.from_active_cluster() as client:
        client.get_session(sys.argv[2], **where).exec(["echo", sys.argv[1]])
"""


def actions(gateway, name):
    return [record["action"] for record in records(gateway, "--sandbox", name)]


def test_a_command_is_recorded_whole(gateway, sandbox):
    script = "sleep 0.1; echo four; echo two >&2; exit 3\n"
    sandbox.exec(["bash"], stdin=script.encode(), workdir="/tmp", env={"COLOUR": "turquoise"})

    [record] = about(gateway, sandbox, "ExecSandbox")
    assert_holds(
        record,
        caller=json.loads(gateway.cli("whoami", "-o", "json").stdout)["subject"],
        workspace="default",
        sandbox=sandbox.sandbox.name,
        status="OK",
        arguments=["bash"],
        workdir="/tmp",
        variables=["COLOUR"],
        script=script,
        exit_code=3,
        bytes_in=len(script),
        bytes_out=9,
        timed_out=False,
        truncated=False,
        approval=None,
    )
    assert record["duration_ms"] >= 100
    began = datetime.datetime.fromisoformat(record["time"])
    assert began.timestamp() == pytest.approx(time.time(), abs=60)


def test_a_command_that_is_ended_says_how(gateway):
    gateway.cli("sandbox", "create", "--name", "curt", "--exec-output", "1000", "--detach")
    sandbox = gateway.client.get_session("curt", workspace="default")
    sandbox.exec(["yes"])
    list(
        gateway.stub.ExecSandbox(
            exec_request(sandbox, "sleep", "99", execution_timeout={"nanos": 1})
        )
    )

    with Interactive(gateway.stub, exec_request(sandbox, "sh")) as shell:
        shell.send(stdin=b"echo hello\n")
        shell.expect(b"hello")

    cut, late = about(gateway, sandbox, "ExecSandbox")
    assert_holds(cut, truncated=True, timed_out=False, exit_code=141, bytes_out=1000)
    assert_holds(late, truncated=False, timed_out=True, exit_code=124)
    [left] = wait_until(lambda: about(gateway, sandbox, "ExecSandboxInteractive"), "it has ended")
    assert_holds(left, status="CANCELLED", exit_code=None, script="echo hello\n", bytes_out=6)


def test_the_commands_of_every_generation_are_recorded(gateway, sandbox):
    for release in programs.RELEASES:
        gateway.python(release, ECHO_RELEASE, release, sandbox.sandbox.name)

    found = [record["arguments"] for record in about(gateway, sandbox, "ExecSandbox")]
    assert found == [["echo", release] for release in programs.RELEASES]


def test_what_is_done_through_ssh_is_recorded(gateway, sandbox):
    ssh = OpenSsh(gateway, sandbox)
    script = "head -c 300000 /dev/zero; cat >/dev/null; exit 4\n"
    ssh.run("bash", input=script + "#" * 200000, check=False)
    ssh.tool("sftp", ssh.host, input="pwd\n")
    port = start_echo(sandbox)
    ssh.run(flags=["-W", f"localhost:{port}"], input="x")

    [command] = about(gateway, sandbox, "SshExec")
    assert_holds(command, arguments=["sh", "-c", "bash"], status="OK", exit_code=4)
    assert_holds(command, bytes_in=len(script) + 200000, bytes_out=300000)
    assert command["script"] == (script + "#" * 1024)[:1024]
    assert command["caller"] == about(gateway, sandbox, "CreateSandbox")[0]["caller"]

    wait_until(lambda: about(gateway, sandbox, "Sftp"), "the transfer has ended")
    [forward] = wait_until(lambda: about(gateway, sandbox, "SshForward"), "the tunnel has ended")
    assert forward["arguments"] == [f"port={port}"]


def test_the_main_process_and_the_stop_that_it_causes_are_recorded(gateway):
    command = ["sh", "-c", "sleep 0.1; exit 7"]
    gateway.client.create(workspace="default", name="brief", spec=pb.SandboxSpec(command=command))
    wait_until(lambda: "StopSandbox" in actions(gateway, "brief"), "it has stopped")

    found = {record["action"]: record for record in records(gateway, "--sandbox", "brief")}
    assert_holds(found["StartMainProcess"], arguments=command, exit_code=None)
    assert_holds(found["EndMainProcess"], arguments=command, exit_code=7)
    assert found["EndMainProcess"]["duration_ms"] >= 100
    assert found["StopSandbox"]["caller"] == ""


def test_a_held_main_process_is_recorded_as_it_ran(gateway):
    create = ["sandbox", "create", "--require-approval", "--auto-approve", "echo *", "--detach"]
    gateway.cli(*create, "--name", "freed", "--", "echo", "hello")
    gateway.cli(*create, "--name", "edited", "--", "false")
    decide(gateway, "edited", "edit", "--", "true")

    def main_records(name):
        wait_until(lambda: "EndMainProcess" in actions(gateway, name), "it has exited")
        return [r for r in records(gateway, "--sandbox", name) if "MainProcess" in r["action"]]

    assert_holds(main_records("freed")[0]["approval"], decision="automatic", reason="echo *")
    start, end = main_records("edited")
    assert (start["arguments"], start["approval"]["original_arguments"]) == (["true"], ["false"])
    assert_holds(end, arguments=[], exit_code=0)
    assert "DecideApproval" in actions(gateway, "edited")


def test_a_sandbox_is_followed_from_its_creation_to_the_end_of_its_lease(gateway, tmp_path):
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_bytes(b"private words" * 300000)

    gateway.cli("sandbox", "create", "--name", "life", "--lease", "1h", "--detach")
    gateway.cli("sandbox", "upload", "life", tmp_path, "/sandbox/in")
    gateway.cli("policy", "update", "life", "--add-endpoint", "example.invalid:443")
    gateway.cli("sandbox", "stop", "life")
    gateway.cli("sandbox", "renew", "life", "--lease", "1s")
    wait_until(lambda: "ExpireLease" in actions(gateway, "life"), "the lease has run out")

    found = {record["action"]: record for record in records(gateway, "--sandbox", "life")}
    assert [*found] == [
        "CreateSandbox",
        "Write",
        "UpdateConfig",
        "StopSandbox",
        "RenewSandbox",
        "ExpireLease",
    ]
    assert len({record["sandbox_id"] for record in found.values()}) == 1
    assert "nacre/lease=1h" in found["CreateSandbox"]["arguments"]
    assert sorted(word[-5:] for word in found["Write"]["arguments"] if "txt" in word) == [
        "a.txt",
        "b.txt",
    ]
    assert "host=example.invalid" in " ".join(found["UpdateConfig"]["arguments"])
    assert found["ExpireLease"]["caller"] == ""
    assert "private words" not in json.dumps(found)


def test_a_create_that_fails_is_recorded_with_its_undoing(gateway):
    policy = {"version": 1, "process": {"run_as_user": "absent", "run_as_group": "absent"}}
    with pytest.raises(grpc.RpcError) as failure:
        gateway.client.create(workspace="default", name="dud", spec=pb.SandboxSpec(policy=policy))

    undoing, create = records(gateway, "--sandbox", "dud")
    assert_holds(create, action="CreateSandbox", status=failure.value.code().name)
    assert_holds(undoing, action="DeleteSandbox", caller="")
    assert undoing["arguments"] == ["reason=it could not be started"]


def test_sleep_and_forks_are_recorded(gateway):
    gateway.cli("sandbox", "create", "--name", "drowsy", "--idle-sleep", "1s", "--detach")
    wait_until(lambda: "SleepSandbox" in actions(gateway, "drowsy"), "it sleeps")
    gateway.cli("sandbox", "exec", "-n", "drowsy", "--", "true")
    assert actions(gateway, "drowsy")[:3] == ["CreateSandbox", "SleepSandbox", "WakeSandbox"]

    gateway.cli("sandbox", "fork", "drowsy", "twin")
    assert "source=drowsy" in records(gateway, "--sandbox", "twin")[0]["arguments"]


def test_every_rpc_is_recorded_unless_its_name_says_that_it_only_reads(gateway):
    client = Client(gateway, "--role", "admin").join()
    served = set()
    with client.channel() as channel:
        for name in methods().keys() - {"WatchApprovals"}:
            try:
                call(channel, name)
            except grpc.RpcError as error:
                if error.code() == StatusCode.UNIMPLEMENTED:
                    continue
            served.add(name)

    reading = ("Get", "List", "Watch", "Read", "Explain", "Verify")
    changing = {name for name in served if not name.startswith(reading)}
    recorded = {record["action"] for record in records(gateway) if record["caller"] == client.name}
    assert recorded == changing - {"Health", "CheckHost", "Stat"} | {"GetProviderCredentials"}
    assert len(recorded) > 25


def test_no_secret_and_no_variables_value_is_in_it(gateway):
    key, rotated, own, given, assigned, typed, data = secrets = [new_secret() for _ in range(7)]
    create_provider(gateway, "vault", API_KEY=key)
    rotate(gateway, "vault", API_KEY=rotated)
    sandbox = gateway.create(spec=pb.SandboxSpec(environment={"OWN": own}, providers=["vault"]))
    token = Client(gateway).token

    sh(sandbox, f"export TOKEN='{assigned}'; echo {rotated} {own} {given}", env={"GIVEN": given})
    sandbox.exec(["sh"], stdin=f"echo {own}\n#".ljust(1010).encode() + own.encode())
    sandbox.exec(["cat"], stdin=data.encode())
    with Interactive(gateway.stub, exec_request(sandbox, "sh", tty=True)) as terminal:
        terminal.send(stdin=f"exit 0 # {typed}\n".encode())
        terminal.finish()

    words, script, _ = about(gateway, sandbox, "ExecSandbox")
    assert words["arguments"][2] == "export TOKEN='***'; echo *** *** ***"
    assert script["script"] == "echo ***\n#" + " " * (1003 - len(own)) + "***"

    log = gateway.cli("audit").stdout
    assert "credentials=API_KEY" in log
    assert [secret for secret in [*secrets, token] if secret in log] == []
    for secret in (given, assigned, typed, data):
        assert not files_holding(secret, gateway.state)


def test_long_and_odd_text_is_cut_and_stays_text(gateway, sandbox):
    sandbox.exec(["true", "\x1b[2J\n", "é" * 50000, "dropped"])
    sandbox.exec(["sh"], stdin=b"#\xff\0\necho on\n")

    long, odd = about(gateway, sandbox, "ExecSandbox")
    assert long["arguments"][:2] == ["true", "\x1b[2J\n"]
    assert long["arguments_truncated"]
    assert 2000 < len(long["arguments"][2]) <= 2048
    assert "echo on" in odd["script"]

    table = gateway.cli("audit", "--sandbox", sandbox.id, "--output", "table").stdout
    assert len(table.splitlines()) == 3
    assert "\x1b" not in table


def test_since_and_follow(gateway, sandbox):
    with following(gateway, "--sandbox", sandbox.id) as news:
        assert next(news)["action"] == "CreateSandbox"
        time.sleep(1.1)
        assert records(gateway, "--since", "1s", "--sandbox", sandbox.id) == []
        sandbox.exec(["echo", "news"])
        assert next(news)["arguments"] == ["echo", "news"]

    assert len(records(gateway, "--since", "1h", "--sandbox", sandbox.id, "-o", "json")) == 2
    assert "--since" in gateway.cli("audit", "--since", "soon", check=False).stderr


def test_only_an_admin_reads_it_and_a_refusal_is_in_it(gateway):
    client = Client(gateway).join()
    assert "admin role" in client.refusal("audit")
    with client.channel() as channel, refused(StatusCode.PERMISSION_DENIED):
        call(channel, "DeleteProvider", name="vault")

    assert_holds(records(gateway)[-1], caller=client.name, status="PERMISSION_DENIED")
    assert verdict(gateway)["records"] == len(records(gateway))
