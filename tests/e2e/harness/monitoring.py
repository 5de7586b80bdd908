"""Asking a gateway's health and metrics ports."""

import contextlib
import http.client

from prometheus_client.parser import text_string_to_metric_families


def fetch(port, path, method="GET"):
    """The status and the body."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as server:
        server.request(method, path)
        response = server.getresponse()
        return response.status, response.read().decode()


def samples(port):
    """Every sample, as Prometheus's own parser reads it."""
    status, page = fetch(port, "/metrics")
    assert status == 200
    return [sample for family in text_string_to_metric_families(page) for sample in family.samples]


def metric(port, name, **labels):
    """The sum of the samples that have these labels."""
    named = [sample for sample in samples(port) if sample.name == name]
    return sum(sample.value for sample in named if labels.items() <= sample.labels.items())
