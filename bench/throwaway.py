"""A gateway of a benchmark's own, on a driver that scripts/with-gateway brings up."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from unittest import mock

import openshell

from bench.measuring import ROOT, Bench


@contextlib.contextmanager
def throwaway_gateway(driver: str, scale: float, *variables: str) -> Iterator[tuple[Bench, int]]:
    """Gives the script's process id too. Meanwhile those of its variables are this process's."""
    names = ["XDG_CONFIG_HOME", *variables]
    until_input_ends = ["sh", "-c", 'printenv "$@"; cat', "sh", *names]
    command = [str(ROOT / "scripts/with-gateway"), driver, *until_input_ends]

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as rig:
        assert rig.stdout
        values = {name: rig.stdout.readline().strip() for name in names}
        if not all(values.values()):
            sys.exit(f"The gateway on {driver} did not start")

        with (
            mock.patch.dict(os.environ, values, OPENSHELL_GATEWAY="nacre"),
            openshell.SandboxClient.from_active_cluster() as client,
        ):
            yield Bench(client, scale), rig.pid
