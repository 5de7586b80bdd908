"""Run by figures/egress.py, in a network namespace with a gateway. Prints its figures as JSON.

One curl fetches from one nginx: in a sandbox through nacre-egress, and outside through a peer.
"""

import contextlib
import dataclasses
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import openshell
from openshell._proto import sandbox_pb2

from bench.measuring import MIB, Bench, Figure, run

ADDRESS, SCALE, FOLDER = sys.argv[1], float(sys.argv[2]), Path(sys.argv[3])
NGINX_PROGRAM, SQUID_PROGRAM = sys.argv[4:6]
SQUID_SHARE = Path(SQUID_PROGRAM).parents[1] / "share"
LARGE_MIB = 128
SMALL_REQUESTS = 1000

NGINX = """
daemon off;
master_process off;
pid %(name)s.pid;
events {}
http {
    access_log off;
    client_body_temp_path body;
    fastcgi_temp_path body;
    proxy_temp_path body;
    scgi_temp_path body;
    uwsgi_temp_path body;
    keepalive_requests 1000000;
    ssl_protocols TLSv1.3;
    ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
    ssl_certificate certificate.pem;
    ssl_certificate_key key.pem;
    %(rest)s
}
"""

ORIGIN = f"""
    server {{
        listen {ADDRESS}:80;
        listen {ADDRESS}:443 ssl;
        root .;
        sendfile on;
        output_buffers 1 256k;
        location = /small {{ return 200 "{"x" * 100}"; }}
    }}
"""

# As quick as we could make it: connections are kept, buffers are large, and nothing goes to disk.
REVERSE_PROXY = f"""
    upstream origin {{ server {ADDRESS}:443; keepalive 8; keepalive_requests 1000000; }}
    server {{
        listen {ADDRESS}:8443 ssl http2;
        http2_chunk_size 16k;
        location / {{
            proxy_pass https://origin;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_buffering off;
            proxy_buffer_size 256k;
            proxy_buffers 4 256k;
            proxy_ssl_protocols TLSv1.3;
            proxy_ssl_verify on;
            proxy_ssl_trusted_certificate certificate.pem;
        }}
    }}
"""

SQUID = f"""
http_port {ADDRESS}:3128
http_access allow all
cache deny all
access_log none
cache_log /dev/null
pid_filename none
pinger_enable off
shutdown_lifetime 0 seconds
visible_hostname bench
dns_nameservers 127.0.0.1
mime_table /dev/null
icon_directory {SQUID_SHARE}/squid/icons
error_directory {SQUID_SHARE}/squid-langpack/templates
logfile_daemon /bin/true
unlinkd_program /bin/true
"""


@contextlib.contextmanager
def serving(port: int, *command: str) -> Iterator[None]:
    with subprocess.Popen(command, cwd=FOLDER, stdout=sys.stderr) as server:
        try:
            while not is_listening(port):
                if server.poll() is not None:
                    sys.exit(f"{command[0]} did not start")
                time.sleep(0.02)
            yield
        finally:
            server.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((ADDRESS, port)) == 0


def nginx(name: str, port: int, rest: str) -> contextlib.AbstractContextManager[None]:
    (FOLDER / f"{name}.conf").write_text(NGINX % {"name": name, "rest": rest})
    return serving(port, NGINX_PROGRAM, "-p", str(FOLDER), "-c", f"{name}.conf", "-e", "stderr")


def squid() -> contextlib.AbstractContextManager[None]:
    (FOLDER / "squid.conf").write_text(SQUID)
    name = f"bench{os.getpid()}"
    return serving(3128, SQUID_PROGRAM, "-N", "-n", name, "-f", f"{FOLDER}/squid.conf")


def make_files() -> None:
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=origin"
    )
    request += (
        f" -addext subjectAltName=DNS:origin,IP:{ADDRESS} -keyout key.pem -out certificate.pem"
    )
    subprocess.run(request.split(), cwd=FOLDER, check=True, capture_output=True)
    (FOLDER / "large").write_bytes(os.urandom(MIB) * LARGE_MIB)
    FOLDER.chmod(0o755)


def policy() -> sandbox_pb2.SandboxPolicy:
    reading = sandbox_pb2.L7Rule(allow=sandbox_pb2.L7Allow(method="GET", path="/**"))
    inspected = sandbox_pb2.NetworkEndpoint(
        host=ADDRESS,
        port=443,
        protocol="rest",
        enforcement=sandbox_pb2.NETWORK_ENFORCEMENT_MODE_ENFORCE,
        rules=[reading],
    )
    rule = sandbox_pb2.NetworkPolicyRule(
        endpoints=[inspected, sandbox_pb2.NetworkEndpoint(host=ADDRESS, port=80, protocol="tcp")],
        binaries=[sandbox_pb2.NetworkBinary(path="/usr/bin/curl")],
    )
    return sandbox_pb2.SandboxPolicy(version=1, network_policies={"origin": rule})


def rates(
    bench: Bench, sandbox: openshell.SandboxSession, amount: int, ours: str, theirs: str
) -> list[float]:
    """`amount` a second, for curl with each set of arguments. The shell beside it keeps time."""
    script = "TIMEFORMAT=%R; exec 2>&1; time curl -fsS --fail-early -o /dev/null "
    inside = ["bash", "-c", f"{script} --cacert $NODE_EXTRA_CA_CERTS {ours}"]
    outside = ["bash", "-c", f"{script} --cacert {FOLDER}/certificate.pem {theirs}"]

    return bench.medians(
        15,
        lambda: amount / float(run(sandbox, inside)),
        lambda: amount / float(subprocess.check_output(outside, env={"PATH": os.defpath})),
    )


def measure(bench: Bench, sandbox: openshell.SandboxSession) -> Iterator[Figure]:
    tunnel = f"--proxytunnel http://{ADDRESS}/large"
    ours, peer = rates(bench, sandbox, LARGE_MIB, tunnel, f"--proxy {ADDRESS}:3128 {tunnel}")
    yield Figure("Tunnelled", "MiB/s", ours, "squid", peer, at_least=1)

    for version in ("1.1", "2"):
        for name, unit, amount, path in [
            ("Inspected", "MiB/s", LARGE_MIB, "large"),
            ("Small requests", "a second", SMALL_REQUESTS, f"small?[1-{SMALL_REQUESTS}]"),
        ]:
            urls = [f"--http{version} 'https://{ADDRESS}:{port}/{path}'" for port in (443, 8443)]
            ours, peer = rates(bench, sandbox, amount, *urls)
            yield Figure(f"{name}, HTTP/{version}", unit, ours, "nginx", peer, at_least=0.8)


def main() -> None:
    make_files()

    with (
        nginx("origin", 443, ORIGIN),
        nginx("proxy", 8443, REVERSE_PROXY),
        squid(),
        openshell.SandboxClient.from_active_cluster() as client,
    ):
        bench = Bench(client, SCALE)
        with bench.sandbox(policy=policy()) as sandbox:
            print(json.dumps([dataclasses.asdict(figure) for figure in measure(bench, sandbox)]))


main()
