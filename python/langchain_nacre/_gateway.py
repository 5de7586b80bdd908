"""Finding a gateway, and the connection to it."""

import contextlib
import ipaddress
import json
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import grpc
from openshell._proto.datamodel_pb2 import WorkspaceSelector
from openshell._proto.openshell_pb2 import HealthRequest
from openshell._proto.openshell_pb2_grpc import OpenShellStub

from langchain_nacre import _login, _private
from langchain_nacre.errors import NacreError

CHANNEL_OPTIONS = [
    # A command has no deadline, since it may wait for approval. Pings notice a lost gateway.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    # One that restarts is found again at once.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", 64 << 20),
]

RECONNECT_SECONDS = 5

# It cannot be reached, or it is not Nacre. The user may not know which gateway was chosen.
GATEWAY_FAULTS = {grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.UNIMPLEMENTED}


def _clients_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "openshell"


def choose_gateway(name: str | None, private: bool) -> str:
    """The given name, or that of the gateway that the CLI would use, or "" for the private one."""
    if private and name:
        raise ValueError("private does not go with gateway")
    if private:
        return ""
    if name := name or os.environ.get("OPENSHELL_GATEWAY"):
        return name

    try:
        return (_clients_folder() / "active_gateway").read_text("utf-8-sig").strip()
    except FileNotFoundError:
        return ""


def _read_registration(folder: Path) -> tuple[str, int, grpc.ChannelCredentials]:
    try:
        metadata = json.loads((folder / "metadata.json").read_bytes())
        url = urlsplit(metadata["gateway_endpoint"])
        if url.scheme != "https" or not url.hostname:
            raise ValueError(f"{url.geturl()} is not an https address")

        if metadata.get("auth_mode") == "oidc":
            return url.hostname, url.port or 443, _login.credentials(folder)

        keys = [(folder / "mtls" / name).read_bytes() for name in ("ca.crt", "tls.key", "tls.crt")]
        return url.hostname, url.port or 443, grpc.ssl_channel_credentials(*keys)
    except (OSError, ValueError, LookupError, TypeError) as cause:
        raise NacreError(
            f'the registration of gateway "{folder.name}" cannot be used ({cause}); '
            "see `openshell gateway list`"
        ) from cause


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Gateway:
    """A connection, for any thread, to a registered gateway. The name "" means the private one."""

    def __init__(self, name: str, workspace: str) -> None:
        folder = _clients_folder() / "gateways" / name if name else _private.registration()
        host, port, credentials = _read_registration(folder)

        self.name = folder.name
        self.address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        self.is_here = _is_loopback(host)
        self.scope = WorkspaceSelector(workspace=workspace)

        options = [*CHANNEL_OPTIONS, ("grpc.enable_http_proxy", int(not self.is_here))]
        self.channel = grpc.secure_channel(self.address, credentials, options)
        self.stub = OpenShellStub(self.channel)
        self.is_lost = False
        self._is_closed = False

    def reconnect(self) -> None:
        """Gives a gateway that was lost a moment to be back. Until gRPC's next attempt to connect,
        a call would fail even if it is."""
        if self.is_lost and not self._is_closed:
            with contextlib.suppress(grpc.RpcError):
                self.stub.Health(HealthRequest(), wait_for_ready=True, timeout=RECONNECT_SECONDS)
            self.is_lost = False

    @contextlib.contextmanager
    def calling(self) -> Iterator[None]:
        """Goes around each call, and turns its failure into a NacreError."""
        if self._is_closed:
            raise NacreError("this NacreSandbox is closed")

        self.reconnect()
        try:
            yield
        except grpc.RpcError as error:
            self.is_lost = error.code() == grpc.StatusCode.UNAVAILABLE
            message = error.details() or error.code().name
            if error.code() in GATEWAY_FAULTS:
                message = f'gateway "{self.name}" at {self.address}: {message}'
            if message.endswith("Connection refused") and self.is_here:
                message += "; start it, or pass private=True to do without it"
            raise NacreError(message, error.code()) from None

    def close(self) -> None:
        self._is_closed = True
        self.channel.close()
