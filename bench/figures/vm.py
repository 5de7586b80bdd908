"""Create to first command on the vm driver, against a bare boot of the same kernel."""

import itertools
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.figures.create import create_and_run
from bench.measuring import Bench, Figure
from bench.throwaway import throwaway_gateway

# What the bare machine takes over from a sandbox's. It gets no disk, port, module or confinement.
SAME_OPTIONS = ["-machine", "-accel", "-cpu", "-smp", "-m"]
BARE_OPTIONS = ["-nodefaults", "-no-user-config", "-display", "none", "-serial", "stdio"]

# The kernel arguments without which an emulated microvm does not boot, or floods its console.
NEEDED_ARGUMENTS = ("console=", "quiet", "panic=", "reboot=", "tsc")


def bare_machine(bench: Bench) -> tuple[list[str], list[str]]:
    """A command for a sandbox's QEMU, processor, memory and kernel; and that kernel's arguments."""
    with bench.sandbox() as sandbox:
        work = Path(os.environ["XDG_CONFIG_HOME"]).parent
        [record] = work.glob(f"state/openshell/nacre/*/vm/sandboxes/{sandbox.id}/process")
        process = Path("/proc", record.read_text().split()[0])
        words = (process / "cmdline").read_text().split("\0")
        values = dict(itertools.pairwise(words))
        kernel = os.readlink(process / "fd" / Path(values["-kernel"]).name)

    arguments = values["-append"].partition(" -- ")[0].split()
    same = [word for option in SAME_OPTIONS for word in (option, values[option])]
    return [words[0], *BARE_OPTIONS, "-no-reboot", *same, "-kernel", kernel], arguments


def make_initrd(folder: str) -> Path:
    shutil.copy("/bin/busybox", folder)
    pack = ["busybox", "cpio", "-o", "-H", "newc", "-F", "initrd"]
    subprocess.run(pack, input=b"busybox\n", cwd=folder, check=True, capture_output=True)
    return Path(folder, "initrd")


def boot(machine: list[str], arguments: list[str]) -> float:
    """The seconds until the guest's first program has printed a line."""
    command = [*machine, "-append", " ".join([*arguments, "rdinit=/busybox -- echo booted"])]
    started = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
        assert qemu.stdout
        has_booted = any(line.startswith(b"booted") for line in qemu.stdout)
        seconds = time.perf_counter() - started
        qemu.kill()

    if not has_booted:
        sys.exit("The bare guest did not boot")
    return seconds


def measure(bench: Bench) -> list[Figure]:
    if platform.machine() != "x86_64":
        print("Leaving vm out: it needs x86-64", file=sys.stderr)
        return []

    with (
        throwaway_gateway("vm", bench.scale) as (on_vm, _),
        tempfile.TemporaryDirectory() as folder,
    ):
        machine, tuned = bare_machine(on_vm)
        machine += ["-initrd", str(make_initrd(folder))]
        plain = [word for word in tuned if word.startswith(NEEDED_ARGUMENTS)]
        ours, bare, least = on_vm.medians(
            8,
            lambda: create_and_run(on_vm),
            lambda: boot(machine, plain),
            lambda: boot(machine, tuned),
        )

    name = f"Create to first command on `vm` ({'KVM' if 'kvm' in machine else 'emulated'})"
    return [
        Figure(name, "ms", ours * 1e3, "A bare boot of its kernel", bare * 1e3, 1.3),
        Figure(name, "ms", ours * 1e3, "The same with our kernel arguments", least * 1e3),
    ]
