"""One port serves the older generations of NVIDIA's clients too."""

import pytest

from harness import programs
from harness.calls import sh
from harness.gateway import WORKSPACE

APPEND_VERSION = """
    import openshell, sys
    where = {} if sys.argv[1] == "0.0.72" else {"workspace": "default"}
    with openshell.SandboxClient.from_active_cluster() as client:
        sandbox = client.get_session("shared", **where)
        print(sandbox.exec(["tee", "-a", "seen"], stdin=f"{sys.argv[1]} ".encode()).exit_code)
"""


@pytest.mark.parametrize("release", ["0.0.72", "0.0.111"])
def test_the_sandbox_calls_work(gateway, release):
    assert gateway.pytest(release, "older_sdk.py") == {"passed": 8}


def test_all_generations_share_one_sandbox(gateway):
    sandbox = gateway.create("shared")

    for release in programs.RELEASES:
        assert gateway.python(release, APPEND_VERSION, release) == 0

    assert sh(sandbox, "cat seen").split() == list(programs.RELEASES)
    sandbox.delete()


@pytest.mark.parametrize("release", programs.RELEASES_WITH_CLI)
def test_nvidias_cli_finds_uses_and_deletes_a_sandbox(gateway, release):
    def cli(*arguments, **options):
        return gateway.cli(*arguments, release=release, **options)

    gateway.create("theirs")

    assert "Connected" in cli("status").stdout
    assert "theirs" in cli("sandbox", "list").stdout

    command = ["sh", "-c", "cat; echo err >&2; exit 3"]
    ran = cli("sandbox", "exec", "-n", "theirs", "--", *command, input="in", check=False)
    assert (ran.returncode, ran.stdout, ran.stderr) == (3, "in", "err\n")

    cli("sandbox", "delete", "theirs")
    assert gateway.client.list_all(workspace=WORKSPACE) == []


GET_PHASE = """
    import openshell, sys
    where = {} if sys.argv[1] == "0.0.72" else {"workspace": "default"}
    with openshell.SandboxClient.from_active_cluster() as client:
        print(client.get("resting", **where).phase)
"""


def test_each_generation_sees_only_phases_that_it_knows(gateway):
    sandbox = gateway.create("resting")
    gateway.client.stop("resting", workspace=WORKSPACE)
    unknown, stopped = 5, 7

    phases = [gateway.python(release, GET_PHASE, release) for release in programs.RELEASES]
    assert phases == [unknown, stopped, stopped]
    sandbox.delete()
