"""Real container engines, each in a rig (tests/rigs/engine) that has no route out.

An Engine is a Driver, so a gateway of a test's own is

    new_gateway(*engine.flags, env=engine.env).start()

The gateway reaches the engine and its containers through unix sockets in the temporary folder, and
through nothing else. To run it inside a network namespace that a test has made, start it there as
you would on `local` (`nsenter --net=...`), with those flags and variables: the engine stays in its
rig, and sandboxes get out only through the gateway's network. A mount namespace of its own is fine
too, so long as it leaves the temporary folder as it is.

The default image is localhost/debian, with bash, curl, git and Python. tests/rigs/images.py has
the others.
"""

import contextlib
import dataclasses
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import programs
from harness.gateway import Driver

RIG = programs.ROOT / "tests/rigs/engine"
DEBIANS_PODMAN = ("podman", "podman_rootless")

# The first use installs packages and makes a Debian image.
PATIENCE = 900


@dataclasses.dataclass
class Engine(Driver):
    """`name` is the gateway's driver, docker or podman, and `kind` the rig's."""

    kind: str = ""
    folder: Path = Path()

    def rig(self, action, *arguments, **options):
        """Runs an action of tests/rigs/engine, and returns what it printed."""
        command = [RIG, action, self.folder, *arguments]
        return programs.run(command, timeout=PATIENCE, **options).stdout

    def cli(self, *arguments, **options):
        """The output of the engine's own CLI."""
        return self.rig("cli", *arguments, **options)

    def containers(self, *labels):
        return self.cli("ps", "--all", "--format={{.Names}}", *having(labels)).split()

    def volumes(self, *labels):
        return self.cli("volume", "ls", "--quiet", *having(labels)).split()


def having(labels):
    return [f"--filter=label={label}" for label in labels]


def engines_among(drivers):
    """Those that are engines, and where it can be installed, Podman 5 beside each Podman 4."""
    names = [name for name in drivers if name.startswith(("docker", "podman"))]
    if shutil.which("micromamba"):
        names += [name.replace("podman", "podman5") for name in names if name in DEBIANS_PODMAN]
    return names


@contextlib.contextmanager
def running_engine(kind, image="debian", disk="2g"):
    """Fails at the end if a container or a volume is left.

    Its disk is in memory, which spares the tests the engine's syncs and the removal of its images.
    """
    if os.geteuid() != 0:
        pytest.skip("a container engine needs root")
    if kind.startswith("podman5") and not shutil.which("micromamba"):
        pytest.skip("Podman 5 comes from conda-forge, which needs micromamba")

    name = "docker" if kind.startswith("docker") else "podman"
    flags = ("--drivers", name, "--sandbox-image", f"localhost/{image}")
    engine = Engine(name, flags, kind=kind, folder=Path(tempfile.mkdtemp(prefix="nacre-rig-")))
    try:
        engine.env.update([engine.rig("up", kind, disk).strip().split("=", 1)])
        engine.rig("load", image)
        yield engine
        assert (engine.containers(), engine.volumes()) == ([], [])
    finally:
        engine.rig("down", check=False)
        shutil.rmtree(engine.folder, ignore_errors=True)
