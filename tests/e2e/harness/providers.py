"""Making providers, and looking for their secrets where none should be."""

import base64
import contextlib
import os
import re
import secrets
from pathlib import Path

from openshell.providers import ProviderClient

from harness.gateway import WORKSPACE
from harness.processes import supervisor_of

PLACEHOLDER = "openshell:resolve:env:"

# Larger mappings are a sanitizer's shadow memory.
MAX_MAPPING = 1 << 28


def new_secret():
    return "marker-" + secrets.token_hex(16)


def create_provider(gateway, name, kind="generic", *, config=(), release=None, **credentials):
    """The secrets travel in the CLI's environment, never in its arguments."""
    flags = [f"--credential={key}" for key in credentials] + [f"--config={pair}" for pair in config]
    command = ["provider", "create", "--name", name, "--type", kind, *flags]
    return gateway.cli(*command, env=gateway.env | credentials, release=release)


def rotate(gateway, name, **credentials):
    flags = [f"--credential={key}" for key in credentials]
    gateway.cli("provider", "update", name, *flags, env=gateway.env | credentials)


def exported(gateway, name, key):
    """A secret, from a gateway with --export-credentials."""
    found = ProviderClient(gateway.channel()).get_credentials(name, [key], workspace=WORKSPACE)
    return found[key].value


def failure(gateway, *arguments, **options):
    """The stderr of a command that must fail."""
    result = gateway.cli(*arguments, check=False, **options)
    assert result.returncode != 0, result.stdout
    return result.stderr


def files_holding(secret, folder):
    """The regular files below a folder, and on its file system, that hold it plain or in base64."""
    forms = [secret.encode()]
    for shift in range(3):
        forms.append(base64.b64encode(b" " * shift + secret.encode())[4:-4])

    found, device = [], os.stat(folder).st_dev
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if os.lstat(f"{parent}/{name}").st_dev == device]
        for path in (Path(parent, name) for name in names):
            if path.is_file() and not path.is_symlink():
                contents = path.read_bytes()
                found += [path] * any(form in contents for form in forms)
    return found


def sandbox_files_holding(secret, sandbox):
    """The same on each of a sandbox's mounts, but for the kernel's and the host's own folders."""
    process, found = Path(f"/proc/{supervisor_of(sandbox)}"), []

    for line in (process / "mounts").read_text().splitlines():
        _, place, kind, options, *_ = line.split()
        if kind == "tmpfs" or (options.startswith("rw") and not re.match("/proc|/sys", place)):
            found += files_holding(secret, f"{process}/root{place}")
    return found


def every_command_line():
    lines = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            lines.append(path.read_bytes())
    return b"\n".join(lines)


def memory_of(sandbox):
    """All that can be read of each of its processes, the supervisor included, by their ids."""
    supervisor = supervisor_of(sandbox)
    namespace = os.readlink(f"/proc/{supervisor}/ns/pid")
    memory = {}

    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.readlink(process / "ns/pid") == namespace:
                memory[int(process.name)] = b"".join(mappings_of(process))

    assert memory[supervisor]
    return memory


def mappings_of(process):
    with (process / "mem").open("rb", buffering=0) as memory:
        for span in re.finditer(r"(?m)^(\w+)-(\w+) r", (process / "maps").read_text()):
            start, end = int(span[1], 16), int(span[2], 16)
            if end - start <= MAX_MAPPING:
                with contextlib.suppress(OSError, OverflowError):
                    yield os.pread(memory.fileno(), end - start, start)
