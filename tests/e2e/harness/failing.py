"""Gateways whose programs fail at a chosen step: the other half of tests/rigs/failing/plan.h."""

import enum
import mmap
import shutil
import struct

from harness import programs

COPIES = programs.BIN.parent / "tests/failing"
MARK = b"a plan follows:\0"
COUNT = struct.Struct("=QQ")


class Step(enum.IntEnum):
    ALLOCATION = 0
    WRITE = 1


class Plan:
    """Makes a Gateway that has yet to start run the failing copy of its program."""

    def __init__(self, gateway):
        gateway.bin = self._bin = gateway.folder / "bin"
        self._bin.mkdir()
        for program in programs.BIN.iterdir():
            (self._bin / program.name).symlink_to(program)

        # It looks for the others beside its real self.
        (self._bin / "openshell-gateway").unlink()
        shutil.copy(COPIES / "openshell-gateway", self._bin)

        path = gateway.folder / "plan"
        path.write_bytes(bytes(COUNT.size * len(Step)))
        gateway.env["NACRE_TEST_PLAN"] = str(path)
        with path.open("r+b") as file:
            self._counts = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")

    def taken(self, step):
        """How many such steps the gateway has taken, over all of its starts."""
        return self._counts[2 * step]

    def fail(self, step, nth):
        """The nth from now."""
        self._counts[2 * step + 1] = self.taken(step) + nth

    def call_off(self, step):
        """Returns whether it was too late for that."""
        pending, self._counts[2 * step + 1] = self._counts[2 * step + 1], 0
        return not pending

    def fail_allocation_in(self, name, nth):
        """In each launcher or supervisor that starts from now on, or with 0 in none."""
        before, after = (COPIES / name).read_bytes().split(MARK)
        draft = self._bin / "draft"
        draft.write_bytes(before + MARK + COUNT.pack(0, nth) + after[COUNT.size :])
        draft.chmod(0o755)
        draft.replace(self._bin / name)
