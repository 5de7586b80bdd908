"""Reading a gateway's audit log as its operator does."""

import contextlib
import json
import subprocess


def records(gateway, *flags):
    return [json.loads(line) for line in gateway.cli("audit", *flags).stdout.splitlines()]


def about(gateway, sandbox, action):
    """The records of one action on a sandbox."""
    found = records(gateway, "--sandbox", sandbox.id)
    return [record for record in found if record["action"] == action]


@contextlib.contextmanager
def following(gateway, *flags):
    """Gives an iterator of the records that `audit --follow` prints."""
    command = [gateway.bin / "openshell", "audit", "--follow", *flags]
    with subprocess.Popen(command, env=gateway.env, stdout=subprocess.PIPE) as follower:
        try:
            yield map(json.loads, follower.stdout)
        finally:
            follower.kill()


def verdict(gateway, *flags):
    result = gateway.cli("audit", "verify", "--output", "json", *flags, check=False)
    found = json.loads(result.stdout)
    assert (result.returncode, found["ok"]) == ((1, False) if found["problems"] else (0, True))
    return found


def assert_holds(record, **expected):
    assert {key: record[key] for key in expected} == expected
