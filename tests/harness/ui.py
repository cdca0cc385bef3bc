"""A running `perfconvctl ui`, and the data of flame graphs read as docs/api.md specifies it."""

import http.client
import json
import re
import signal
import subprocess
from collections import Counter, namedtuple
from urllib.parse import urlsplit

from .commands import TIMEOUT_SECONDS, product

# The names in programs/markup_names.c, as they are stored.
MARKUP_FUNCTION = "</script><img src=x onerror=window.taken=1><!--&amp;'_[2J"
MARKUP_THREAD = "</script><img>"

# The replayed day of the browser's tests.
MIDNIGHT = 1798070400
SPIKE = (190, 210)  # minutes into the day
MINUTES = 24 * 60

Reply = namedtuple("Reply", "status headers body")


def number(text):
    """The first in a text of the page."""
    return float(re.search(r"[-+−]?[\d.]+", text)[0].replace("−", "-"))


def drag_over_the_spike(browser):
    browser.drag((SPIKE[0] - 4) / MINUTES, (SPIKE[1] + 3) / MINUTES)


class Ui:
    """Serves `source`. Leaving its `with` block stops it, and expects a clean exit."""

    def __init__(self, source, *options):
        command = [str(word) for word in (product("perfconvctl"), *source.address, "ui", *options)]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        assert self.url, f"perfconvctl ui exited with {self.process.wait()}"
        parts = urlsplit(self.url)
        self.port, self.token = parts.port, parts.fragment.removeprefix("token=")

    def address(self, query=""):
        return f"http://127.0.0.1:{self.port}/?{query}#token={self.token}"

    def send(self, path, body=None, **headers):
        """Gives the connection, with the reply unread. A header that is None is left out."""
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_SECONDS)
        connection.request("POST" if body else "GET", path, body,
                           {name: value for name, value in headers.items() if value is not None})
        return connection

    def request(self, *arguments, **headers):
        with self.send(*arguments, **headers).getresponse() as response:
            return Reply(response.status, response.headers, response.read())

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        try:
            assert self.process.wait(TIMEOUT_SECONDS) == 0
        finally:
            self.process.kill()
            self.process.stdout.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.process.returncode is None:
            self.stop()


class FlameGraph:
    """`costs` and `base_costs` hold self costs by stack, outermost first; `lines` each stack's (file, line)."""

    def __init__(self, data):
        self.data = data
        self.costs, self.base_costs, self.lines = Counter(), Counter(), {}
        strings, nodes, size = data["strings"], data["nodes"], 4 if data["base"] else 3
        stack = ()
        for depth, place, cost, *base_cost in (nodes[start:start + size] for start in range(0, len(nodes), size)):
            frame, file, line = data["places"][5 * place:5 * place + 3]
            name, kind = data["frames"][2 * frame:2 * frame + 2]
            stack = (*stack[:depth], strings[name] + ("_[k]" if kind == 1 else ""))
            assert len(stack) == depth + 1
            self.costs[stack] += cost
            self.base_costs[stack] += sum(base_cost)
            self.lines[stack] = (strings[file], line)

    @classmethod
    def from_page(cls, page):
        """Ends the data where a browser would."""
        return cls(json.loads(re.search(rb'<script id="data"[^>]*>(.*?)</script', page, re.DOTALL)[1]))
