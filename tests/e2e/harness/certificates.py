"""Certificates that the gateway did not issue."""

import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Identity:
    """A key and its certificate, in PEM as `key` and `certificate`. With no issuer it is a CA."""

    def __init__(self, subject, issuer=None, days=(-1, 1), names=()):
        self.subject = x509.Name.from_rfc4514_string(subject)
        self.private = ec.generate_private_key(ec.SECP256R1())
        signer = issuer or self
        start, end = (datetime.datetime.now(datetime.UTC) + datetime.timedelta(n) for n in days)
        loopback = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        hosts = [*loopback, *map(x509.DNSName, names)]

        self.certificate = (
            x509.CertificateBuilder()
            .subject_name(self.subject)
            .issuer_name(signer.subject)
            .public_key(self.private.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(start)
            .not_valid_after(end)
            .add_extension(x509.BasicConstraints(issuer is None, None), critical=True)
            .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
            .sign(signer.private, hashes.SHA256())
            .public_bytes(serialization.Encoding.PEM)
        )
        self.key = self.private.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
