"""`sandbox exec -- true` from start to exit, with our CLI and with NVIDIA's."""

import subprocess
from pathlib import Path

from bench.measuring import CLI, ROOT, Bench, Figure, timed

RELEASE = "0.0.111"


def execute(program: Path, name: str) -> None:
    command = [str(program), "sandbox", "exec", "-n", name, "--", "true"]
    subprocess.run(command, input=b"", capture_output=True, check=True)


def measure(bench: Bench) -> list[Figure]:
    environment = subprocess.check_output([ROOT / "scripts/python-environment", RELEASE], text=True)
    nvidias = Path(environment.strip(), "bin/openshell")
    if not nvidias.exists():
        return []

    with bench.sandbox() as sandbox:
        name = sandbox.sandbox.name
        ours, theirs = bench.medians(
            100, timed(lambda: execute(CLI, name)), timed(lambda: execute(nvidias, name))
        )
    return [Figure("CLI exec of `true`", "ms", ours * 1e3, f"NVIDIA's {RELEASE}", theirs * 1e3, 2)]
