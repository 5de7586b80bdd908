"""The vm driver, with real guests. They are always emulated, so that no test depends on KVM."""

import contextlib
import functools
import os
import platform
import socket
import struct
from pathlib import Path

import pytest

from harness import programs
from harness.gateway import IMAGE_VARIABLE, Driver

RIGS = programs.ROOT / "tests/rigs"

# The first use installs QEMU, fetches a kernel and makes a Debian image.
PATIENCE = 900

# The requests of drivers/vm/layout.h.
GREET, FREEZE, STOP, THAW = range(4)


@functools.cache
def guest_kernel():
    if platform.machine() != "x86_64":
        pytest.skip("the vm driver needs x86-64")
    return programs.run([RIGS / "guest-kernel"], timeout=PATIENCE).stdout.strip()


def emulated(image, kernel=None):
    """A Driver whose gateways have one image of tests/rigs/images.py, as their default."""
    if image == "debian" and os.geteuid() != 0:
        pytest.skip("making a Debian image needs root")

    archive = programs.run([RIGS / "images.py", "archive", image], timeout=PATIENCE).stdout.strip()
    flags = ("--drivers=vm", f"--sandbox-image=localhost/{image}")
    env = {
        "OPENSHELL_VM_KERNEL": str(kernel or guest_kernel()),
        "OPENSHELL_VM_ACCELERATOR": "emulation",
        IMAGE_VARIABLE: archive,
    }
    return Driver("vm", flags, env)


def machine_folder(gateway, sandbox_id):
    [folder] = gateway.state.glob(f"*/vm/sandboxes/{sandbox_id}")
    return folder


def machine_processes(sandbox_id):
    """QEMU and its keeper by name, with their ids. Both hold a file of the sandbox's open."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            name = (process / "comm").read_text().strip()
            if name in ("qemu-system-x86", "nacre-vm") and any(
                sandbox_id in os.readlink(fd) for fd in (process / "fd").iterdir()
            ):
                found[name] = int(process.name)
    return found


def qemu_of(sandbox):
    return machine_processes(sandbox.id)["qemu-system-x86"]


def machine_traces(gateway, sandbox_id):
    """A sandbox's processes, cgroups, and hold on its image."""
    cgroups = Path("/sys/fs/cgroup")
    return [
        *machine_processes(sandbox_id),
        *cgroups.glob(f"nacre-{sandbox_id}"),
        *cgroups.glob(f"*/nacre-{sandbox_id}"),
        *(hold for hold in gateway.state.glob("*/local/images/holds/*") if hold.name == sandbox_id),
    ]


def ash(sandbox, script):
    """The stdout of a script that must succeed, in an image that has no bash."""
    result = sandbox.exec(["sh", "-c", script])
    assert result.exit_code == 0, result
    return result.stdout


@contextlib.contextmanager
def control_port(folder):
    """Stands in for the driver. Its function gives the errno of a request, or None at the end."""

    def ask(action):
        port.sendall(struct.pack("QQq", 1, action, 0))
        answer = answers.read(16)
        return struct.unpack("QQ", answer)[1] if answer else None

    # The whole path is too long for a socket's address.
    handle = os.open(folder, os.O_PATH)
    with socket.socket(socket.AF_UNIX) as port, port.makefile("rb") as answers:
        port.settimeout(120)
        port.connect(f"/proc/self/fd/{handle}/control.sock")
        os.close(handle)
        yield ask
