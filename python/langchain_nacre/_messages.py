"""The messages of nacre.v1.Files, as far as they are used. A test holds them to proto/nacre.

Generated code would tie this package to one release of protobuf. These are built when imported, in
a pool of their own, where they cannot clash with the `openshell` package's.
"""

from typing import Any, Protocol

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Field = descriptor_pb2.FieldDescriptorProto

FILE, FOLDER, LINK, OTHER = range(4)

_TARGET = {"workspace_scope": (1, "WorkspaceSelector"), "sandbox": (2, "string")}
_PATHS = _TARGET | {"paths": (3, "repeated string")}

MESSAGES = {
    "WorkspaceSelector": {"workspace": (1, "string")},
    "FilesRequest": _PATHS,
    "ReadFilesRequest": _PATHS,
    "RemoveFilesRequest": _PATHS | {"recursive": (4, "bool")},
    "WriteFilesRequest": _TARGET | {"entries": (4, "repeated FileEntry")},
    "FileBatch": {"entries": (1, "repeated FileEntry")},
    "FileEntry": {
        "path": (1, "string"),
        "kind": (2, "int32"),
        "modified_ns": (4, "int64"),
        "size": (5, "uint64"),
        "link_target": (6, "string"),
        "data": (7, "bytes"),
        "more": (8, "bool"),
        "error": (9, "string"),
        "message": (10, "string"),
    },
}

# Each RPC answers with a stream of FileBatch.
REQUESTS = {
    "Stat": "FilesRequest",
    "List": "FilesRequest",
    "Read": "ReadFilesRequest",
    "Write": "WriteFilesRequest",
    "Remove": "RemoveFilesRequest",
}


class Entry(Protocol):
    """A FileEntry."""

    path: str
    kind: int
    modified_ns: int
    size: int
    link_target: str
    data: bytes
    more: bool
    error: str
    message: str


def _describe_field(name: str, number: int, declared: str) -> Field:
    kind = declared.removeprefix("repeated ")
    label = Field.LABEL_OPTIONAL if kind == declared else Field.LABEL_REPEATED

    if kind in MESSAGES:
        return Field(name=name, number=number, label=label, type_name=f".nacre.v1.{kind}")
    scalar = Field.Type.Value(f"TYPE_{kind.upper()}")
    return Field(name=name, number=number, label=label, type=scalar)


def _build_classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="files", package="nacre.v1", syntax="proto3")
    for name, fields in MESSAGES.items():
        described = [_describe_field(field, *details) for field, details in fields.items()]
        file.message_type.add(name=name, field=described)

    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"nacre.v1.{name}"))
        for name in MESSAGES
    }


CLASSES = _build_classes()
