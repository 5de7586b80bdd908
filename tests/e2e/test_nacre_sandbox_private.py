"""The private gateway of a program that uses langchain-nacre with none configured."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import programs
from harness.gateway import wait_until
from harness.processes import sleepers, unique_seconds
from langchain_nacre import NacreError, NacreSandbox

pytestmark = pytest.mark.slow

# Runs each line of its input in a sandbox, which it leaves for the gateway's keeper to delete.
AGENT = """
import sys
from langchain_nacre import NacreError, NacreSandbox

backend = NacreSandbox(root_dir="./workspace", keep=True)
for line in sys.stdin:
    try:
        print(backend.execute(line).output.strip(), flush=True)
    except NacreError:
        print(flush=True)
"""


@pytest.fixture
def home():
    with tempfile.TemporaryDirectory(prefix="nacre-test-") as folder:
        Path(folder, "tmp").mkdir()
        yield Path(folder)


def gateways(home):
    """The ids of the gateways whose state is below it."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_gateway = (process / "exe").readlink().name == "openshell-gateway"
            if is_gateway and f"STATE_HOME={home}".encode() in (process / "environ").read_bytes():
                found.append(int(process.name))
        except OSError:
            continue
    return found


@pytest.fixture
def agent(home):
    env = {
        "PATH": f"{programs.BIN}:/usr/bin",
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PYTHONPATH": str(programs.ROOT / "python"),
        "OPENSHELL_DRIVERS": "meant-for-another-gateway",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", AGENT], cwd=home, env=env, **pipes) as process:
        yield process


def ask(agent, command):
    print(command, file=agent.stdin)
    return agent.stdout.readline().strip()


def test_it_starts_by_itself_survives_a_kill_and_ends_with_the_program(agent, home):
    seconds = unique_seconds()
    assert ask(agent, f"sleep {seconds} & echo pearl | tee found") == "pearl"

    [gateway] = gateways(home)
    os.kill(gateway, signal.SIGKILL)
    assert wait_until(lambda: ask(agent, "cat found"), "it is back") == "pearl"
    assert sleepers(seconds)

    agent.stdin.close()
    assert agent.wait() == 0
    assert gateways(home) == sleepers(seconds) == []
    assert sorted(home.rglob("*")) == [home / "tmp", home / "workspace", home / "workspace/found"]


def test_a_program_that_is_killed_leaves_nothing(agent, home):
    seconds = unique_seconds()
    assert ask(agent, f"sleep {seconds} & echo started") == "started"

    agent.kill()

    wait_until(lambda: not any((home / "tmp").iterdir()), "its files are gone")
    assert gateways(home) == sleepers(seconds) == []


def test_without_the_programs_it_says_where_it_looked(tmp_path, monkeypatch):
    monkeypatch.setenv("NACRE_BIN", str(tmp_path))

    with pytest.raises(NacreError, match=f"are not in {tmp_path}"):
        NacreSandbox(private=True)


def test_a_gateway_that_does_not_start_is_quoted(tmp_path, monkeypatch):
    for name in ("nacre", "openshell-gateway"):
        (tmp_path / name).write_text("#!/bin/sh\necho a library is missing >&2; exit 127\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("NACRE_BIN", str(tmp_path))

    with pytest.raises(NacreError, match="did not start: status 127\na library is missing"):
        NacreSandbox(private=True)


@pytest.mark.parametrize("variable", ["XDG_CONFIG_HOME", "XDG_STATE_HOME"])
@pytest.mark.parametrize("shared", ["", "moved/openshell/gateways"])
def test_the_users_keys_are_not_shared_wherever_they_are(tmp_path, monkeypatch, variable, shared):
    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    monkeypatch.setenv("NACRE_BIN", str(tmp_path))

    with pytest.raises(NacreError, match=f"keys in {tmp_path}/moved/openshell"):
        NacreSandbox(tmp_path / shared, private=True)


def test_approval_is_refused_since_nobody_could_decide():
    with pytest.raises(NacreError, match="needs a configured gateway"):
        NacreSandbox(private=True, annotations={"nacre/require-approval": "true"})
