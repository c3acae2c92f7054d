"""`labelcost serve` as a process on a free port of loopback."""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.serving.calls import encoded


class Running:
    def __init__(self, process, log_path, token):
        self.process, self._log_path, self._token = process, log_path, token
        until(lambda: "Serving" in self.log or process.poll() is not None)
        assert process.poll() is None, self.log
        self.port = int(re.search(r"at http://127\.0\.0\.1:(\d+)", self.log)[1])

    @property
    def log(self):
        return self._log_path.read_text()

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120))

    def call(self, route, body=None, token=None):
        token = self._token if token is None else token
        with self.connect() as connection:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            connection.request("POST" if body else "GET", route, body and encoded(body), headers)
            response = connection.getresponse()
            content = response.read()
        return response.status, content.decode() if route == "/metrics" else json.loads(content)

    def metrics(self):
        return samples(self.call("/metrics")[1])


def samples(text):
    families = text_string_to_metric_families(text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def until(condition):
    """Generous, because a first start compiles."""
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def running(model, log_path, *options, token=""):
    environment = {name: value for name, value in os.environ.items() if name != "LABELCOST_TOKEN"}
    environment |= {"LABELCOST_TOKEN": token} if token else {}
    command = [sys.executable, "-m", "labelcost", "serve", str(model), "--port", "0", *options]
    with log_path.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log, env=environment) as process:
        try:
            yield Running(process, log_path, token)
        finally:
            process.kill()
