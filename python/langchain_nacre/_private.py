"""The gateway of a process that has none configured. It starts when first needed, and ends with
the process."""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from langchain_nacre.errors import NacreError

SHARED_VARIABLE = "NACRE_PRIVATE_GATEWAY"

_lock = threading.Lock()


def _find_programs() -> Path:
    """OpenShell has an `openshell-gateway` too, so Nacre's is known by the `nacre` beside it."""
    named = os.environ.get("NACRE_BIN")
    for folder in [named] if named else os.get_exec_path():
        if cli := shutil.which("nacre", path=folder):
            programs = Path(cli).resolve().parent
            if (programs / "openshell-gateway").exists():
                return programs

    raise NacreError(
        "no gateway is configured, and a private one cannot start: `nacre` and "
        f"`openshell-gateway` are not in {named or 'PATH'}. Add Nacre's build/bin to PATH, "
        "or set NACRE_BIN to it"
    )


def _dismiss(keeper: subprocess.Popen[str], owner: int) -> None:
    # A forked child may hold the pipe too, so closing it is not enough.
    if os.getpid() == owner:
        keeper.communicate("\n")


@functools.cache
def _start() -> Path:
    # In a session of its own, so that Ctrl-C leaves it to clean up.
    keeper = subprocess.Popen(
        [sys.executable, "-I", "-S", Path(__file__).with_name("_keeper.py"), _find_programs()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd="/",
        text=True,
        start_new_session=True,
    )
    assert keeper.stdout

    answer = keeper.stdout.readline()
    if not answer.startswith("ready "):
        raise NacreError(f"the private gateway did not start: {answer}{keeper.stdout.read()}")

    atexit.register(_dismiss, keeper, os.getpid())
    return Path(answer.removeprefix("ready ").removesuffix("\n"))


def registration() -> Path:
    """The folder with its address and certificate."""
    if shared := os.environ.get(SHARED_VARIABLE):
        return Path(shared)
    with _lock:
        return _start()


def check_mounts(mounts: str) -> None:
    """It is given folders of its own in place of these, so it cannot guard the user's."""
    for variable in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        if not os.environ.get(variable):
            continue

        keys = Path(os.environ[variable], "openshell").resolve()
        for line in mounts.split("\n"):
            host = Path(line.partition(":")[0].strip())
            if host.is_absolute() and (keys.is_relative_to(host) or host.is_relative_to(keys)):
                raise NacreError(f"cannot share {host}: gateways keep their keys in {keys}")


def share() -> None:
    """Has the programs that this process starts from now on use its gateway, and start none."""
    os.environ[SHARED_VARIABLE] = str(registration())
