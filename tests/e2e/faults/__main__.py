"""The command line, and the figures."""

import argparse
import collections
import os
import re
import sys
import time

from faults import kills, losses
from faults.run import TENANTS, Run
from faults.site import running_site

# The most steps of load before a kill.
ROUND_STEPS = 60
SOAK_ROUND_STEPS = 400

# What the allocator and SQLite's cache may come to hold beyond what they held after the warm-up.
SLACK = {"heap, KiB": 3 * 1024, "resident, KiB": 16 * 1024}


def duration(text):
    if not (match := re.fullmatch(r"([1-9]\d*)([smh])", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 20s, 30m or 2h")
    return int(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2]]


def count(text):
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a count of 1 or more")
    return int(text)


def some_of(known):
    def parse(text):
        if not set(text.split(",")) <= set(known):
            raise argparse.ArgumentTypeError(f"{text!r} is not a list of: {', '.join(known)}")
        return [name for name in known if name in text.split(",")]

    return {"type": parse, "default": list(known), "help": f"default: {','.join(known)}"}


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="scripts/faults",
        description="Kills the parts of a gateway under load, and checks after each kill that "
        "nothing is lost or leaked. See docs/faults.md.",
    )
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    parser.add_argument("--drivers", **some_of(TENANTS))
    parser.add_argument("--kill", **some_of(kills.KINDS))
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--rounds", type=count, default=500, help="default: 500")
    length.add_argument(
        "--soak",
        type=duration,
        metavar="TIME",
        help="spare the gateway, and see that it keeps its size",
    )
    options = parser.parse_args()

    if "docker" not in options.drivers:
        options.kill = [name for name in options.kill if name != "engine"]
    if options.soak:
        options.kill = [name for name in options.kill if not name.startswith("gateway")]
    if not options.kill:
        parser.error("nothing is left to kill: a soak spares the gateway, and engine needs docker")
    return options


def print_table(headings, rows):
    print()
    for name, *cells in [headings, *rows]:
        print(f"{name:<24}" + "".join(f"{cell:>14}" for cell in cells))


def print_work(run):
    rows = [(kind, n, f"{run.seconds[kind] / n:.2f}") for kind, n in run.kills.most_common()]
    total = ("all", run.kills.total(), f"{run.seconds.total() / run.kills.total():.2f}")
    print_table(("Killed", "Rounds", "Seconds each"), [*rows, total])

    answered = sum((each.answered for each in run.tenants), collections.Counter())
    cut_short = sum((each.cut_short for each in run.tenants), collections.Counter())
    rows = [(step, answered[step], cut_short[step]) for step in sorted({*answered, *cut_short})]
    total = ("all", answered.total(), cut_short.total())
    print_table(("Step", "Answered", "Cut short"), [*rows, total])


def fault_run(options):
    with running_site(options.drivers) as site:
        run = Run(site, options.drivers, options.seed, options.kill)
        for number in range(1, options.rounds + 1):
            run.round(ROUND_STEPS)
            if number % 50 == 0:
                print(f"{number} rounds in {run.seconds.total():.0f} s", file=sys.stderr)
        run.clear()
        n_records = losses.check_audit_log(site.gateway, run.tenants)

    print_work(run)
    print(f"\nThe audit log verifies, with {n_records} records.")


def soak(options):
    def work_for(seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            run.round(SOAK_ROUND_STEPS)
        return run.clear()

    with running_site(options.drivers) as site:
        run = Run(site, options.drivers, options.seed, options.kill)
        start = work_for(options.soak / 10 + 2)
        print(f"After the warm-up: {start}", file=sys.stderr)

        n_parts = min(options.soak // 20 + 1, 10)
        for part in range(1, n_parts + 1):
            end = work_for(options.soak / n_parts)
            print(f"After {options.soak * part // n_parts} s: {end}", file=sys.stderr)

    print_work(run)
    print_table(("At rest", "Start", "End"), [(name, start[name], end[name]) for name in start])
    if grown := [name for name in start if end[name] > start[name] + SLACK.get(name, 0)]:
        sys.exit(f"These have grown: {'; '.join(grown)}")


def main():
    options = parse_arguments()

    # It chooses its victims from all the processes that it can see.
    if (os.getppid(), os.getpid()) != (1, 2):
        sys.exit("Start this with scripts/faults, which gives it a pid namespace of its own")

    (soak if options.soak else fault_run)(options)
    print("\nNothing acknowledged was lost, and nothing leaked.")


main()
