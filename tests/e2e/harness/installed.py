"""Nacre as its users get it: in a package, or under a prefix."""

import contextlib
import shutil
import sys

from harness import programs
from harness.gateway import Gateway

BUILD = programs.BIN.parent


def make_package(folder):
    programs.run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder], timeout=600)
    [package] = folder.glob("*.deb")
    return package


def check_main_job(folder, env):
    """Runs the quickstart's example, in `folder`, on the active gateway of `env`."""
    example = shutil.copy(programs.ROOT / "examples/upload_run_download.py", folder)
    output = programs.run([sys.executable, example], env=env, cwd=folder).stdout

    assert "Downloaded /sandbox/primes.txt: 2 3 5 7 11" in output


def check_prefix(prefix):
    with contextlib.closing(Gateway()) as gateway:
        gateway.bin = prefix / "bin"
        check_main_job(gateway.folder, gateway.start().env)
        assert "FAILED" not in gateway.cli("doctor", "check").stdout
