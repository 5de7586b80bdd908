"""Usage: seeds.py FOLDER. Writes inputs that a long fuzz run starts from.

From nothing, a fuzzer seldom finds a whole policy or request. So every target is offered the texts
of the unit tests and the docs, and a filled request and reply of each RPC. It keeps those that
reach new code.
"""

import hashlib
import json
import re
import sys
from pathlib import Path

from google.protobuf.message_factory import GetMessageClass
from openshell._proto import openshell_pb2

ROOT = Path(__file__).parents[2]
LITERAL = r'"((?:[^"\\\n]|\\.)*)"'
MAX_SIZE = 4096


def literals():
    for path in ROOT.glob("tests/unit/**/*.c"):
        for run in re.finditer(rf"(?:{LITERAL}\s*)+", path.read_text("latin-1")):
            escaped = "".join(re.findall(LITERAL, run[0])).encode("latin-1")
            yield escaped.decode("unicode_escape", "ignore").encode("latin-1", "ignore")


def examples():
    for path in ROOT.glob("docs/**/*.md"):
        for block in re.findall(r"^```\w*\n(.*?)^```", path.read_text(), re.MULTILINE | re.DOTALL):
            yield block.encode()
            yield from (line.removeprefix("$ openshell ").encode() for line in block.splitlines())


def documents():
    """What registries, clusters and token endpoints say, which no example shows whole."""
    blob = {"mediaType": "application/vnd.oci.image.layer.v1.tar", "digest": "sha256:" + "0" * 64}
    blob |= {"size": 1, "platform": {"os": "linux", "architecture": "amd64"}}
    reason = {"reason": "ErrImagePull", "message": "m", "exitCode": 1}
    container = {"name": "sandbox", "state": {"waiting": reason, "terminated": reason}}
    for document in (
        {"schemaVersion": 2, "manifests": [blob], "config": blob, "layers": [blob]},
        [{"Config": "c", "Layers": ["l"], "RepoTags": ["a:b"]}],
        {"rootfs": {"diff_ids": [blob["digest"]]}, "config": {"Env": ["A=b"], "User": "1:1"}},
        {"status": {"phase": "Pending", "containerStatuses": [container], "conditions": [reason]}},
        {"access_token": "a", "refresh_token": "r", "token_type": "Bearer", "expires_in": 60},
    ):
        yield json.dumps(document).encode()


def fill(message, depth):
    for field in message.DESCRIPTOR.fields:
        inner = field.message_type
        if inner is None:
            value = {field.TYPE_STRING: "a", field.TYPE_BYTES: b"a"}.get(field.type, 1)
            message.MergeFrom(
                type(message)(**{field.name: [value] if field.is_repeated else value})
            )
        elif inner.GetOptions().map_entry:
            entries = getattr(message, field.name)
            if inner.fields_by_name["value"].type == field.TYPE_STRING:
                entries["A"] = "a"
            elif inner.fields_by_name["value"].message_type and depth > 0:
                fill(entries["a"], depth - 1)
        elif depth > 0:
            member = getattr(message, field.name)
            fill(member.add() if field.is_repeated else member, depth - 1)
    return message


def messages():
    """Each bare, and after the byte by which the dialect target picks its RPC."""
    ours = re.findall(r"rpc (\w+)", (ROOT / "proto/openshell/service.proto").read_text())
    for method in openshell_pb2.DESCRIPTOR.services_by_name["OpenShell"].methods:
        for kind in (method.input_type, method.output_type) if method.name in ours else ():
            for depth in (0, 2, 6):
                packed = fill(GetMessageClass(kind)(), depth).SerializeToString()
                yield from (packed, bytes([ours.index(method.name)]) + packed)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in {*literals(), *examples(), *documents(), *messages()}:
        if 0 < len(seed) <= MAX_SIZE:
            (folder / hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
