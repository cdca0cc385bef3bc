"""chdb_server LIBRARY FOLDER PORT: ClickHouse's current engine, which as a library cannot listen, behind as much of
its HTTP interface as perfconvd uses."""

import ctypes
import http.server
import sys
import threading
import urllib.parse
from pathlib import Path


class Engine:
    def __init__(self, library, folder):
        self.calls, self.rows, self.lock = ctypes.CDLL(library), Path(folder) / "rows", threading.Lock()
        self.calls.chdb_connect.restype = ctypes.POINTER(ctypes.c_void_p)
        self.calls.chdb_query.restype = self.calls.chdb_result_buffer.restype = ctypes.c_void_p
        self.calls.chdb_result_error.restype = ctypes.c_char_p
        self.calls.chdb_result_length.restype = ctypes.c_size_t
        words = b"clickhouse", f"--path={folder}/data".encode(), f"--config-file={folder}/config.xml".encode()
        arguments = (ctypes.c_char_p * len(words))(*words)
        self.connection = ctypes.c_void_p(self.calls.chdb_connect(len(words), arguments)[0])

    def query(self, statement):
        result = ctypes.c_void_p(self.calls.chdb_query(self.connection, statement.encode(), b"TabSeparated"))
        try:
            if message := self.calls.chdb_result_error(result):
                raise ValueError(message)
            return ctypes.string_at(self.calls.chdb_result_buffer(result), self.calls.chdb_result_length(result))
        finally:
            self.calls.chdb_destroy_query_result(result)

    def insert(self, statement, rows):
        self.rows.write_bytes(rows)
        return self.query(statement.replace(" FORMAT ", f" FROM INFILE '{self.rows}' FORMAT "))

    def answer(self, settings, body):
        with self.lock:
            if "wanted_structure" in settings:
                self.query("DROP TEMPORARY TABLE IF EXISTS wanted")
                self.query(f"CREATE TEMPORARY TABLE wanted ({settings['wanted_structure']})")
                upload = body.split(b"\r\n\r\n", 1)[1].rsplit(b"\r\n--", 1)[0]
                self.insert("INSERT INTO wanted FORMAT RowBinary", upload)
                return self.query(settings["query"])
            return self.insert(settings["query"], body) if "query" in settings else self.query(body.decode())


class Request(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        settings = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            status, body = 200, self.server.engine.answer(settings, sent)
        except ValueError as error:
            status, body = 500, error.args[0]
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    engine = Engine(*sys.argv[1:3])
    with http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[3])), Request) as server:
        server.engine = engine
        server.serve_forever()
