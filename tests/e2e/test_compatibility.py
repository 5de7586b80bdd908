"""docs/compatibility.md lists all that NVIDIA's clients have, and says truly what is served."""

import functools
import re

import grpc
import pytest

from harness import programs, table
from harness.ports import free_port
from harness.programs import RELEASES, RELEASES_WITH_CLI
from harness.wheels import published

# What the first page of help leaves out.
UNLISTED_IN_NVIDIAS = ["rule", "workspace"]
UNLISTED_IN_OURS = ["ssh-proxy"]


def assert_lists(rows, names_in, releases=RELEASES):
    """Each name has one row, with the releases that have it, and no row has another name."""
    having = {}
    for release in releases:
        for name in names_in(release):
            having.setdefault(name, []).append(release)

    expected = {n: "all" if len(r) == len(releases) else ", ".join(r) for n, r in having.items()}
    assert {row.name: row.releases for row in rows} == expected
    assert len(rows) == len(expected) > 0


def test_each_row_has_a_status_and_explains_a_difference():
    for rows in table.sections().values():
        for row in rows:
            assert row.status == "works" or (row.status in ("differs", "refused") and row.note), row


def rpcs(release):
    return {path.partition("/")[2]: path for path in published(release).methods}


def test_each_rpc_has_a_row():
    assert_lists(table.rows("RPCs"), rpcs)


def test_the_refused_rpcs_are_those_that_the_gateway_refuses_by_name(gateway):
    channel = gateway.channel()
    refused = set()

    for name, path in {n: p for release in RELEASES for n, p in rpcs(release).items()}.items():
        replies = channel.stream_stream(f"/{path}")(iter([b""]), timeout=60)
        try:
            next(replies, None)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.UNIMPLEMENTED:
                assert name in error.details()
                refused.add(name)
        replies.cancel()

    assert refused == {row.name for row in table.rows("RPCs") if row.status == "refused"}


def fields(release, message, ends, prefix=""):
    """Dotted names, down to a value, a message with a section of its own, or one of `ends`."""
    messages = published(release).messages
    elsewhere = {name for names in table.field_sections() for name in names} | {"WorkspaceSelector"}

    for name, kind in messages[message].values():
        inner = re.search(r"\.(openshell\S+)|$", kind)[1] or ""
        if inner.endswith("Entry"):
            inner = messages[inner][2][1].removeprefix(".")

        is_open = inner in messages and inner.rpartition(".")[2] not in elsewhere
        if is_open and prefix + name not in ends:
            yield from fields(release, inner, ends, f"{prefix}{name}.")
        else:
            yield prefix + name


def test_each_field_of_a_policy_and_of_a_new_sandbox_has_a_row():
    assert {("SandboxPolicy",), ("CreateSandboxRequest",)} <= table.field_sections().keys()

    for names, rows in table.field_sections().items():
        refused = {row.name for row in rows if row.status == "refused"}

        def fields_in(release, names=names, refused=refused):
            roots = [m for m in published(release).messages if m.rpartition(".")[2] in names]
            return {name for root in roots for name in fields(release, root, refused)}

        assert_lists(rows, fields_in)


def run(program, *words):
    return programs.run([program, *words], env={"HOME": "/nonexistent"}, check=False)


def help_pages(program, unlisted):
    """From each command that has no others below it, such as "sandbox list", to its help."""
    pages, pending = {}, [[]]
    for path in pending:
        result = run(program, *path, "--help")
        lists = re.findall(r"^[\w ]*commands:?\n(.*?)\n\n", result.stdout, re.M | re.S | re.I)
        below = {*re.findall(r"^  ([\w-]+)", "\n".join(lists), re.M), *([] if path else unlisted)}

        pending += [[*path, name] for name in sorted(below - {"help"})]
        if result.returncode == 0 and not below:
            pages[" ".join(path)] = result.stdout
    return pages


@functools.cache
def nvidias(release):
    return help_pages(programs.nvidia_cli(release), UNLISTED_IN_NVIDIAS)


def ours(*words):
    return run(programs.BIN / "openshell", *words)


@pytest.mark.slow
def test_each_command_has_a_row():
    assert_lists(table.rows("Commands"), nvidias, RELEASES_WITH_CLI)


@pytest.mark.slow
def test_the_refused_commands_are_those_that_our_cli_does_not_offer():
    offered = help_pages(programs.BIN / "openshell", UNLISTED_IN_OURS)
    rows = table.rows("Commands")

    lacking = {row.name for row in rows} - offered.keys()
    assert lacking == {row.name for row in rows if row.status == "refused"}
    assert [name for name in lacking if ours(*name.split()).returncode == 0] == []


@pytest.mark.slow
def test_our_cli_knows_each_flag_of_the_other_commands():
    served = {row.name for row in table.rows("Commands") if row.status != "refused"}
    errors = {}

    for name in served:
        pages = "".join(nvidias(release).get(name, "") for release in RELEASES_WITH_CLI)
        words = []
        for letter, flag, value in re.findall(r"^ +(?:(-\w), )?(--[\w-]+)( \[?<)?", pages, re.M):
            words += [flag + "=1" * bool(value), *([letter + "1" * bool(value)] if letter else [])]

        assert "--help" in words
        if (result := ours(*name.split(), *words)).returncode != 0:
            errors[name] = result.stderr

    assert errors == {}


@pytest.mark.parametrize("line", ["gateway info --name", "ssh-proxy --name a --gateway-name"])
def test_nvidias_other_flags_for_a_gateway_beat_the_variable(gateway, line):
    env = gateway.env | {"OPENSHELL_GATEWAY": "absent"}
    result = gateway.cli(*line.split(), "nacre", env=env, check=False)
    assert gateway.endpoint in result.stdout or 'sandbox "a"' in result.stderr


def test_ssh_proxy_takes_the_address_from_server(gateway):
    address = f"127.0.0.1:{free_port()}"
    result = gateway.cli("ssh-proxy", "--server", f"https://{address}", "--name=a", check=False)
    assert address in result.stderr
