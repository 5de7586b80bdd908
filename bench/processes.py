"""What the kernel says of the host and of a gateway's processes."""

import contextlib
import re
import time
from pathlib import Path

from bench.measuring import BUILD

# What the kernel holds for itself and cannot take back.
KERNEL_MEMORY = "SUnreclaim", "KernelStack", "PageTables", "Percpu"


def kibibytes(path: str, *keys: str) -> int:
    text = Path(path).read_text()
    return sum(int(re.findall(rf"^{key}: *\s(\d+)", text, re.MULTILINE)[0]) for key in keys)


def memory(pid: int, kind: str) -> int:
    return kibibytes(f"/proc/{pid}/smaps_rollup", kind)


def processor_seconds(pid: int) -> float:
    """Reads the clock that clock_getcpuclockid(3) gives."""
    return time.clock_gettime(~pid << 3 | 2)


def children(pid: int, program: str = "") -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    pids = [int(word) for file in lists for word in file.read_text().split()]
    return [pid for pid in pids if program in ("", Path(f"/proc/{pid}/exe").resolve().name)]


def family(pid: int) -> list[int]:
    """The process and all below it."""
    return [pid, *(each for child in children(pid) for each in family(child))]


def with_argument(argument: str) -> list[int]:
    pids = []
    for line in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if argument.encode() in line.read_bytes().split(b"\0"):
                pids.append(int(line.parent.name))
    return pids


def of_this_build() -> set[int]:
    """Those that run one of its programs, and all below them. Supervisors are orphans."""
    programs, pids = (BUILD / "bin").resolve(), set()
    for link in Path("/proc").glob("[0-9]*/exe"):
        with contextlib.suppress(OSError):
            if link.readlink().parent == programs:
                pids.update(family(int(link.parent.name)))
    return pids
