"""A real OpenID provider (tests/rigs/openid), and the people and programs that it vouches for."""

import base64
import contextlib
import html
import json
import os
import re
import shutil
import subprocess
import time
import uuid
from urllib.parse import urljoin

import grpc
import httpx
import openshell
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from harness import programs
from harness.gateway import wait_until
from harness.ports import free_port

RIGS = programs.ROOT / "tests/rigs"
SECRET = "sesame"


def spell(data):
    if isinstance(data, int):
        data = data.to_bytes((data.bit_length() + 7) // 8)
    elif isinstance(data, dict):
        data = json.dumps(data).encode()
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Key:
    def __init__(self):
        self.id = uuid.uuid4().hex
        self._key = rsa.generate_private_key(65537, 2048)

    def describe(self):
        private = self._key.private_numbers()
        numbers = {"n": private.public_numbers.n, "e": private.public_numbers.e, "d": private.d}
        numbers |= {"p": private.p, "q": private.q, "qi": private.iqmp}
        numbers |= {"dp": private.dmp1, "dq": private.dmq1}
        return {"kty": "RSA", "kid": self.id} | {name: spell(n) for name, n in numbers.items()}

    def sign(self, claims, **header):
        text = spell({"alg": "RS256", "kid": self.id} | header) + "." + spell(claims)
        return f"{text}.{spell(self._key.sign(text.encode(), padding.PKCS1v15(), hashes.SHA256()))}"


class Provider:
    """Making one starts nothing. provider.mjs names its clients, and says who has which role."""

    def __init__(self, identity=None):
        """With a certificates.Identity it speaks https."""
        self._port, self._process = free_port(), None
        self._pem = (identity.key + identity.certificate).decode() if identity else ""
        self.url = f"{'https' if identity else 'http'}://127.0.0.1:{self._port}"
        self.flags = ["--oidc-issuer", self.url, "--oidc-port", "0"]
        self.keys = [Key()]

    def start(self):
        folder = programs.run([RIGS / "openid-provider"], timeout=600).stdout.strip()
        command = ["node", RIGS / "openid/provider.mjs", folder, str(self._port)]
        env = os.environ | {"TLS_PEM": self._pem}
        self._process = subprocess.Popen(
            command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.publish(*self.keys)
        return self

    def publish(self, *keys):
        """It signs with the first."""
        self.keys = keys
        document = json.dumps({"keys": [key.describe() for key in keys]})
        print(document, file=self._process.stdin, flush=True)
        assert "ready\n" in iter(self._process.stdout.readline, ""), "the provider has ended"

    def close(self):
        if process := self._process:
            self._process = None
            process.communicate()

    def token(self, client="robot", **fields):
        form = {"grant_type": "client_credentials", "client_id": client, "client_secret": SECRET}
        with browser() as session:
            return session.post(f"{self.url}/token", data=form | fields).json()["access_token"]

    def claims(self, subject="ada", roles=("openshell-user",), **more):
        """For Key.sign, where a test needs a token that the provider cannot be asked for."""
        claims = {"iss": self.url, "aud": "openshell-cli", "exp": int(time.time()) + 3600}
        return claims | {"sub": subject, "realm_access": {"roles": roles}} | more

    def forge(self, *arguments, **more):
        return self.keys[0].sign(self.claims(*arguments, **more))


def browser():
    return httpx.Client(follow_redirects=True, trust_env=False, verify=False, timeout=60)


def fill_in_forms(url, name):
    """Does as a person would: logs in under the name, and agrees to all."""
    with browser() as session:
        page = session.get(url)
        for _ in range(8):
            form = re.search(r'<form[^>]* action="([^"]*)"', page.text)
            if not form:
                return
            hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text)
            fields = dict(hidden) | {"login": name, "password": "any"}
            page = session.post(urljoin(str(page.url), html.unescape(form[1])), data=fields)
        raise AssertionError(f"the forms do not end:\n{page.text}")


def token_endpoint(gateway):
    return re.findall(r"taking tokens from \S+ on https://(\S+)", gateway.log)[-1]


def sdk_with(gateway, token=None, **options):
    tls = openshell.TlsConfig(ca_path=gateway.keys / "ca.crt")
    return openshell.SandboxClient(token_endpoint(gateway), tls=tls, bearer_token=token, **options)


@contextlib.contextmanager
def channel_with(gateway, token, endpoint=None):
    credentials = grpc.ssl_channel_credentials((gateway.keys / "ca.crt").read_bytes())
    if token is not None:
        bearer = grpc.access_token_call_credentials(token)
        credentials = grpc.composite_channel_credentials(credentials, bearer)
    with grpc.secure_channel(endpoint or token_endpoint(gateway), credentials) as channel:
        yield channel


class Person:
    """Someone with a machine of their own, the gateway's CA, and our CLI or NVIDIA's."""

    def __init__(self, gateway, provider, name, release=None):
        self.name, self._gateway, self._provider = name, gateway, provider
        self._program = programs.nvidia_cli(release) if release else gateway.bin / "openshell"
        self.home = gateway.folder / uuid.uuid4().hex
        self.registration = self.home / "openshell/gateways/work"
        self.env = gateway.env | {"HOME": str(self.home), "XDG_CONFIG_HOME": str(self.home)}
        self.env["PATH"] = f"{self.home}:{self.env['PATH']}"

        (self.registration / "mtls").mkdir(parents=True)
        shutil.copy(gateway.keys / "ca.crt", self.registration / "mtls")
        (self.home / "xdg-open").write_text('#!/bin/sh\necho "$1" >"$HOME/page"\n')
        (self.home / "xdg-open").chmod(0o755)

    @property
    def tokens(self):
        return json.loads((self.registration / "oidc_token.json").read_text())

    def cli(self, *arguments, **options):
        return programs.run([self._program, *arguments], env=self.env, **options)

    def whoami(self):
        return json.loads(self.cli("whoami", "-o", "json").stdout)

    def adding(self, *flags):
        """The arguments that register the gateway."""
        endpoint = f"https://{token_endpoint(self._gateway)}"
        flags = ["--name", "work", "--oidc-issuer", self._provider.url, *flags]
        return ["gateway", "add", endpoint, *flags]

    def log_in(self, *arguments, visit=fill_in_forms):
        """Runs a command that sends them to a page. Sets `page`, and returns status and output."""
        opened, output = self.home / "page", self.home / "output"
        opened.write_text("")
        shown = output if "OPENSHELL_NO_BROWSER" in self.env else opened

        with output.open("w") as file:
            process = subprocess.Popen(
                [self._program, *arguments], env=self.env, stdout=file, stderr=file
            )

        def find_page():
            assert process.poll() is None, output.read_text()
            return re.search(r"(https?://\S+\?\S+)\n", shown.read_text())

        try:
            self.page = wait_until(find_page, "a page is named", timeout=60)[1]
            visit(self.page, self.name)
            process.wait(timeout=60)
        finally:
            process.kill()
        programs.assert_no_sanitizer_report(output.read_text())
        return process.returncode, output.read_text()

    def join(self, *flags):
        status, output = self.log_in(*self.adding(*flags))
        assert status == 0, output
        return self
