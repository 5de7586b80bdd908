"""Finding and running our programs and NVIDIA's clients."""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BIN = Path(os.environ.get("NACRE_BUILD", ROOT / "build")).resolve() / "bin"

RELEASES = ("0.0.72", "0.0.111", "0.1.7")
RELEASES_WITH_CLI = ("0.0.72", "0.0.111")

SANITIZER_REPORT = re.compile(
    r"(ERROR|WARNING): \w+Sanitizer|\w+Sanitizer:DEADLY|\.[ch]:\d+:\d+: runtime error"
)


@functools.cache
def client_environment(release):
    """The folder of the Python environment of a release, which is installed if need be."""
    script = ROOT / "scripts/python-environment"
    return Path(subprocess.check_output([script, release], text=True).strip())


def client_python(release):
    return client_environment(release) / "bin/python"


def nvidia_cli(release):
    program = client_environment(release) / "bin/openshell"
    if not program.exists():
        pytest.skip(f"NVIDIA's CLI {release} does not run on this machine")
    return program


def assert_no_sanitizer_report(output):
    text = output.decode(errors="replace") if isinstance(output, bytes) else output or ""
    if report := SANITIZER_REPORT.search(text):
        pytest.fail(text[max(report.start() - 200, 0) :][:8000], pytrace=False)


def run(command, *, check=True, **options):
    """subprocess.run, capturing text. A sanitizer's report fails the test, whatever `check` is."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)

    result = subprocess.run(
        command, **{"capture_output": True, "text": True, "timeout": 100} | options
    )
    assert_no_sanitizer_report(result.stderr)
    if check and result.returncode != 0:
        pytest.fail(f"{command} gave {result.returncode}:\n{result.stdout}\n{result.stderr}")
    return result


def server(name):
    """The path of Debian's docker-registry or nginx."""
    return run([ROOT / "tests/rigs/server-program", name], timeout=600).stdout.strip()
