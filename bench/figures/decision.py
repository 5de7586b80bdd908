"""One decision under 1,000 rules, against the same under 10. See bench/decision.c."""

import subprocess

from bench.measuring import BUILD, Bench, Figure


def seconds(rules: int) -> float:
    return float(subprocess.check_output([str(BUILD / "bench/bench-decision"), str(rules)]))


def measure(bench: Bench) -> list[Figure]:
    many, few = bench.medians(10, lambda: seconds(1000), lambda: seconds(10))
    return [Figure("A decision, 1,000 rules", "µs", many * 1e6, "10 rules", few * 1e6, 2)]
