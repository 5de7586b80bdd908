"""Our .proto files have the names, numbers and types of the published wheels."""

import functools
import re
from dataclasses import dataclass, field

import pytest
from google.protobuf import descriptor_pb2

from harness.programs import RELEASES, ROOT, client_python, run
from harness.schema import served_protos

NEWEST = RELEASES[-1]
OLDER = RELEASES[:-1]
Field = descriptor_pb2.FieldDescriptorProto

DUMP_DESCRIPTORS = """
import importlib, pkgutil, sys
from google.protobuf import descriptor_pb2
from openshell import _proto

names = [f"openshell._proto.{module.name}" for module in pkgutil.iter_modules(_proto.__path__)]
files = descriptor_pb2.FileDescriptorSet()
for name in names + sys.argv[1:]:
    if name.endswith("_pb2"):
        importlib.import_module(name).DESCRIPTOR.CopyToProto(files.file.add())
sys.stdout.buffer.write(files.SerializeToString())
"""
GOOGLE_MODULES = [
    *(f"google.protobuf.{name}_pb2" for name in ("any", "duration", "struct", "timestamp")),
    *(f"google.rpc.{name}_pb2" for name in ("error_details", "status")),
]

# Fields of the 0.0 releases that have another name today, but the same number and type.
RENAMED = {
    "AttachSandboxProviderRequest": "sandbox_name provider_name",
    "CreateSshSessionRequest": "sandbox_id",
    "DetachSandboxProviderRequest": "sandbox_name provider_name",
    "ExecSandboxRequest": "sandbox_id",
    "GetSandboxConfigRequest": "sandbox_id",
    "GetSandboxLogsRequest": "sandbox_id",
    "GetSandboxPolicyStatusRequest": "name",
    "ListSandboxPoliciesRequest": "name",
    "ListSandboxProvidersRequest": "sandbox_name",
    "TcpForwardInit": "sandbox_id",
    "UpdateConfigRequest": "name",
    "WatchSandboxRequest": "id",
}

# Fields of the 0.0 releases that need no rule of their own in the dialects' tables.
WITHOUT_RULE = {
    ("SandboxStatus", "sandbox_name"),  # added by the rule for Sandbox.status
    ("SandboxTemplate", "volume_claim_templates"),  # stays unknown, and so is refused
}


@dataclass
class Schema:
    """Each by its full name. Messages and enums map numbers to (name, type) or to a name."""

    messages: dict = field(default_factory=dict)
    enums: dict = field(default_factory=dict)
    methods: dict = field(default_factory=dict)

    def add_file(self, file):
        self.add_types(file.package, file.message_type, file.enum_type)
        for service in file.service:
            for rpc in service.method:
                shape = (
                    rpc.client_streaming,
                    rpc.input_type,
                    rpc.server_streaming,
                    rpc.output_type,
                )
                self.methods[f"{file.package}.{service.name}/{rpc.name}"] = shape

    def add_types(self, scope, messages, enums):
        for enum in enums:
            self.enums[f"{scope}.{enum.name}"] = {value.number: value.name for value in enum.value}
        for message in messages:
            name = f"{scope}.{message.name}"
            self.messages[name] = {f.number: (f.name, type_of(f, message)) for f in message.field}
            self.add_types(name, message.nested_type, message.enum_type)


def type_of(member, message):
    kind = member.type_name or Field.Type.Name(member.type)
    if member.label == Field.LABEL_REPEATED:
        return f"repeated {kind}"
    if not member.HasField("oneof_index"):
        return kind

    oneof = message.oneof_decl[member.oneof_index].name
    if member.proto3_optional or oneof == f"optional_{member.name}":
        return f"optional {kind}"
    return f"{kind} in {oneof}"


def schema_of(descriptor_set):
    schema = Schema()
    for file in descriptor_pb2.FileDescriptorSet.FromString(descriptor_set).file:
        schema.add_file(file)
    return schema


@functools.cache
def published(release):
    extra = GOOGLE_MODULES if release == NEWEST else []
    command = [client_python(release), "-c", DUMP_DESCRIPTORS, *extra]
    return schema_of(run(command, text=False).stdout)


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
