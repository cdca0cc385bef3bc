"""A loopback HTTP server that answers GET and POST requests as a test tells it to."""

import contextlib
import http.client
import http.server
import threading
import urllib.parse

from .commands import TIMEOUT_SECONDS


class Request(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.text = urllib.parse.unquote_plus(self.path)
        self.server.requests.append(self)
        with contextlib.suppress(ConnectionError):
            self.server.answer(self)

    do_GET = do_POST

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def forward(self, port):
        """Gives the status and body of another loopback server's answer."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)) as server:
            server.request("POST", self.path, self.body, dict(self.headers))
            reply = server.getresponse()
            return reply.status, reply.read()

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def web_server(answer):
    """answer(request) replies, or returns without to drop the connection. The server has url and requests."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        server.answer, server.requests, server.url = answer, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
