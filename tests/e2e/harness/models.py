"""A model server, and the provider and route that lead to it."""

import contextlib
import json
import threading

from harness.network import Handler
from harness.providers import create_provider, new_secret

# The gateway is in a network namespace, where this is its own loopback.
LOCAL = "http://127.0.0.1:11434/v1"


def openai_events():
    for word in ("first", "second"):
        yield "data: " + json.dumps({"choices": [{"index": 0, "delta": {"content": word}}]})
    yield "data: [DONE]"


def anthropic_events():
    def event(kind, **fields):
        return f"event: {kind}\ndata: " + json.dumps({"type": kind, **fields})

    usage = {"input_tokens": 1, "output_tokens": 1}
    yield event("message_start", message={"role": "assistant", "content": [], "usage": usage})
    yield event("content_block_start", index=0, content_block={"type": "text", "text": ""})
    for word in ("first", "second"):
        yield event("content_block_delta", index=0, delta={"type": "text_delta", "text": word})
    yield event("content_block_stop", index=0)
    yield event("message_stop")


class Models(Handler):
    """Speaks both APIs. A stream, and the model `slow`, wait half way for `server.proceed`.

    The stream of the model `dying` ends there.
    """

    def answer(self):
        request = json.loads(self.body or "{}")
        model = self.model = request.get("model")

        if model == "slow":
            self.server.proceed.wait(60)
        if model == "forbidden":
            self.fail(401, f"bad key {self.headers['Authorization']}")
        elif model == "echoing":
            self.send_response(204)
            self.send_header("X-Key", self.headers["Authorization"])
            self.end_headers()
        elif model == "missing" or (model == "embedder" and "embeddings" not in self.path):
            self.fail(404, f"no model {model} here")
        elif request.get("stream"):
            self.stream(anthropic_events() if "messages" in self.path else openai_events())
        else:
            self.reply(json.dumps({"model": model}), content_type="application/json")

    def fail(self, status, message):
        self.reply(json.dumps({"error": {"message": message}}), status, "application/json")

    def stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            if "second" in event:
                self.server.proceed.wait(60)
                if self.model == "dying":
                    self.close_connection = True
                    return
            self.wfile.write(f"{len(event) + 2:x}\r\n{event}\n\n\r\n".encode())
        self.wfile.write(b"0\r\n\r\n")


def serve_models(network, *hosts):
    """The servers by their hosts. That of LOCAL is `local`."""
    hosted = {host: network.serve(host, Models) for host in hosts}
    return hosted | {"local": network.serve("localhost", Models, port=11434, tls=False)}


@contextlib.contextmanager
def local_provider(gateway, servers):
    """Gives the secret of the provider `local`. Afterwards there is no provider and no route."""
    for server in servers.values():
        server.requests.clear()
        server.proceed = threading.Event()

    secret = new_secret()
    create_provider(
        gateway, "local", "openai", config=[f"OPENAI_BASE_URL={LOCAL}"], OPENAI_API_KEY=secret
    )
    yield secret

    for server in servers.values():
        server.proceed.set()
    gateway.cli("inference", "delete")
    if names := gateway.cli("provider", "list", "--names").stdout.split():
        gateway.cli("provider", "delete", *names)


def set_route(gateway, model="chosen", provider="local", *flags):
    return gateway.cli("inference", "set", "--provider", provider, "--model", model, *flags).stdout
