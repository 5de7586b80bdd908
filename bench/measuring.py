"""What a benchmark is given, how it takes samples, and what it gives back."""

import contextlib
import inspect
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openshell
from openshell._proto.openshell_pb2 import SandboxSpec, SandboxTemplate
from openshell._proto.sandbox_pb2 import SandboxPolicy

ROOT = Path(__file__).parent.parent
BUILD = Path(os.environ.get("NACRE_BUILD", ROOT / "build"))
CLI = BUILD / "bin/openshell"
WORKSPACE = "default"
MIB = 1 << 20

# The arguments that name it. SDK 0.0.72 knows no workspaces.
HAS_WORKSPACES = "workspace" in inspect.signature(openshell.Sandbox).parameters
IN_WORKSPACE: dict[str, Any] = {"workspace": WORKSPACE} if HAS_WORKSPACES else {}


@dataclass(frozen=True)
class Figure:
    """A measurement beside a floor or a peer from the same run, both in `unit`."""

    name: str
    unit: str
    value: float
    reference_name: str
    reference: float
    at_most: float | None = None  # the target for the ratio
    at_least: float | None = None

    @property
    def ratio(self) -> float:
        return self.value / self.reference

    @property
    def missed(self) -> bool:
        if self.at_least is not None and self.ratio < self.at_least:
            return True
        return self.at_most is not None and self.ratio > self.at_most


@dataclass(frozen=True)
class Bench:
    client: openshell.SandboxClient
    scale: float

    @contextlib.contextmanager
    def sandbox(
        self, image: str = "", policy: SandboxPolicy | None = None
    ) -> Iterator[openshell.SandboxSession]:
        template = SandboxTemplate(image=image) if image else None
        spec = SandboxSpec(template=template, policy=policy) if image or policy else None
        session = self.client.create_session(spec=spec, **IN_WORKSPACE)
        try:
            self.client.wait_ready(session.sandbox.name, **IN_WORKSPACE)
            yield session
        finally:
            session.delete()

    def samples(self, rounds: int, *actions: Callable[[], float]) -> list[list[float]]:
        """Runs the actions in turn, so that noise falls on all alike. One round warms up."""
        results = [[action() for action in actions] for _ in range(2 + int(rounds * self.scale))]
        return [list(column) for column in zip(*results[1:], strict=True)]

    def medians(self, rounds: int, *actions: Callable[[], float]) -> list[float]:
        return [statistics.median(column) for column in self.samples(rounds, *actions)]


def timed(action: Callable[[], object]) -> Callable[[], float]:
    """Makes an action return the seconds that it took."""

    def run() -> float:
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    return run


def run(sandbox: openshell.SandboxSession, command: Sequence[str], stdin: bytes = b"") -> str:
    """The output of a command. One that fails must not pass for a quick one."""
    result = sandbox.exec(command, stdin=stdin)
    if result.exit_code != 0:
        raise RuntimeError(f"{command} gave {result.exit_code}: {result.stderr}")
    return result.stdout
