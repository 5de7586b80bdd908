"""Looking at a sandbox's processes, from inside it and from the host."""

import contextlib
import os
import random
from pathlib import Path

from harness.calls import Interactive, exec_request, sh
from harness.gateway import wait_until


def unique_seconds():
    """An argument for sleep by which that process can be told from every other."""
    return f"300.{random.randrange(10**12):012}"


def sleepers(seconds):
    """The host's ids of the processes that run `sleep SECONDS`."""
    found = []
    for cmdline in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if cmdline.read_bytes() == f"sleep\0{seconds}\0".encode():
                found.append(int(cmdline.parent.name))
    return found


def start_sleeper(sandbox):
    """Leaves a process in the background. Returns its argument and its id on the host."""
    seconds = unique_seconds()
    sh(sandbox, f"sleep {seconds} &")
    [pid] = wait_until(lambda: sleepers(seconds), "the process runs")
    return seconds, pid


def start_sleeper_awake(gateway, sandbox):
    """For a sandbox with idle sleep, which could be frozen before the process has got going."""
    with Interactive(gateway.stub, exec_request(sandbox, "sh", "-c", "echo began; cat")) as command:
        command.expect(b"began")
        started = start_sleeper(sandbox)
        command.end_input()
        command.finish()
    return started


def status(pid):
    """/proc/PID/status, with each value split into words."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def is_stopped(pid):
    return status(pid)["State"][0] == "T"


def supervisor_of(sandbox):
    """The host's id of the sandbox's PID 1."""
    _, pid = start_sleeper(sandbox)
    depth = len(status(pid)["NSpid"])
    assert depth > len(status("self")["NSpid"])

    while status(pid)["NSpid"][depth - 1] != "1":
        pid = int(status(pid)["PPid"][0])
    return pid


def resident_bytes(pid):
    return int(status(pid)["VmRSS"][0]) * 1024


def descriptors_of(gateway):
    return len(os.listdir(f"/proc/{gateway.process.pid}/fd"))


def helpers(gateway, program):
    """The ids of the gateway's children that run that program, dead or alive."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            pid, name, _, parent, *_ = path.read_text().split()
            if (name, parent) == (f"({program})", str(gateway.process.pid)):
                found.append(int(pid))
    return found


def egresses(gateway):
    return helpers(gateway, "nacre-egress")


def processor_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
