"""NacreSandbox: its life, and its commands."""

import asyncio
import functools
from concurrent.futures import ThreadPoolExecutor

import pytest
from openshell._proto import openshell_pb2 as pb

from harness.gateway import SCOPE, WORKSPACE, wait_until
from langchain_nacre import NacreError, NacreSandbox, SandboxNotFoundError, sandbox_tools
from rigs import images

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("configured")]


def phases(gateway):
    return {each.name: each.phase for each in gateway.client.list_all(workspace=WORKSPACE)}


@pytest.fixture
def backend(shared):
    with NacreSandbox(sandbox_id=shared.id) as backend:
        yield backend


@pytest.mark.every_driver
def test_what_it_created_is_deleted_even_after_an_exception(gateway):
    with pytest.raises(ZeroDivisionError), NacreSandbox() as backend:
        assert backend.write("a.txt", "pearl").error is None
        assert backend.execute("cat a.txt").output == "pearl"
        assert backend.name in phases(gateway)
        raise ZeroDivisionError

    wait_until(lambda: backend.name not in phases(gateway), "it is deleted")
    backend.close()
    with pytest.raises(NacreError, match="is closed"):
        backend.execute("true")


def test_what_it_attached_to_is_started_and_left_running(gateway, sandbox):
    name = sandbox.sandbox.name
    sandbox.exec(["sh", "-c", "echo kept > a.txt"])

    for option in ({"sandbox_id": sandbox.id}, {"sandbox_id": name}, {"name": name}):
        gateway.client.stop(name, workspace=WORKSPACE)
        with NacreSandbox(**option) as backend:
            assert (backend.id, backend.execute("cat a.txt").output) == (sandbox.id, "kept\n")
        assert phases(gateway)[name] == pb.SANDBOX_PHASE_READY


def test_attaching_resumes_a_suspended_sandbox(gateway, sandbox):
    name = sandbox.sandbox.name
    gateway.stub.SuspendSandbox(pb.SuspendSandboxRequest(workspace_scope=SCOPE, name=name))

    with NacreSandbox(sandbox_id=name) as backend:
        assert backend.execute("echo awake").output == "awake\n"
    assert phases(gateway)[name] == pb.SANDBOX_PHASE_READY


def test_a_lease_deletes_a_sandbox_that_is_kept(gateway):
    options = {"name": "leased", "keep": True, "annotations": {"nacre/lease": "1h"}}

    with NacreSandbox(**options) as first, NacreSandbox(**options) as second:
        assert first.id == second.id
        gateway.cli("sandbox", "renew", "leased", "--lease=1ms")
        wait_until(lambda: "leased" not in phases(gateway), "it is deleted")

        with pytest.raises(NacreError, match="leased"):
            second.execute("true")


def test_those_who_ask_for_one_name_at_once_share_one_sandbox():
    async def ask():
        return await asyncio.gather(*(NacreSandbox.acreate(name="one") for _ in range(4)))

    backends = asyncio.run(ask())

    assert len({backend.id for backend in backends}) == 1
    for backend in backends:
        backend.close()


def test_a_sandbox_that_has_taken_its_name_is_not_deleted(gateway):
    with NacreSandbox(name="reused"):
        gateway.client.delete("reused", workspace=WORKSPACE)
        gateway.create("reused")

    assert "reused" in phases(gateway)


def test_it_does_not_attach_to_a_sandbox_that_lacks_what_was_asked_for(shared):
    with pytest.raises(NacreError, match="not created with this image and team"):
        NacreSandbox(name=shared.sandbox.name, image="other", annotations={"team": "pearl"})


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"sandbox_id": "nothing"}, SandboxNotFoundError, 'id or name "nothing"'),
        ({"sandbox_id": ""}, ValueError, "must name a sandbox"),
        ({"gateway": "nowhere"}, NacreError, 'gateway "nowhere" cannot be used'),
        ({"workspace": "nowhere"}, NacreError, "nowhere"),
        ({"timeout": 0}, ValueError, "positive"),
        ({"max_output_bytes": 0}, ValueError, "positive"),
        ({"env": {"PORT": 80}}, TypeError, "PORT"),
        ({"env": {"A=B": ""}}, ValueError, "A=B"),
        ({"workdir": "/nowhere"}, NacreError, "/nowhere is not a folder"),
        ({"annotations": {"nacre/lease": "soon"}}, NacreError, "soon"),
        ({"name": "No Good"}, NacreError, "name"),
        ({"image": "No Good"}, NacreError, "No Good"),
        ({"annotations": {"nacre/leash": "1m"}}, NacreError, "nacre/leash"),
    ],
)
def test_a_bad_option_is_named_and_leaves_nothing(gateway, options, error, words):
    before = phases(gateway)

    with pytest.raises(error, match=words):
        NacreSandbox(**options)

    assert phases(gateway) == before


def test_a_killed_gateway_fails_the_command_under_way_and_no_later_call(new_gateway, monkeypatch):
    gateway = new_gateway().start()
    gateway.flags = ["--port", str(gateway.port)]
    monkeypatch.setenv("XDG_CONFIG_HOME", gateway.env["XDG_CONFIG_HOME"])

    with NacreSandbox() as backend, ThreadPoolExecutor() as pool:
        running = pool.submit(backend.execute, "echo once >> log; sleep 1000")
        wait_until(lambda: backend.read("log").error is None, "the command runs")

        gateway.kill()
        with pytest.raises(NacreError, match=f'gateway "nacre" at {gateway.endpoint}'):
            running.result()

        waiting = pool.submit(asyncio.run, backend.aexecute("cat log"))
        gateway.start()
        assert waiting.result().output == "once\n"

    assert phases(gateway) == {}


def test_a_selected_gateway_that_is_down_is_not_replaced_unasked(new_gateway, monkeypatch):
    gateway = new_gateway().start()
    gateway.stop()
    monkeypatch.setenv("XDG_CONFIG_HOME", gateway.env["XDG_CONFIG_HOME"])

    with pytest.raises(NacreError, match="start it, or pass private=True"):
        NacreSandbox()


def test_an_image_needs_neither_python_nor_bash(gateway):
    gateway.cli("image", "load", images.archive("musl"))

    with NacreSandbox(image="localhost/musl") as backend:
        assert backend.write("script", "which python3 bash || echo neither").error is None
        assert backend.execute("sh script").output == "neither\n"


def test_a_command_gives_both_streams_and_its_exit_code(backend):
    response = backend.execute(r"printf 'å\377' >&2; [[ -d /sandbox ]] && cat; exit 42")

    assert (response.output, response.exit_code, response.truncated) == ("å\ufffd", 42, False)


def test_a_command_may_be_longer_than_an_argument(backend):
    text = "$(x) 'y'\n" * 30_000

    assert backend.execute(f"cat <<'END'\n{text}END").output == text


def test_a_command_that_cannot_be_sent_is_the_models_to_mend(backend):
    response = backend.execute("echo \0")

    assert response.exit_code == 126
    assert "NUL" in response.output
    assert backend.execute("echo \ud83d").output == "\ufffd\n"


def test_the_default_timeout_holds_unless_a_command_has_its_own(shared):
    with NacreSandbox(sandbox_id=shared.id, timeout=0.2) as backend:
        late = backend.execute("sleep 1000")
        patient = backend.execute("sleep 0.3", timeout=60)

    assert (late.exit_code, patient.exit_code) == (124, 0)
    assert "timed out after 0.2 seconds" in late.output


def test_output_past_the_cap_is_dropped_and_the_command_runs_to_its_end(shared):
    with NacreSandbox(sandbox_id=shared.id, max_output_bytes=5) as backend:
        exact = backend.execute("printf 12345")
        over = backend.execute("printf ååå; head -c 3000000 /dev/zero; exit 3")

    assert (exact.output, exact.truncated) == ("12345", False)
    assert (over.output, over.truncated, over.exit_code) == ("åå", True, 3)


def test_output_that_the_gateway_cuts_is_truncated_too():
    with NacreSandbox(max_output_bytes=None, annotations={"nacre/exec-output": "1Ki"}) as backend:
        cut, own = backend.execute("yes"), backend.execute("exit 141")

    assert (cut.exit_code, cut.truncated) == (141, True)
    assert (own.exit_code, own.truncated) == (141, False)


def test_only_the_variables_that_were_asked_for_arrive(gateway, shared, monkeypatch):
    for name in ("TOKEN", "BOTH", "HOME", "https_proxy", "OPENSHELL_OTHER"):
        monkeypatch.setenv(name, "host")
    attach = functools.partial(NacreSandbox, sandbox_id=shared.id, env={"BOTH": "$(given)"})
    command = 'echo "$TOKEN,$BOTH,$HOME"; env | grep -c =host$'

    with attach() as plain, attach(inherit_env=True) as inheriting:
        assert plain.execute(command).output == ",$(given),/sandbox\n0\n"
        assert inheriting.execute(command).output == "host,$(given),/sandbox\n1\n"


def test_many_commands_wait_at_once_and_cancelling_ends_them(backend):
    count = 40  # more than asyncio's pool ever has threads

    def running():
        return int(backend.execute("cat /proc/*/comm 2>&- | grep -cx sleep").output)

    async def scenario():
        tasks = [asyncio.create_task(backend.aexecute("sleep 1000")) for _ in range(count)]
        await asyncio.to_thread(wait_until, lambda: running() == count, "all run")

        for task in tasks:
            task.cancel()
        await asyncio.to_thread(wait_until, lambda: running() == 0, "all have ended")
        return [task.cancelled() for task in tasks]

    assert asyncio.run(scenario()) == [True] * count


def test_the_tools_keep_long_results_short_and_say_so(backend):
    run, read, _, _ = sandbox_tools(backend)

    output = run.invoke({"command": "seq 100000 | tee numbers"})

    assert len(output) < 101_000
    assert output.startswith("1\n2\n") and output.endswith("\n100000\n[Exit code 0]")
    assert "characters left out" in output
    assert read.invoke({"path": "numbers", "limit": 2}) == "1\n2\n[More follows from offset 2]"
