"""The Files service for Python, made from its .proto files when first used."""

import functools
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, message_factory

PROTO = Path(__file__).parent.parent / "proto"
CHUNK = 512 * 1024


@functools.cache
def messages(file: str = "nacre/files.proto") -> dict[str, Any]:
    include = subprocess.check_output(
        ["pkg-config", "--variable=includedir", "libprotobuf-c"], text=True
    )
    with tempfile.NamedTemporaryFile() as output:
        flags = [f"-I{PROTO}", f"-I{include.strip()}", "--include_imports", f"-o{output.name}"]
        subprocess.run(["protoc", *flags, file], check=True)
        return message_factory.GetMessages(
            descriptor_pb2.FileDescriptorSet.FromString(output.read()).file
        )


def pieces(path: str, content: bytes) -> Iterator[list[dict[str, Any]]]:
    """A file as the batches that Files.write takes."""
    for start in range(0, len(content) or 1, CHUNK):
        end = start + CHUNK
        yield [{"path": path, "data": content[start:end], "more": end < len(content)}]


class Files:
    """The calls on one sandbox. Each gives the entries of its answer."""

    def __init__(self, channel: grpc.Channel, sandbox: str) -> None:
        self.channel = channel
        self.sandbox = sandbox

    def start(self, method: str, requests: Iterable[dict[str, Any]]) -> Any:
        """The call itself, which yields batches."""
        batch = messages()["nacre.v1.FileBatch"]
        service = batch.DESCRIPTOR.file.pool.FindServiceByName("nacre.v1.Files")
        request = messages()[service.methods_by_name[method].input_type.full_name]

        call = self.channel.stream_stream(
            f"/nacre.v1.Files/{method}", request.SerializeToString, batch.FromString
        )
        return call(request(sandbox=self.sandbox, **fields) for fields in requests)

    def call(self, method: str, **fields: Any) -> Iterator[Any]:
        return (entry for batch in self.start(method, [fields]) for entry in batch.entries)

    def write(self, batches: Iterable[list[dict[str, Any]]], root: str = "") -> list[Any]:
        call = self.start("Write", ({"root": root, "entries": batch} for batch in batches))
        return [entry for batch in call for entry in batch.entries]
