"""A gRPC server that only swallows and makes bytes: the floor for streams over mutual TLS.

Its argument is a folder with ca.crt, tls.crt and tls.key. It prints its port, and ends with stdin.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from bench.files_api import CHUNK


def swallow(requests: Iterator[bytes], _: object) -> Iterator[bytes]:
    yield str(sum(map(len, requests))).encode()


def make(requests: Iterator[bytes], _: object) -> Iterator[bytes]:
    yield from [bytes(CHUNK)] * (int(next(requests)) // CHUNK)


def main() -> None:
    ca, certificate, key = (
        Path(sys.argv[1], name).read_bytes() for name in ("ca.crt", "tls.crt", "tls.key")
    )
    handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        "Swallow": grpc.stream_stream_rpc_method_handler(swallow),
        "Make": grpc.stream_stream_rpc_method_handler(make),
    }
    server = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("Bare", handlers)]
    )
    credentials = grpc.ssl_server_credentials([(key, certificate)], ca, require_client_auth=True)

    port = server.add_secure_port("127.0.0.1:0", credentials)
    server.start()
    print(port, flush=True)
    sys.stdin.read()
    server.stop(None)


main()
