"""A mock that takes the place of a local sandbox's supervisor, and says whatever a test wants."""

import contextlib
import os
import socket

from harness.schema import message_type


def frame(payload, descriptors=0):
    return bytes([descriptors]) + len(payload).to_bytes(3, "big") + payload


def up(descriptors=0, **fields):
    """A frame with a message, whose header claims that many descriptors."""
    return frame(message_type("nacre.link.v1.Up")(**fields).SerializeToString(), descriptors)


GREETING = {"hello": {"version": 1, "configured": True}}


class Liar:
    """Once it is made, the gateway has connected to it and waits for a Hello."""

    def __init__(self, gateway, sandbox):
        [link] = gateway.state.glob(f"*/local/sandboxes/{sandbox.id}/link.sock")
        self._held = contextlib.ExitStack()
        folder = os.open(link.parent, os.O_PATH)
        self._held.callback(os.close, folder)

        # The whole path may be too long for a socket's address.
        address = f"/proc/self/fd/{folder}/{link.name}"
        os.rename(address, address + ".real")
        with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as real:
            listener.bind(address)
            listener.listen()
            listener.settimeout(30)

            # The real one takes this for a new gateway, and hangs up on the old.
            real.connect(address + ".real")
            self.link = self._held.enter_context(listener.accept()[0])
        self.link.settimeout(30)

    def close(self):
        self._held.close()

    def send(self, data, descriptors=()):
        sent = socket.send_fds(self.link, [data], descriptors) if descriptors else 0
        self.link.sendall(data[sent:])

    def get_ready(self):
        self.send(up(**GREETING) + up(ready={"can_freeze": True, "workdir": "/sandbox"}))

    def hear(self):
        """The gateway's next message, and its descriptors, which last as long as the mock."""
        header, descriptors, *_ = socket.recv_fds(self.link, 4, 4)
        for descriptor in descriptors:
            self._held.callback(os.close, descriptor)

        payload = self.link.recv(int.from_bytes(header[1:], "big"))
        return message_type("nacre.link.v1.Down").FromString(payload), descriptors

    def wait_for_hang_up(self):
        with contextlib.suppress(ConnectionError):
            while self.link.recv(65536):
                pass
