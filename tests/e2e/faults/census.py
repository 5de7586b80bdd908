"""What is on the host. A run has pid and mount namespaces of its own, so all it sees is its own."""

import contextlib
import dataclasses
import http.client
import json
import os
import re
import select
import signal
import socket
from pathlib import Path

from harness.processes import status

ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclasses.dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    name: str
    command: str
    namespace: str
    is_first: bool

    def kill(self):
        """Returns when it has ended, or False if it had gone already."""
        with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(self.pid), "rb") as pidfd:
            signal.pidfd_send_signal(pidfd.fileno(), signal.SIGKILL)
            select.select([pidfd], [], [])
            return True
        return False


def processes():
    """Zombies too, which have no namespace."""
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            fields = status(pid)
            is_zombie = fields["State"][0] in "ZX"
            namespace = "" if is_zombie else os.readlink(f"/proc/{pid}/ns/pid")
            name, is_first = " ".join(fields["Name"]), fields["NSpid"][-1] == "1"
            command = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ")
            found.append(Process(pid, int(fields["PPid"][0]), name, command, namespace, is_first))
    return found


def supervisors(among):
    """Each with its sandbox's id, which is in the paths of its mounts."""
    found = {}
    for process in among:
        if process.is_first and process.name.startswith("nacre-supervis"):
            with contextlib.suppress(OSError):
                if match := ID.search(Path(f"/proc/{process.pid}/mountinfo").read_text()):
                    found[process] = match[0]
    return found


def descriptors(pid):
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            found.append(os.readlink(link))
    return sorted(found)


def mounts(pid):
    return [line.split()[1] for line in Path(f"/proc/{pid}/mounts").read_text().splitlines()]


def memory(pid):
    """In bytes: what it has written to, and not the pages of files, which the kernel takes back."""
    return sum(int(status(pid)[kind][0]) for kind in ("RssAnon", "VmSwap")) * 1024


def folders(gateway):
    """The ids that the drivers keep files under."""
    paths = [*gateway.state.glob("*/local/sandboxes/*"), *gateway.state.glob("*/docker/*")]
    return {path.name for path in paths if path.is_dir() and ID.search(path.name)}


def cgroups():
    """The ids that `local` has cgroups for. These are the whole machine's, other gateways' too."""
    top = Path("/sys/fs/cgroup")
    return {path.name[6:] for path in [*top.glob("nacre-*"), *top.glob("*/nacre-*")]}


def containers(engine):
    """From each one's sandbox to its state. The engine's CLI would take most of a round."""
    with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(engine.env["DOCKER_HOST"].removeprefix("unix://"))
        connection.request("GET", "/containers/json?all=1")
        listed = json.load(connection.getresponse())
    return {each["Labels"]["nacre.sandbox"]: each["State"] for each in listed}


def first_in_box(engine):
    return int((engine.folder / "box.pid").read_text())
