"""Short forms of the fault run and the soak. docs/faults.md has the long ones."""

import os
import re

import pytest

from harness import programs

pytestmark = pytest.mark.timeout(400)


def faults(config, *arguments):
    """Runs it on those of its drivers that are chosen, and returns its tables' rows by name."""
    if os.geteuid() != 0:
        pytest.skip("making namespaces needs root")

    # Docker's part is the same under the sanitizers, and takes most of the time.
    with_docker = "docker" in config.getoption("--drivers").split(",")
    drivers = "local,docker" if with_docker and not config.getoption("--once") else "local"

    command = [programs.ROOT / "scripts/faults", f"--drivers={drivers}", *arguments]
    env = os.environ | {"NACRE_BUILD": str(programs.BIN.parent)}
    report = programs.run(command, env=env, timeout=380).stdout
    return {name: cells for name, *cells in (re.split("  +", row) for row in report.splitlines())}


def test_kills_under_load_lose_and_leak_nothing(pytestconfig):
    # What a killed Docker does to itself is left to the long run, and a stopped one has its tests.
    kinds = ["gateway", "gateway_twice", "gateway_and_supervisor", "supervisor", "egress"]

    rows = faults(pytestconfig, "--rounds=10", f"--kill={','.join(kinds)}")

    assert sum(int(rows[kind][0]) for kind in kinds) == 10


@pytest.mark.slow
def test_a_soak_ends_with_what_it_began_with(pytestconfig):
    rows = faults(pytestconfig, "--soak=3s", "--drivers=local")

    assert int(rows["create"][0]) > 0
    for name in ("descriptors", "mounts"):
        start, end = map(int, rows[name])
        assert 0 < end <= start
