"""One large file through the Files service, against a bare stream and against the adapter."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import grpc
from langchain_nvidia_openshell import OpenShellSandbox

from bench.figures import upload
from bench.files_api import CHUNK, Files
from bench.measuring import CLI, MIB, Bench, Figure, timed

SIZE = 256 * MIB
BLOCK = os.urandom(CHUNK)


def connect(address: str, keys: Path) -> grpc.Channel:
    pem = [(keys / name).read_bytes() for name in ("ca.crt", "tls.key", "tls.crt")]
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*pem))


def connect_to_gateway() -> grpc.Channel:
    status = json.loads(subprocess.check_output([CLI, "status", "--output", "json"]))
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    keys = config / "openshell/gateways" / status["gateway"] / "mtls"
    return connect(status["server"].removeprefix("https://"), keys)


@contextlib.contextmanager
def bare_channel(size: int) -> Iterator[grpc.Channel]:
    """Both ends have the same certificate, which is also their CA."""
    with tempfile.TemporaryDirectory() as folder:
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
        command += " -subj /CN=localhost -keyout tls.key -out tls.crt"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        Path(folder, "ca.crt").symlink_to("tls.crt")

        serve = [sys.executable, "-m", "bench.bare_server", folder, str(size)]
        with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            assert server.stdout
            with connect(f"localhost:{int(server.stdout.readline())}", Path(folder)) as channel:
                yield channel


def check(moved: int, size: int) -> None:
    if moved != size:
        raise RuntimeError(f"{moved} bytes moved, not {size}")


def write(files: Files, size: int) -> float:
    """The seconds that a new file takes. Freeing the last one is no part of that."""
    list(files.call("Remove", paths=["large"]))
    ends = range(CHUNK, size + 1, CHUNK)
    batches = ([{"path": "large", "data": BLOCK, "more": end < size}] for end in ends)
    return timed(lambda: check(len(files.write(batches)), 0))()


def read(files: Files, size: int) -> None:
    check(sum(len(entry.data) for entry in files.call("Read", paths=["large"])), size)


def measure(bench: Bench) -> list[Figure]:
    size = max(int(SIZE * min(bench.scale, 1)) // CHUNK, 1) * CHUNK
    sample = os.urandom(upload.SIZE)

    with bench.sandbox() as sandbox, connect_to_gateway() as channel, bare_channel(size) as bare:
        files, adapter = Files(channel, sandbox.sandbox.name), OpenShellSandbox(sandbox=sandbox)
        floor = Files(bare, "none")
        *streams, chunked = bench.medians(
            11,
            lambda: write(files, size),
            lambda: write(floor, size),
            timed(lambda: read(files, size)),
            timed(lambda: read(floor, size)),
            timed(lambda: upload.upload(adapter, "/sandbox/upload", sample)),
        )

    written, swallowed, was_read, made = (size / MIB / seconds for seconds in streams)
    adapted = upload.SIZE / MIB / chunked
    return [
        Figure("File write", "MiB/s", written, "bare gRPC stream", swallowed, at_least=0.7),
        Figure("File read", "MiB/s", was_read, "bare gRPC stream", made, at_least=0.7),
        Figure("File write", "MiB/s", written, "adapter upload", adapted, at_least=10),
    ]
