"""Real clients, given no option of their own, against servers whose requests are inspected."""

import base64
import hashlib
import io
import json
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from harness import programs
from harness.calls import sh
from harness.network import Handler, allowing

pytestmark = pytest.mark.local_and_docker

INSPECTED = {
    "port": 443,
    "protocol": "rest",
    "access": "NETWORK_ACCESS_PRESET_FULL",
    "enforcement": "NETWORK_ENFORCEMENT_MODE_ENFORCE",
}
URL = "https://api.example.com/hello"

# Each test runs with the proxy's variables, and again as a client that knows nothing of them.
each_way = pytest.mark.parametrize(
    "way", ["", "unset {HTTP,HTTPS,ALL}_PROXY {http,https}_proxy; "], ids=["proxy", "direct"]
)


def serve_files(network, host, files):
    """`files` maps paths to their type and bytes."""

    class Files(Handler):
        def answer(self):
            kind, body = files.get(self.path, (None, b""))
            self.reply(body, 200 if kind else 404, kind or "text/plain")

    return network.serve(host, Files)


@pytest.fixture(scope="module")
def sandbox(network, network_gateway):
    network.serve("api.example.com")
    opaque = {"host": "opaque.example.net", "port": 443, "tls": "NETWORK_TLS_MODE_SKIP"}
    return network_gateway.create(spec=allowing(INSPECTED | {"host": "*.example.com"}, opaque))


@pytest.fixture(scope="module")
def runtimes(network, sandbox):
    """The start of a script in which node, npm and python3.13 can be run."""
    if not shutil.which("micromamba"):
        pytest.skip("Python 3.13 and Node come from conda-forge, which needs micromamba")

    made = programs.run([programs.ROOT / "tests/rigs/runtimes"], timeout=900)
    files = {"/": ("application/x-tar", Path(made.stdout.strip()).read_bytes())}
    serve_files(network, "files.example.com", files)
    sh(sandbox, "mkdir runtimes && curl -fsS https://files.example.com/ | tar -xC runtimes")

    # Their OpenSSL looks for its configuration in the folder that they were installed in.
    return "export PATH=$PWD/runtimes/bin:$PATH OPENSSL_CONF=/dev/null; "


@pytest.fixture(scope="module")
def repository(network):
    folder = network.folder / "project"
    folder.mkdir()
    (folder / "README").write_text("cloned\n")
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        programs.run([*git, *arguments])

    class Git(Handler):
        def answer(self):
            path, _, query = self.path.partition("?")
            variables = {
                "GIT_PROJECT_ROOT": network.folder,
                "GIT_HTTP_EXPORT_ALL": "1",
                "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            }
            output = subprocess.check_output(
                ["git", "http-backend"], input=self.body, env=variables
            )
            head, body = output.split(b"\r\n\r\n", 1)
            self.reply(body, content_type=head.decode().split("Content-Type: ")[1].split()[0])

    network.serve("git.example.com", Git)
    return "https://git.example.com/project"


@pytest.fixture(scope="module")
def index(network, sandbox):
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("greeting.py", "print('installed')")
        about = "greeting-1.0.dist-info"
        archive.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0")
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr(f"{about}/RECORD", "")

    name = "greeting-1.0-py3-none-any.whl"
    files = {
        "/simple/greeting/": ("text/html", f'<a href="/{name}">{name}</a>'),
        f"/{name}": ("application/zip", wheel.getvalue()),
    }
    serve_files(network, "pypi.example.com", files)
    return "https://pypi.example.com/simple"


@pytest.fixture(scope="module")
def registry(network):
    manifest = {"name": "greeting", "version": "1.0.0"}
    package = io.BytesIO()
    with tarfile.open(fileobj=package, mode="w:gz") as archive:
        contents = {"package.json": json.dumps(manifest), "index.js": "console.log('installed')"}
        for name, text in contents.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))

    digest = base64.b64encode(hashlib.sha512(package.getvalue()).digest()).decode()
    dist = {"tarball": "https://npm.example.com/greeting.tgz", "integrity": f"sha512-{digest}"}
    listing = {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest | {"dist": dist}}}
    files = {
        "/greeting": ("application/json", json.dumps(manifest | listing)),
        "/greeting.tgz": ("application/gzip", package.getvalue()),
    }
    serve_files(network, "npm.example.com", files)
    return "https://npm.example.com/"


@each_way
def test_curl(sandbox, way):
    assert sh(sandbox, f"{way}curl -fsS {URL}") == "api.example.com/hello"


@each_way
def test_git_clone(sandbox, repository, way):
    script = f"cd $(mktemp -d) && git clone -q {repository} && cat project/README"
    assert sh(sandbox, way + script) == "cloned\n"


@each_way
def test_pip_install(sandbox, index, way):
    pip = "/usr/bin/python3 /usr/share/python-wheels/pip-*.whl"
    options = f"--no-cache-dir --disable-pip-version-check --index-url {index} --target ."
    script = f"cd $(mktemp -d) && $(echo {pip})/pip install -q {options} greeting"
    assert sh(sandbox, f"{way}{script} && python3 greeting.py") == "installed\n"


@each_way
@pytest.mark.slow
def test_npm_install(sandbox, runtimes, registry, way):
    options = f"--silent --no-audit --no-update-notifier --cache cache --registry {registry}"
    script = f"cd $(mktemp -d) && npm install {options} greeting && node -r greeting -e ''"
    assert sh(sandbox, runtimes + way + script) == "installed\n"


def test_node(sandbox, runtimes):
    code = f"fetch('{URL}').then(answer => answer.text()).then(console.log)"
    assert sh(sandbox, f'{runtimes}node -e "{code}"') == "api.example.com/hello\n"


@each_way
def test_python_3_13_which_verifies_strictly(sandbox, runtimes, way):
    code = f"""
import ssl, urllib.request
assert ssl.create_default_context().verify_flags & ssl.VERIFY_X509_STRICT
print(urllib.request.urlopen('{URL}').read().decode())
"""
    assert sh(sandbox, f'{runtimes}{way}python3.13 -c "{code}"') == "api.example.com/hello\n"


def test_leaves_pass_strict_verification(sandbox):
    script = """
        openssl s_client -connect api.example.com:443 </dev/null 2>/dev/null |
            openssl verify -x509_strict -purpose sslserver -verify_hostname api.example.com \\
                -no-CApath -no-CAstore -CAfile $NODE_EXTRA_CA_CERTS
    """
    assert sh(sandbox, script) == "stdin: OK\n"


def test_with_tls_skip_the_server_is_seen_and_the_images_roots_judge_it(network, sandbox):
    network.serve("opaque.example.net")
    curl = ["curl", "-fsS", "https://opaque.example.net/"]

    assert sandbox.exec(curl).exit_code == 60
    trusted = sandbox.exec([*curl, "--cacert", "/dev/stdin"], stdin=network.authority.read_bytes())
    assert trusted.stdout == "opaque.example.net/"

    roots = sh(sandbox, "cat /etc/ssl/certs/ca-certificates.crt")
    assert roots.count("BEGIN CERTIFICATE") > 50
    assert sh(sandbox, "cat $SSL_CERT_FILE").startswith(roots)
