"""What each release stored opens whole. scripts/keep-state adds one; none may be edited."""

import contextlib

import pytest

from harness import audit, lifecycle, snapshots, states
from harness.calls import sh
from harness.gateway import Gateway
from harness.policies import shown
from harness.providers import PLACEHOLDER, exported

RELEASES = sorted(path.name.removesuffix(".tar.gz") for path in states.FOLDER.glob("*.tar.gz"))

# These tell of the present run, and not of what is stored.
PASSING = {"conditions", "resource_version", "loaded_at_ms", "url"}


def within(old, new):
    """`new`, less the keys that `old` lacks, since fields may be added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: old[key] if key in PASSING else within(old[key], new.get(key)) for key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


@pytest.fixture(scope="module", params=RELEASES)
def opened(request):
    with contextlib.closing(Gateway("--export-credentials", ordinary_user=True)) as gateway:
        gateway.answers, gateway.agent_keys = states.unpack(request.param, gateway)
        gateway.start()
        for name in "running", "layered":
            lifecycle.await_ready(gateway, name)
        yield gateway


def test_there_are_states_to_open():
    assert len(RELEASES) >= 2


def test_it_gives_the_answers_that_its_writer_gave(opened):
    now = {question: states.ask(opened, question) for question in opened.answers}

    assert within(opened.answers, now) == opened.answers


def test_sandboxes_have_their_files_and_variables(opened, tmp_path):
    script = "cat note /tmp/note; printenv COLOUR GITHUB_TOKEN"
    found = sh(lifecycle.await_ready(opened, "running"), script)
    assert found == f"one\ntwo\nred\n{PLACEHOLDER}GITHUB_TOKEN\n"

    opened.cli("sandbox", "start", "stopped", "--workspace=research")
    found = opened.cli(
        "sandbox", "exec", "-n", "stopped", "--workspace=research", "--", "cat", "note"
    )
    assert found.stdout == "three\n"

    opened.cli("sandbox", "download", "layered", "/sandbox", tmp_path)
    assert next(tmp_path.rglob("given")).read_text() == "four\n"
    assert "example.com" in next(tmp_path.rglob("uploaded")).read_text()

    if "snapshot list" in opened.answers:
        assert sh(snapshots.restore(opened, "early"), "cat note") == "one\n"


def test_secrets_still_open(opened):
    assert exported(opened, "github", "GITHUB_TOKEN") == states.SECRET


def test_a_client_still_gets_in_and_a_revoked_one_stays_revoked(opened, tmp_path):
    env = opened.env | {"XDG_CONFIG_HOME": str(tmp_path)}
    address = f"https://{opened.endpoint}"
    opened.cli("gateway", "add", address, "--certs", opened.agent_keys, env=env)

    assert "stopped" in opened.cli("sandbox", "list", "--workspace=research", env=env).stdout
    clients = {client["name"]: client for client in shown(opened, "client", "list")}
    assert clients["former"]["state"] == "revoked"


def test_the_audit_log_goes_on(opened):
    opened.create()

    assert audit.verdict(opened)["ok"]
