"""The messages, enums and RPCs of the published wheels."""

import functools
from dataclasses import dataclass, field

from google.protobuf import descriptor_pb2

from harness.programs import RELEASES, client_python, run

NEWEST = RELEASES[-1]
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
