"""A scripted HTTP server on loopback, and `tmpc proxy` in front of one."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from c_programs import ROOT
from json_keys import lost_keys

NDJSON = "application/x-ndjson"


class Exchange(BaseHTTPRequestHandler):
    """Gives each request to the server's `script`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.close_connection = True
        self.server.script(self)

    do_POST = do_PUT = do_HEAD = do_OPTIONS = do_DELETE = do_GET

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def begin(self, *headers, status="200 OK"):
        self.wfile.write("\r\n".join([f"HTTP/1.1 {status}", *headers, "", ""]).encode())

    def reply(self, body, *headers, status="200 OK"):
        self.begin(f"Content-Length: {len(body)}", *headers, status=status)
        self.wfile.write(body)

    def begin_stream(self, kind=NDJSON):
        self.read_body()
        self.begin(f"Content-Type: {kind}", "Transfer-Encoding: chunked")

    def chunk(self, data):
        """An empty one ends the stream."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


@contextmanager
def scripted_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Exchange) as server:
        server.socket.listen(256)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def running_proxy(upstream_port, service, *, prefix=(), **options):
    """The process, with its `port`."""
    flags = ["--upstream", f"http://127.0.0.1:{upstream_port}", "--service", str(service)]
    command = [*prefix, sys.executable, "-m", "tmpc", "proxy", "--port", "0", "--json", *flags]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, **options) as process:
        try:
            answer = json.loads(process.stdout.readline())
            assert lost_keys("proxy", answer) == []
            host, _, port = answer["url"].rpartition(":")
            assert host == "http://127.0.0.1"
            process.port = int(port)
            yield process
        finally:
            process.terminate()


def send(port, path="/api/generate", body=b'{"model": "m"}', *, method="POST", headers=None):
    """The reply, unread. Closing it hangs up."""
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(method, path, body, {"Connection": "close"} | (headers or {}))
    return connection.getresponse()


def send_raw(port, data):
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(data)
        return connection.makefile("rb").read()
