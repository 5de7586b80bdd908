"""The floor for the Files service: gRPC over mutual TLS, with nothing parsed, read or stored.

Its arguments are a folder with ca.crt, tls.crt and tls.key, and the size of the file that it
pretends to have. It prints its port, and ends with stdin.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from bench.files_api import CHUNK, messages


def swallow(requests: Iterator[bytes], _: object) -> Iterator[bytes]:
    for _request in requests:
        pass
    yield b""


def make(_requests: Iterator[bytes], _: object) -> Iterator[bytes]:
    batch = messages()["nacre.v1.FileBatch"](entries=[{"data": bytes(CHUNK)}])
    yield from [batch.SerializeToString()] * (int(sys.argv[2]) // CHUNK)


def main() -> None:
    ca, certificate, key = (
        Path(sys.argv[1], name).read_bytes() for name in ("ca.crt", "tls.crt", "tls.key")
    )
    handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        "Remove": grpc.stream_stream_rpc_method_handler(swallow),
        "Write": grpc.stream_stream_rpc_method_handler(swallow),
        "Read": grpc.stream_stream_rpc_method_handler(make),
    }
    server = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("nacre.v1.Files", handlers)]
    )
    credentials = grpc.ssl_server_credentials([(key, certificate)], ca, require_client_auth=True)

    port = server.add_secure_port("127.0.0.1:0", credentials)
    server.start()
    print(port, flush=True)
    sys.stdin.read()
    server.stop(None)


main()
