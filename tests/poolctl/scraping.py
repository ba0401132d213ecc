"""Runs `poolctl metrics --listen` on loopback, and reads what it serves."""

import re
import subprocess
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

DIRECT = build_opener(ProxyHandler({}))


class Series:
    def __init__(self, text):
        self.text = text
        self.samples = [each for family in text_string_to_metric_families(text) for each in family.samples]

    def by(self, name, label, **labels):
        found = [each for each in self.samples if each.name == name and labels.items() <= each.labels.items()]
        return {each.labels.get(label): each.value for each in found}

    def value(self, name, **labels):
        return self.by(name, None, **labels).get(None)


@contextmanager
def serving(start, *program, arguments=()):
    """The process and its URL. `start` takes a command's words, and the options of `subprocess.Popen`."""
    with start(*program, "metrics", "--listen", ":0", *arguments, stderr=subprocess.PIPE) as process:
        try:
            line = process.stderr.readline()
            url = re.search(r"http://127\.0\.0\.1:\d+/metrics", line)
            assert url, line
            yield process, url[0]
        finally:
            process.terminate()


def scrape(url):
    """With Prometheus's own timeout."""
    return Series(DIRECT.open(url, timeout=10).read().decode())
