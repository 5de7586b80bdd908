"""What snapshots and forks do on every driver."""

import subprocess

import pytest

from harness import lifecycle
from harness.calls import python, sh
from harness.gateway import wait_until
from harness.snapshots import clear, fork, kept, listed, restore, take

pytestmark = [pytest.mark.every_driver, pytest.mark.slow]

FILL = """
mkdir -p 'a folder/empty' && echo first >'a folder/file' && head -c 3M /dev/urandom >large
printf '#!/bin/sh\\necho runs' >tool && chmod 751 tool && touch -d @1000000000 tool
ln tool same && ln -s /etc/passwd link && ln -s nowhere dangling && touch $'odd\\n\\xff'
"""

DESCRIBE = """
find . -mindepth 1 -printf '%p %y %m %U:%G %l\\n' | cat -v | sort
stat -c '%Y %h' tool; cat 'a folder/file'; cksum large; ./tool
"""

# Whenever it is stopped, `last` is level with `first` or one behind.
COUNT = """
import os, sys
for name in range(300):
    open(f"between-{name}", "w").write("x" * 20000)
first, last = (os.open(name, os.O_WRONLY | os.O_CREAT) for name in ("a-first", "z-last"))
if os.fork():
    sys.exit()
os.setsid()
os.closerange(0, 3)
for number in range(10**12):
    os.pwrite(first, b"%12d" % number, 0)
    os.pwrite(last, b"%12d" % number, 0)
"""


@pytest.fixture
def source(gateway, driver):
    yield gateway.create()
    clear(gateway, driver)


def test_a_snapshot_keeps_the_files_as_they_were_and_outlives_all_around_it(gateway, source):
    sh(source, FILL)
    before = sh(source, DESCRIBE)
    snapshot = take(gateway, source, "kept")
    sh(source, "echo second >'a folder/file'; rm large")
    source.delete()
    gateway.kill()
    gateway.start()
    assert listed(gateway) == {"kept": snapshot}

    first = restore(gateway, "kept")
    assert sh(first, DESCRIBE) == before
    sh(first, "echo third >'a folder/file'")
    second = restore(gateway, "kept")

    gateway.cli("snapshot", "delete", "kept")
    assert listed(gateway) == {}
    lifecycle.stop(gateway, second)
    lifecycle.start(gateway, second)
    assert sh(second, DESCRIBE) == before


@pytest.mark.kubernetes
def test_a_fork_is_of_one_moment_and_goes_its_own_way(gateway, source):
    def counts(sandbox):
        return [int(word) for word in sh(sandbox, "cat a-first; echo; cat z-last").split()]

    python(source, COUNT)
    wait_until(lambda: len(counts(source)) == 2, "it counts")
    child = fork(gateway, source)

    first, last = counts(child)
    assert first - last in (0, 1)
    wait_until(lambda: counts(source)[1] > first, "the original runs on")
    source.delete()
    assert counts(child) == [first, last]

    sh(child, "echo more >added")
    lifecycle.stop(gateway, child)
    assert sh(fork(gateway, child), "cat added") == "more\n"
    assert listed(gateway) == {}


@pytest.mark.kubernetes
def test_a_kill_during_the_copy_leaves_a_whole_snapshot_or_none(gateway, driver, source):
    name = source.sandbox.name
    sh(source, FILL + "seq 1000 | xargs touch")
    before = sh(source, DESCRIBE)

    command = [gateway.bin / "openshell", "sandbox", "snapshot", name, "cut"]
    with subprocess.Popen(command, env=gateway.env) as cli:
        # Only a cluster's traces are not in the state folder, and an engine is slow to ask.
        where = driver if driver.name == "kubernetes" else None
        wait_until(lambda: kept(gateway, where) or cli.poll() is not None, "the copy has begun")
        gateway.kill()
    gateway.start()

    source = lifecycle.await_ready(gateway, name)
    assert sh(source, DESCRIBE) == before
    if not listed(gateway):
        take(gateway, source, "cut")
    wanted = set(listed(gateway).values())
    wait_until(lambda: kept(gateway, driver) == wanted, "the rest is gone", timeout=60)
    assert sh(restore(gateway, "cut"), DESCRIBE) == before
