"""scripts/with-gateway."""

import os
import tempfile
from pathlib import Path

import pytest

from harness import programs
from harness.processes import sleepers, unique_seconds


def check_with_gateway(kind):
    seconds = unique_seconds()
    script = f"openshell sandbox create -- sh -c 'sleep {seconds} & echo hi' | tail -n 1; exit 7"
    command = [programs.ROOT / "scripts/with-gateway", kind, "sh", "-c", script]

    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"TMPDIR": folder, "NACRE_BUILD": str(programs.BIN.parent)}
        result = programs.run(command, env=env, check=False, timeout=300)

        assert (result.returncode, result.stdout, result.stderr) == (7, "hi\n", "")
        assert list(Path(folder).iterdir()) == []
    assert sleepers(seconds) == []


def test_it_runs_a_command_and_cleans_up_quietly():
    check_with_gateway("local")


@pytest.mark.slow
@pytest.mark.timeout(300)
@pytest.mark.usefixtures("docker_driver")  # For its rules on when Docker is tested.
def test_it_brings_up_an_engine():
    check_with_gateway("docker")


@pytest.mark.slow
@pytest.mark.timeout(300)
@pytest.mark.usefixtures("vm_driver")
def test_it_boots_a_guest():
    check_with_gateway("vm")


@pytest.mark.slow
@pytest.mark.timeout(300)
@pytest.mark.usefixtures("kubernetes_driver")
def test_it_runs_sandboxes_in_a_cluster():
    check_with_gateway("kubernetes")
