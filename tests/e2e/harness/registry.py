"""Debian's docker-registry on loopback, the servers around it, and images to put in it."""

import base64
import contextlib
import gzip
import http.server
import json
import os
import re
import subprocess
import threading
import time
import urllib.parse
import urllib.request

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from harness import programs
from harness.certificates import Identity
from harness.gateway import wait_until
from harness.ports import free_port
from rigs import images

OCI = "application/vnd.oci.image."
LOGIN = base64.b64encode(b"tester:sesame").decode()
REFRESH_TOKEN = "a refresh&token"

COMPRESSORS = {
    "tar": lambda data: data,
    "tar+gzip": lambda data: gzip.compress(data, 1, mtime=0),
    "tar+zstd": lambda data: programs.run(["zstd", "-1"], input=data, text=False).stdout,
}


class Image:
    """In OCI's format. `blobs` has all its parts by digest, and `descriptor` names the manifest."""

    def __init__(self, *layers, compression="tar+gzip", architecture=images.ARCHITECTURE, **config):
        self.blobs = {}
        self.platform = {"os": "linux", "architecture": architecture}
        rootfs = {"type": "layers", "diff_ids": [images.digest(layer) for layer in layers]}
        self.manifest = {
            "schemaVersion": 2,
            "config": self.add("config.v1+json", self.platform | {"rootfs": rootfs} | config),
            "layers": [
                self.add(f"layer.v1.{compression}", COMPRESSORS[compression](layer))
                for layer in layers
            ],
        }
        self.id = self.manifest["config"]["digest"]

    def add(self, kind, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.blobs[images.digest(data)] = data
        return {"mediaType": OCI + kind, "digest": images.digest(data), "size": len(data)}

    @property
    def descriptor(self):
        return self.add("manifest.v1+json", self.manifest) | {"platform": self.platform}

    def archive(self, name=None):
        annotations = {"org.opencontainers.image.ref.name": name or "latest"}
        index = {"schemaVersion": 2, "manifests": [self.descriptor | {"annotations": annotations}]}
        files = {f"blobs/{key.replace(':', '/')}": data for key, data in self.blobs.items()}
        return images.tar(files | {"index.json": json.dumps(index).encode()})


def marked(text, **options):
    """An image with `cat` and no shell, whose /etc/mark holds the text."""
    return Image(images.tar(images.busybox("cat") | {"etc/mark": text.encode()}), **options)


class Registry:
    """One server, at `host`. Those with the same `store` hold the same images."""

    def __init__(self, folder, store, **settings):
        folder.mkdir(exist_ok=True)
        self.store = store
        self._log = folder / "registry.log"
        # Port 0 can give a port again, and a gateway keeps its logins and images by host and port.
        settings["http"] = {"addr": f"127.0.0.1:{free_port()}"} | settings.get("http", {})
        settings |= {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(store)}}}
        (folder / "settings.yaml").write_text(json.dumps(settings))

        command = [programs.server("docker-registry"), "serve", "settings.yaml"]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env={})

        pattern = re.compile(r"listening on (127\.0\.0\.1:\d+)")
        self.host = wait_until(lambda: pattern.search(self.log), "the registry listens")[1]

    @property
    def log(self):
        return self._log.read_text()

    def close(self):
        self.process.kill()
        self.process.wait()

    def _send(self, method, path, data=b"", kind="application/octet-stream"):
        url = urllib.parse.urljoin(f"http://{self.host}/v2/", path)
        request = urllib.request.Request(url, data, {"Content-Type": kind}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.headers

    def push(self, repository, *variants, index=False):
        """Tags one image, or an index of several, as latest. Returns its name."""
        for image in variants:
            for digest, data in image.blobs.items():
                upload = self._send("POST", f"{repository}/blobs/uploads/")["Location"]
                self._send("PUT", f"{upload}&digest={digest}", data)
            digest = image.descriptor["digest"]
            path = f"{repository}/manifests/{digest if index else 'latest'}"
            self._send("PUT", path, image.blobs[digest], OCI + "manifest.v1+json")

        if index:
            listing = {"schemaVersion": 2, "manifests": [image.descriptor for image in variants]}
            path = f"{repository}/manifests/latest"
            self._send("PUT", path, json.dumps(listing).encode(), OCI + "index.v1+json")
        return f"{self.host}/{repository}:latest"

    def stored(self, digest):
        digits = digest.removeprefix("sha256:")
        return self.store / "docker/registry/v2/blobs/sha256" / digits[:2] / digits / "data"


@contextlib.contextmanager
def serving(answer):
    """Gives the URL of a server that calls answer(request) for every GET and POST."""

    class Handler(http.server.BaseHTTPRequestHandler):
        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

        def reply(self, status, body=b"", **headers):
            self.send_response(status)
            for name, value in ({"Content_Length": len(body)} | headers).items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def sign_token(issuer, claims):
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    certificate = x509.load_pem_x509_certificate(issuer.certificate)
    chain = [base64.b64encode(certificate.public_bytes(serialization.Encoding.DER)).decode()]
    header = {"typ": "JWT", "alg": "ES256", "x5c": chain}
    signed = b".".join(encode(json.dumps(part).encode()) for part in (header, claims))
    pair = utils.decode_dss_signature(issuer.private.sign(signed, ec.ECDSA(hashes.SHA256())))
    return (signed + b"." + encode(b"".join(number.to_bytes(32) for number in pair))).decode()


@contextlib.contextmanager
def token_service(folder):
    """Gives a registry's `auth` setting. Only a repository named private needs a login."""
    issuer = Identity("CN=tokens")
    (folder / "tokens.crt").write_bytes(issuer.certificate)

    def answer(request):
        form = request.rfile.read(int(request.headers["Content-Length"] or 0)).decode()
        query = dict(urllib.parse.parse_qsl(form or urllib.parse.urlsplit(request.path).query))
        kind, name, action = query["scope"].split(":")
        known = request.headers["Authorization"] == f"Basic {LOGIN}"
        known |= query.get("refresh_token") == REFRESH_TOKEN

        actions = [action] if known or name != "private" else []
        claims = {"iss": "tokens", "aud": query["service"], "exp": int(time.time()) + 300}
        claims |= {"jti": os.urandom(8).hex()}
        claims |= {"access": [{"type": kind, "name": name, "actions": actions}]}
        token = {"access_token" if form else "token": sign_token(issuer, claims)}
        request.reply(200, json.dumps(token).encode())

    with serving(answer) as url:
        settings = {"realm": url, "service": "a registry", "issuer": "tokens"}
        yield {"token": settings | {"rootcertbundle": str(folder / "tokens.crt")}}
