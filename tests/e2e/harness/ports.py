"""Ports for programs that must be told where to listen."""

import itertools
import random
import socket

# The kernel gives none of these to a connection or to a listener on port 0, so one stays free
# until its program starts. Each process takes them in turn, from a start of its own,
# so that no server has the address of an earlier one.
RANGE = range(12000, 30000)
candidates = itertools.islice(itertools.cycle(RANGE), random.randrange(len(RANGE)), None)


def free_port():
    for port in itertools.islice(candidates, len(RANGE)):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
    raise OSError("every port is taken")


def free_ports(count):
    return [free_port() for _ in range(count)]
