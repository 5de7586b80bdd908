"""A sandbox's main process, and attaching to it through the subsystem openshell-main."""

import pytest
from openshell._proto import openshell_pb2 as pb

from harness.calls import sh
from harness.gateway import SCOPE, WORKSPACE, wait_until
from harness.terminal import Terminal
from harness.tunnels import OpenSsh

MIB = 1 << 20
MAIN = "openshell-main"


def outliving(gateway, script, *flags):
    """A sandbox that stays when its main process ends, as those of 0.0.111 do."""
    created = gateway.cli("sandbox", "create", "--detach", *flags, "--", "bash", "-c", script)
    return gateway.client.get_session(created.stdout.split()[2], workspace=WORKSPACE)


def phase(gateway, sandbox):
    return gateway.client.get(sandbox.sandbox.name, workspace=WORKSPACE).phase


@pytest.mark.every_driver
def test_it_outlives_an_attachment_and_the_next_sees_what_went_before(gateway):
    script = 'echo first; echo warning >&2; while read -r line; do eval "$line"; done'
    ssh = OpenSsh(gateway, outliving(gateway, script))

    with ssh.start(MAIN, flags=["-s"]) as process:
        process.stdin.write(b"kept=42; echo second\n")
        process.stdin.close()
        assert [process.stdout.readline() for _ in range(2)] == [b"first\n", b"second\n"]

    result = ssh.run(MAIN, flags=["-s"], input="exit $kept\n", check=False)
    assert (result.stdout, result.stderr, result.returncode) == ("first\nsecond\n", "warning\n", 42)


def test_the_end_is_shown_once_and_then_there_is_a_shell(gateway):
    sandbox = outliving(gateway, "echo done; exit 3")
    ssh = OpenSsh(gateway, sandbox)

    result = ssh.run(MAIN, flags=["-s"], check=False)
    assert (result.stdout, result.returncode) == ("done\n", 3)
    assert ssh.run(MAIN, flags=["-s"], input="echo shell\n").stdout == "shell\n"
    assert phase(gateway, sandbox) == pb.SANDBOX_PHASE_READY


def test_one_attachment_types_and_the_others_watch(gateway):
    ssh = OpenSsh(gateway, outliving(gateway, "echo up; cat"))
    read_only = ["-s", "-o", "SetEnv=OPENSHELL_MAIN_READ_ONLY=1"]

    with ssh.start(MAIN, flags=read_only) as watcher:
        assert watcher.stdout.readline() == b"up\n"
        with ssh.start(MAIN, flags=["-s"]) as typist:
            assert typist.stdout.readline() == b"up\n"
            with ssh.start(MAIN, flags=["-s"]) as late:
                assert b"only watch" in late.stderr.readline()
                assert late.stdout.readline() == b"up\n"

                for process, line in ((watcher, b"no\n"), (late, b"no\n"), (typist, b"yes\n")):
                    process.stdin.write(line)
                assert {p.stdout.readline() for p in (watcher, typist, late)} == {b"yes\n"}


def test_ctrl_p_ctrl_q_detaches_from_a_terminal(gateway):
    ssh = OpenSsh(gateway, outliving(gateway, "exec bash --norc", "--tty"))
    attach = ssh.command(MAIN, flags=["-s", "-tt"])

    with Terminal(attach, ssh.env, size=(30, 100)) as terminal:
        terminal.expect("$ ")
        terminal.type("kept=5; stty size\n")
        terminal.expect("30 100")
        terminal.type("\x10\n")
        terminal.expect("30 100")
        terminal.type("\x10\x11")
        assert terminal.wait() == 0

    with Terminal(attach, ssh.env) as terminal:
        terminal.expect("30 100")
        terminal.type("exit $kept\n")
        assert terminal.wait() == 5


def test_unwatched_output_never_blocks_and_its_end_is_kept(gateway):
    sandbox = outliving(gateway, f"head -c {8 * MIB} /dev/zero; echo end; touch /tmp/finished")
    sh(sandbox, "until [ -e /tmp/finished ]; do sleep 0.01; done", timeout_seconds=60)

    output = OpenSsh(gateway, sandbox).run(MAIN, flags=["-s"], text=False).stdout
    assert output == bytes(MIB - 4) + b"end\n"


@pytest.mark.parametrize(
    ("status", "final"), [(0, pb.SANDBOX_PHASE_COMPLETED), (9, pb.SANDBOX_PHASE_ERROR)]
)
def test_a_sandbox_of_0_1_ends_with_it_once_all_is_delivered(gateway, status, final):
    script = f"read -r; head -c {16 * MIB} /dev/zero; exit {status}"
    sandbox = gateway.create(spec=pb.SandboxSpec(command=["bash", "-c", script]))

    result = OpenSsh(gateway, sandbox).run(MAIN, flags=["-s"], input=b"\n", text=False, check=False)
    assert (len(result.stdout), result.returncode) == (16 * MIB, status)
    wait_until(lambda: phase(gateway, sandbox) == final, "it has ended")


def test_a_quick_one_waits_for_the_attachment_that_was_announced(gateway, stub):
    request = pb.CreateSandboxRequest(
        workspace_scope=SCOPE,
        name="quick",
        spec={"command": ["sh", "-c", "echo $$ | tee /tmp/pid"]},
        await_main_process_attachment=True,
    )
    stub.CreateSandbox(request)
    gateway.client.wait_ready("quick", workspace=WORKSPACE)
    sandbox = gateway.client.get_session("quick", workspace=WORKSPACE)
    ended = "until [ -s /tmp/pid ] && ! [ -e /proc/$(cat /tmp/pid) ]; do sleep 0.01; done"
    pid = sh(sandbox, f"{ended}; cat /tmp/pid", timeout_seconds=60)

    assert OpenSsh(gateway, sandbox).run(MAIN, flags=["-s"]).stdout == pid
    wait_until(lambda: phase(gateway, sandbox) == pb.SANDBOX_PHASE_COMPLETED, "it has ended")


def test_it_can_be_attached_to_after_the_gateway_has_restarted(new_gateway):
    gateway = new_gateway().start()
    sandbox = outliving(gateway, "echo before; read -r line; echo $line")

    with OpenSsh(gateway, sandbox).start(MAIN, flags=["-s"]) as process:
        assert process.stdout.readline() == b"before\n"
        gateway.restart()
        assert process.wait(timeout=30) == 255

    result = OpenSsh(gateway, sandbox).run(MAIN, flags=["-s"], input="after\n")
    assert result.stdout == "before\nafter\n"
