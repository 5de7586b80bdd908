"""Measures a gateway through NVIDIA's Python SDK, and prints a Markdown table."""

import argparse
import contextlib
import importlib
import os
import pkgutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator

import openshell

from bench import figures
from bench.measuring import BUILD, Bench, Figure

NAMES = [module.name for module in pkgutil.iter_modules(figures.__path__)]


@contextlib.contextmanager
def own_gateway() -> Iterator[None]:
    """Runs a gateway in temporary folders, and points this process's clients at it."""
    with tempfile.TemporaryDirectory(prefix="nacre-bench-") as folder:
        os.environ.update(XDG_CONFIG_HOME=f"{folder}/config", XDG_STATE_HOME=f"{folder}/state")
        os.environ.pop("OPENSHELL_GATEWAY", None)

        command = [str(BUILD / "bin/openshell-gateway"), "--port", "0"]
        gateway = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        try:
            assert gateway.stderr
            log = ""
            while "listening on" not in log:
                log += (line := gateway.stderr.readline())
                if not line:
                    sys.exit(f"The gateway did not start:\n{log}")

            threading.Thread(target=gateway.stderr.read, daemon=True).start()
            yield
        finally:
            gateway.terminate()
            gateway.wait()


def amount(value: float, unit: str) -> str:
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def cells(figure: Figure) -> list[str]:
    verdict = "MISSED" if figure.missed else "met"
    targets = {"at most": figure.at_most, "at least": figure.at_least}
    return [
        figure.name,
        amount(figure.value, figure.unit),
        figure.reference_name,
        amount(figure.reference, figure.unit),
        f"{figure.ratio:.2f}",
        ", ".join(f"{word} {at:g}: {verdict}" for word, at in targets.items() if at is not None),
    ]


def print_table(results: list[Figure]) -> None:
    rows = [["Figure", "Measured", "Floor or peer", "Measured", "Ratio", "Target"]]
    rows += map(cells, results)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])

    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {', '.join(NAMES)}")
    parser.add_argument("--gateway", help="measure this registered gateway, and start none")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of samples")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"{', '.join(unknown)} is not one of: {', '.join(NAMES)}")

    results: list[Figure] = []
    with contextlib.ExitStack() as stack:
        if arguments.gateway:
            os.environ["OPENSHELL_GATEWAY"] = arguments.gateway
        else:
            stack.enter_context(own_gateway())

        client = stack.enter_context(openshell.SandboxClient.from_active_cluster())
        for name in arguments.names or NAMES:
            benchmark = importlib.import_module(f"{figures.__name__}.{name}")
            results += benchmark.measure(Bench(client, arguments.scale))

    print_table(results)


main()
