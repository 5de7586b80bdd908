"""A front for a real API server, which can hold back or change what the gateway asks of it."""

import contextlib
import http.client
import json
import ssl
import threading
import time
import types

from harness.cluster import NODE, SPARE_PORT
from harness.doors import within
from harness.network import Handler, Server


class Forwarder(Handler):
    protocol_version = "HTTP/1.0"

    def answer(self):
        front = self.server.front
        front.seen.append(types.SimpleNamespace(path=self.path, time=time.monotonic()))

        if front.throttles(self.command, self.path):
            self.send_response(429)
            self.send_header("Retry-After", "1")
            self.end_headers()
            return

        api = http.client.HTTPSConnection(NODE, SPARE_PORT, context=front.tls)
        within(front.cluster.network, api.connect)
        headers = {"Authorization": f"Bearer {front.token}", "Content-Type": "application/json"}
        api.request(self.command, front.rewrite(self.path), front.amend(self.body), headers)

        # A watch is still open when the server is killed.
        with api.getresponse() as response, contextlib.suppress(http.client.IncompleteRead):
            self.send_response(response.status)
            self.end_headers()
            while piece := response.read1():
                front.answered += piece
                self.wfile.write(piece)
        api.close()


class Front:
    """Serves plain HTTP at `url` in the node's network, as `kubectl proxy` does.

    A test may replace `throttles`, `rewrite` and `amend`. It notes requests in `seen`, and all that
    the server says in `answered`.
    """

    def __init__(self, cluster):
        self.cluster, self.token, self.seen, self.answered = cluster, cluster.token, [], bytearray()
        self.throttles = lambda _method, _path: False
        self.rewrite = lambda path: path
        self.amend = lambda body: body
        self.tls = ssl.create_default_context(cafile=cluster.folder / "cert.pem")

        self._server = within(cluster.network, Server, ("127.0.0.1", 0), Forwarder)
        self._server.front, self._server.block_on_close = self, False
        self.url = f"http://127.0.0.1:{self._server.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def asked(self, word):
        return [request for request in self.seen if word in request.path]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def write_kubeconfig(path, cluster, user):
    """Returns the flag that names it."""
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
    }
    path.write_text(json.dumps(config))
    return f"--kubeconfig={path}"
