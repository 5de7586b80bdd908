"""Provider profiles, and an OAuth 2 server for their tokens, which stands on oauthlib."""

import functools
import importlib
import sys
import threading
import time
import types

import yaml

from harness.network import Handler
from harness.programs import client_environment
from harness.providers import new_secret

HOST = "crm.example.com"
KEY = "CRM_TOKEN"


@functools.cache
def library(name):
    """A module of scripts/requirements/signers.txt."""
    sys.path.extend(map(str, client_environment("signers").glob("lib/*/site-packages")))
    return importlib.import_module(name)


def profile(name, refresh=None, **more):
    credential = {"name": "token", "env_vars": [KEY], "required": True}
    endpoint = {"host": HOST, "port": 443, "path": "/v1/**", "protocol": "rest"}
    return {
        "id": name,
        "display_name": "Our CRM",
        "category": "data",
        "credentials": [credential | ({"refresh": refresh} if refresh else {})],
        "discovery": {"credentials": ["token"]},
        "endpoints": [endpoint | {"enforcement": "enforce", "access": "read-only"}],
        "binaries": ["/usr/bin/curl"],
    } | more


def saved(gateway, document):
    path = gateway.folder / f"{document['id']}.yaml"
    path.write_text(yaml.safe_dump(document))
    return path


def import_profile(gateway, document, *flags, **options):
    path = saved(gateway, document)
    return gateway.cli("provider", "profile", "import", "-f", path, *flags, **options)


class Issuer:
    """Knows one client. Each refresh token is good once, and `reused` counts second tries."""

    def __init__(self, lifetime=3600):
        # Its first use installs it, which a server's thread cannot do in its network namespace.
        self.oauth2 = library("oauthlib.oauth2")
        self.secret, self.refresh_token = new_secret() + "&= +", new_secret()
        self.tokens, self.scopes, self.reused = [], None, 0
        self.lifetime, self.delay, self.fault = lifetime, 0, None
        self.secrets, self.lock = [self.secret, self.refresh_token], threading.Lock()

    def answer(self, body, headers):
        oauth2, issuer = self.oauth2, self

        class Validator(oauth2.RequestValidator):
            def authenticate_client(self, request):
                request.client = types.SimpleNamespace(client_id=request.client_id)
                return (request.client_id, request.client_secret) == ("agents", issuer.secret)

            def validate_refresh_token(self, token, *_):
                issuer.reused += token != issuer.refresh_token
                return token == issuer.refresh_token

            def save_bearer_token(self, token, request):
                issuer.refresh_token = token.get("refresh_token", issuer.refresh_token)
                issuer.tokens.append(token["access_token"])
                issuer.secrets += [issuer.refresh_token, token["access_token"]]
                issuer.scopes = request.scopes

            def get_original_scopes(self, *_):
                return ["crm.read", "crm.write"]

            def validate_grant_type(self, *_):
                return True

            validate_scopes = validate_grant_type

        server = oauth2.Server(Validator(), token_expires_in=self.lifetime)
        with self.lock:
            answer = server.create_token_response("https://issuer/token", "POST", body, headers)
        time.sleep(self.delay)
        return answer[1:]

    @property
    def handler(self):
        issuer = self

        class TokenHandler(Handler):
            def answer(self):
                if issuer.fault:
                    self.reply(self.body, issuer.fault)
                else:
                    body, status = issuer.answer(self.body.decode(), dict(self.headers))
                    self.reply(body, status, "application/json")

        return TokenHandler

    def configure(self, gateway, name, url, strategy, *flags, release=None):
        """Makes a profile and a provider of that name, with no token yet, and has it refreshed."""
        refresh = {"strategy": strategy, "token_url": url, "scopes": ["crm.read", "crm.write"]}
        import_profile(gateway, profile(name, refresh), release=release)
        create = ["provider", "create", "--name", name, "--type", name, "--runtime-credentials"]
        gateway.cli(*create, release=release)
        self.reconfigure(gateway, name, strategy, *flags, release=release)

    def reconfigure(self, gateway, name, strategy, *flags, release=None):
        material = {"client_secret": self.secret, "refresh_token": self.refresh_token}
        gateway.cli(
            *("provider", "refresh", "configure", name, "--credential-key", KEY, *flags),
            *("--strategy", strategy.replace("_", "-"), "--material", "client_id=agents"),
            *(f"--secret-material-env={key}" for key in material),
            env=gateway.env | material,
            release=release,
        )
