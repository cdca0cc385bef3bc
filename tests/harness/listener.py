"""A client for a daemon's --listen port."""

import contextlib
import http.client
import re

from .commands import TIMEOUT_SECONDS
from .pprof import Profile

LISTEN = ("--listen", "127.0.0.1:0")


class Listener:
    def __init__(self, daemon):
        self.address = re.search(r"serving pprof and metrics at http://(\S+)", daemon.log())[1]
        self.url = f"http://{self.address}"

    def send(self, path, method="GET", body=None, **headers):
        connection = http.client.HTTPConnection(self.address, timeout=TIMEOUT_SECONDS)
        connection.request(method, path, body, headers)
        return connection

    @staticmethod
    def receive(connection):
        """Gives the status and the body."""
        with contextlib.closing(connection):
            reply = connection.getresponse()
            return reply.status, reply.read()

    def get(self, path, **settings):
        return self.receive(self.send(path, **settings))

    def profile(self, path):
        status, body = self.get(path)
        assert status == 200, body
        return Profile(body)

    def metrics(self):
        """Each value, by its name and labels as they are written."""
        status, body = self.get("/metrics")
        assert status == 200, body
        return {name: float(value) for name, value in re.findall(r"^([^#\s]+) (\S+)$", body.decode(), re.MULTILINE)}
