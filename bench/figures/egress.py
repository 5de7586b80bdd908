"""Traffic through nacre-egress, against squid and nginx. bench/proxies.py takes the samples."""

import json
import os
import subprocess
import sys
import tempfile

from bench.measuring import ROOT, Bench, Figure

# No policy allows loopback, so the server needs an address, and so a network of its own.
ADDRESS = "10.0.0.1"
SET_UP = f'ip link set lo up && ip address add {ADDRESS}/32 dev lo && exec "$@"'
PEERS = ["nginx", "squid"]


def measure(bench: Bench) -> list[Figure]:
    if os.geteuid() != 0:
        print("Leaving egress out: its network namespace needs root", file=sys.stderr)
        return []

    script = ROOT / "tests/rigs/server-program"
    peers = [subprocess.check_output([script, name], text=True).strip() for name in PEERS]

    command = ["unshare", "--net", "sh", "-c", SET_UP, "sh", "scripts/with-gateway", "local"]
    command += [sys.executable, "-m", "bench.proxies", ADDRESS, str(bench.scale)]
    variables = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}

    # The gateway verifies the server against this file, which bench/proxies.py fills.
    with tempfile.TemporaryDirectory(prefix="nacre-bench-") as folder:
        variables["SSL_CERT_FILE"] = f"{folder}/certificate.pem"
        output = subprocess.check_output([*command, folder, *peers], cwd=ROOT, env=variables)
    return [Figure(**figure) for figure in json.loads(output)]
