"""Every RPC in our .proto files, nacre.v1 included, callable by its name."""

import functools
import tempfile

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from harness.programs import ROOT, run


def served_protos(package):
    """The gateway is ComputeDriver's client, and no wheel has that file."""
    paths = (ROOT / "proto" / package).glob("*.proto")
    return [path for path in paths if path.name != "compute_driver.proto"]


@functools.cache
def methods():
    """From each RPC's name to its descriptor."""
    folder = ROOT / "proto"
    sources = [*served_protos("openshell"), *served_protos("nacre")]
    include = run(["pkg-config", "--variable=includedir", "libprotobuf-c"]).stdout.strip()

    with tempfile.NamedTemporaryFile() as output:
        flags = [f"-I{folder}", f"-I{include}", "--include_imports", f"-o{output.name}"]
        run(["protoc", *flags, *sources])
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read()).file

    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    services = [s for f in files for s in pool.FindFileByName(f.name).services_by_name.values()]
    return {method.name: method for service in services for method in service.methods}


def message_type(name):
    pool = methods()["Health"].containing_service.file.pool
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def call(channel, name, /, **fields):
    """Sends one request, whatever the RPC's shape, and returns the first reply."""
    method = methods()[name]
    request = json_format.ParseDict(fields, message_factory.GetMessageClass(method.input_type)())
    reply = message_factory.GetMessageClass(method.output_type)

    # That one is silent until a command is held.
    timeout = 5 if name == "WatchApprovals" else 60
    start = channel.stream_stream(f"/{method.containing_service.full_name}/{name}")
    replies = start(iter([request.SerializeToString()]), timeout=timeout)
    try:
        return reply.FromString(next(replies, b""))
    finally:
        replies.cancel()
