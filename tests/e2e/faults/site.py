"""What a run breaks: a gateway on `local` and Docker, and the servers that its sandboxes call."""

import contextlib
import dataclasses
import tempfile
from pathlib import Path

from harness.engines import Engine, running_engine
from harness.gateway import Driver, Gateway
from harness.monitoring import metric
from harness.network import Handler, Network

HOSTS = ("one.example.com", "other.example.com")
IMAGES = {"local": "", "docker": "localhost/musl"}
METRICS_PORT = 9090  # In the network's own namespace.


class Echo(Handler):
    """Answers with the secret that it was given, and keeps nothing."""

    def do_GET(self):
        self.reply(self.headers.get("X-Key", ""))


@dataclasses.dataclass
class Site:
    gateway: Gateway
    engine: Engine | None
    network: Network

    def metric(self, name):
        return self.network.inside(metric, METRICS_PORT, name)


@contextlib.contextmanager
def running_site(drivers):
    with contextlib.ExitStack() as parts:
        engine = None
        if "docker" in drivers:
            engine = parts.enter_context(running_engine("docker", image="musl"))

        folder = Path(parts.enter_context(tempfile.TemporaryDirectory(prefix="nacre-test-")))
        network = parts.enter_context(contextlib.closing(Network(folder)))
        for host in HOSTS:
            network.serve(host, Echo, port=80, tls=False)

        flags = (f"--drivers={','.join(drivers)}", f"--metrics-port={METRICS_PORT}")
        gateway = network.gateway(Driver(drivers[0], flags, engine.env if engine else {}))
        yield Site(gateway, engine, network)
