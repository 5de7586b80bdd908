"""Measures a gateway through NVIDIA's Python SDK, and prints a Markdown table."""

import argparse
import contextlib
import importlib
import os
import pkgutil

import openshell

from bench import figures
from bench.gateway import own_gateway
from bench.measuring import Bench, Figure

NAMES = [module.name for module in pkgutil.iter_modules(figures.__path__)]

# These use nothing but what every release of the SDK offers, and so suit any gateway.
PORTABLE = ["exec_latency", "create", "context_manager", "exec_rate", "output"]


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
    parser.add_argument(
        "--sdk",
        choices=["0.0.72", "0.0.111", "0.1.7"],
        help="the release of the SDK, which must be one that the gateway speaks",
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of samples")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"{', '.join(unknown)} is not one of: {', '.join(NAMES)}")

    everything = not arguments.gateway and arguments.sdk in (None, "0.1.7")
    results: list[Figure] = []
    with contextlib.ExitStack() as stack:
        if arguments.gateway:
            os.environ["OPENSHELL_GATEWAY"] = arguments.gateway
        else:
            stack.enter_context(stack.enter_context(own_gateway()).active())

        client = stack.enter_context(openshell.SandboxClient.from_active_cluster())
        for name in arguments.names or (NAMES if everything else PORTABLE):
            benchmark = importlib.import_module(f"{figures.__name__}.{name}")
            results += benchmark.measure(Bench(client, arguments.scale))

    print_table(results)


main()
