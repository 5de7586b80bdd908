"""Calling a gateway with the tokens that `openshell gateway login` saved."""

from pathlib import Path

import grpc
from openshell.sandbox import _make_cluster_bearer_provider


class _Bearer(grpc.AuthMetadataPlugin):
    """The SDK reads the tokens and renews them, as it does for its own calls."""

    def __init__(self, folder: Path) -> None:
        self._token, _ = _make_cluster_bearer_provider(folder, folder.name)

    def __call__(
        self, context: grpc.AuthMetadataContext, callback: grpc.AuthMetadataPluginCallback
    ) -> None:
        try:
            token = self._token()
        except Exception as error:  # gRPC would print it, with its trace.
            callback((), error)
        else:
            callback((("authorization", f"Bearer {token}"),), None)


def credentials(folder: Path) -> grpc.ChannelCredentials:
    """For a registration's folder. With no ca.crt there, gRPC's own roots count."""
    authority = folder / "mtls/ca.crt"
    return grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials(authority.read_bytes() if authority.exists() else None),
        grpc.metadata_call_credentials(_Bearer(folder)),
    )
