"""The example and the benchmarks run. What the benchmarks measure is not judged here."""

import sys

import pytest

from harness import programs


def test_the_example_uploads_runs_and_downloads(gateway):
    example = programs.ROOT / "examples/upload_run_download.py"

    assert "2 3 5 7 11" in programs.run([sys.executable, example], env=gateway.env).stdout


@pytest.mark.slow
def test_the_benchmarks_print_their_table(gateway):
    names = ["exec_latency", "create", "context_manager", "wake"]
    command = [sys.executable, "-m", "bench", "--gateway=nacre", "--scale=0", *names]

    table = programs.run(command, env=gateway.env, cwd=programs.ROOT).stdout

    assert table.count("at most") == len(names)


@pytest.mark.slow
def test_a_gateway_that_speaks_an_older_release_is_measured_through_that(gateway):
    python = programs.client_python("0.0.72")
    command = [python, "-m", "bench", "--gateway=nacre", "--scale=0", "create", "context_manager"]

    table = programs.run(command, env=gateway.env, cwd=programs.ROOT).stdout

    assert table.count("at most") == 2
