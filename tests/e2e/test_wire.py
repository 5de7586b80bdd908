"""Our .proto files have the names, numbers and types of the published wheels."""

import re

import pytest

from harness.programs import RELEASES, ROOT, run
from harness.schema import served_protos
from harness.wheels import published, schema_of

OLDER = RELEASES[:-1]

# Fields of the 0.0 releases that have another name today, but the same number and type.
RENAMED = {
    "ApproveAllDraftChunksRequest": "name",
    "ApproveDraftChunkRequest": "name",
    "AttachSandboxProviderRequest": "sandbox_name provider_name",
    "ClearDraftChunksRequest": "name",
    "CreateSshSessionRequest": "sandbox_id",
    "DeleteServiceRequest": "service",
    "DetachSandboxProviderRequest": "sandbox_name provider_name",
    "EditDraftChunkRequest": "name",
    "ExecSandboxRequest": "sandbox_id",
    "ExposeServiceRequest": "service",
    "GetDraftHistoryRequest": "name",
    "GetDraftPolicyRequest": "name",
    "GetSandboxConfigRequest": "sandbox_id",
    "GetSandboxLogsRequest": "sandbox_id",
    "GetSandboxPolicyStatusRequest": "name",
    "GetServiceRequest": "service",
    "ListSandboxPoliciesRequest": "name",
    "ListSandboxProvidersRequest": "sandbox_name",
    "ProviderCredentialRefreshStatus": "provider_name",
    "RejectDraftChunkRequest": "name",
    "ServiceEndpoint": "sandbox_name service_name",
    "TcpForwardInit": "sandbox_id",
    "UndoDraftChunkRequest": "name",
    "UpdateConfigRequest": "name",
    "WatchSandboxRequest": "id",
}

# Fields of the 0.0 releases that need no rule of their own in the dialects' tables.
WITHOUT_RULE = {
    ("SandboxStatus", "sandbox_name"),  # added by the rule for Sandbox.status
    ("SandboxTemplate", "volume_claim_templates"),  # stays unknown, and so is refused
}


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    folder = ROOT / "proto"
    sources = [*served_protos("openshell"), *folder.glob("google/*.proto")]
    include = run(["pkg-config", "--variable=includedir", "libprotobuf-c"]).stdout.strip()
    output = tmp_path_factory.mktemp("wire") / "descriptors"

    run(["protoc", f"-I{folder}", f"-I{include}", f"-o{output}", *sources])
    return schema_of(output.read_bytes())


def translated_fields():
    """The (message, number) pairs that the dialects' tables read or write for 0.0."""
    found = set()
    for table, column in (("requests", 2), ("replies", 3)):
        source = (ROOT / f"proto/dialect_{table}.c").read_text()
        constants = dict(re.findall(r"\b([A-Z_]+) = (\d+)", source))
        for row in re.finditer(r"\{ &(\w+)__descriptor, (\w+), (\w+),", source):
            found.add((row[1].replace("_", ""), int(constants.get(row[column], row[column]))))
    return found


@pytest.mark.parametrize("kind", ["messages", "enums", "methods"])
def test_everything_is_as_in_the_last_release_that_has_it(ours, kind):
    expected = {}
    for release in RELEASES:
        expected |= getattr(published(release), kind)

    # Google has added fields to this one that no client reads.
    if violation := expected.get("google.rpc.BadRequest.FieldViolation"):
        expected["google.rpc.BadRequest.FieldViolation"] = {n: violation[n] for n in (1, 2)}

    assert getattr(ours, kind)
    assert getattr(ours, kind) == {name: expected.get(name) for name in getattr(ours, kind)}


@pytest.mark.parametrize("release", OLDER)
def test_older_methods_and_enums_are_a_subset(ours, release):
    older = published(release)

    for name in ours.methods.keys() & older.methods.keys():
        assert older.methods[name] == ours.methods[name]
    for name in ours.enums.keys() & older.enums.keys():
        assert older.enums[name].items() <= ours.enums[name].items()


@pytest.mark.parametrize("release", OLDER)
def test_each_older_field_is_the_same_or_renamed_or_translated(ours, release):
    older = published(release)
    translated = translated_fields()
    unserved = []

    for full_name in ours.messages.keys() & older.messages.keys():
        message = full_name.rpartition(".")[2]
        for number, (name, kind) in older.messages[full_name].items():
            our_name, our_kind = ours.messages[full_name].get(number, (None, None))
            kept = kind == our_kind and name in (our_name, *RENAMED.get(message, "").split())
            has_rule = (message.lower(), number) in translated
            if not (kept or has_rule or (message, name) in WITHOUT_RULE):
                unserved.append(f"{message}.{name}")

    assert unserved == []
