"""One audit log for several gateways on one PostgreSQL database."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.audit import about, following, records, verdict
from harness.calls import Interactive, exec_request
from harness.gateway import wait_until
from harness.replicas import Replicas, through, until_available


@pytest.fixture(scope="module")
def pair(postgres):
    with contextlib.closing(Replicas(postgres)) as replicas:
        yield replicas.add(), replicas.add()


def test_they_write_one_chain_with_each_command_in_it_once(pair):
    sandboxes = [gateway.create() for gateway in pair]

    def work(gateway):
        for number in range(20):
            for sandbox in sandboxes:
                through(gateway, sandbox).exec(["echo", f"{gateway.port}.{number}"])
            if number % 2:
                verdict(gateway)

    with ThreadPoolExecutor() as callers:
        list(callers.map(work, pair))

    assert [verdict(gateway)["ok"] for gateway in pair] == [True, True]
    assert records(pair[0]) == records(pair[1])
    for sandbox in sandboxes:
        found = [record["arguments"][1] for record in about(pair[0], sandbox, "ExecSandbox")]
        assert sorted(found) == sorted(f"{g.port}.{n}" for g in pair for n in range(20))


def test_one_follows_what_another_records(pair):
    sandbox = pair[0].create()
    with following(pair[1], "--sandbox", sandbox.id) as news:
        assert next(news)["action"] == "CreateSandbox"
        sandbox.exec(["echo", "news"])
        assert next(news)["arguments"] == ["echo", "news"]


def test_a_command_that_ends_while_the_database_is_down_is_recorded_later(pair, postgres):
    sandbox = pair[0].create()
    with Interactive(pair[0].stub, exec_request(sandbox, "cat")) as command:
        command.send(stdin=b"up")
        command.expect(b"up")
        verdict(pair[0])
        postgres.crash()
        try:
            command.end_input()
            assert command.finish().exit_code == 0
        finally:
            postgres.start()

    for gateway in pair:
        until_available(gateway.client.list_all_for_all_workspaces, "the database is back")
    [record] = about(pair[0], sandbox, "ExecSandboxInteractive")
    assert (record["exit_code"], record["bytes_in"]) == (0, 2)
    assert verdict(pair[1])["ok"]


def test_one_closes_the_records_of_another_that_has_died_and_not_its_own(pair):
    dying, living = pair
    lost, kept = dying.create(), living.create()

    with (
        Interactive(dying.stub, exec_request(lost, "cat")) as first,
        Interactive(living.stub, exec_request(kept, "cat")) as second,
    ):
        for gateway, command in zip(pair, (first, second), strict=True):
            command.send(stdin=b"up")
            command.expect(b"up")
            verdict(gateway)
        dying.kill()

        [record] = wait_until(
            lambda: about(living, lost, "ExecSandboxInteractive"), "it is closed", 60
        )
        assert record["status"] == "UNKNOWN"
        assert about(living, kept, "ExecSandboxInteractive") == []

    assert about(dying.start(), lost, "ExecSandboxInteractive") == [record]
    assert verdict(dying)["ok"]
