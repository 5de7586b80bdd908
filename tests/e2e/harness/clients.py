"""Another user of a gateway, with a configuration folder of its own."""

import base64
import itertools
import tempfile
from pathlib import Path

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import serialization

numbers = itertools.count()


def token_identity(token):
    """The key and the certificate in a token, as PEM."""
    body = base64.urlsafe_b64decode(token.removeprefix("nacre1_") + "==")
    rest = body.partition(b"\0")[2][:-6]
    for _ in ("the CA", "the certificate"):
        size = 4 + int.from_bytes(rest[2:4])
        certificate, rest = x509.load_der_x509_certificate(rest[:size]), rest[size:]

    pem = serialization.Encoding.PEM
    key = serialization.load_der_private_key(rest, None).private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return key, certificate.public_bytes(pem)


def channel_as(gateway, key, certificate):
    trusted = (gateway.keys / "ca.crt").read_bytes()
    credentials = grpc.ssl_channel_credentials(trusted, key, certificate)
    return grpc.secure_channel(
        gateway.endpoint, credentials, [("grpc.use_local_subchannel_pool", 1)]
    )


class Client:
    """Making one invites it. The flags are those of `client invite`."""

    def __init__(self, gateway, *flags, name=None):
        self.gateway = gateway
        self.name = name or f"agent-{next(numbers)}"
        self.home = Path(tempfile.mkdtemp(dir=gateway.folder))
        self.env = gateway.env | {"HOME": str(self.home), "XDG_CONFIG_HOME": str(self.home)}
        [self.token] = gateway.cli("client", "invite", self.name, *flags).stdout.splitlines()

    def cli(self, *arguments, **options):
        return self.gateway.cli(*arguments, **{"env": self.env} | options)

    def refusal(self, *arguments, **options):
        """What a command that must fail says."""
        result = self.cli(*arguments, check=False, **options)
        assert result.returncode == 1, result
        return result.stderr

    def join(self):
        self.cli("gateway", "join", self.token)
        return self

    @property
    def keys(self):
        [folder] = self.home.glob("openshell/gateways/*/mtls")
        return folder

    def channel(self):
        files = (self.keys / name for name in ("tls.key", "tls.crt"))
        return channel_as(self.gateway, *(file.read_bytes() for file in files))
