"""A loopback proxy in front of a test's own S3 server, through which a test sees each write and can cut the line."""

import http.client
import socket
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Relay(ThreadingHTTPServer):
    def __init__(self, seaweed):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = seaweed.endpoint.removeprefix("http://")
        self.environment = seaweed.environment | {"AWS_ENDPOINT": f"http://127.0.0.1:{self.server_port}"}

    def passes(self, request, answered):
        """Called before a request reaches the server, and again before its reply is handed on. False hangs up."""
        return True

    def answer(self, request):
        """A status and a body to send in place of the server's reply, or None to ask the server."""
        return

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self._upstream = http.client.HTTPConnection(self.server.upstream)
        with closing(self._upstream), suppress(OSError, http.client.HTTPException):
            super().handle()

    def _relay(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        self._go_on_if(len(body) == length and self.server.passes(self, answered=False))
        if own := self.server.answer(self):
            self._send(*own)
            return
        self._upstream.request(self.command, self.path, body or None, dict(self.headers))
        reply = self._upstream.getresponse()
        content = reply.read()
        self._go_on_if(self.server.passes(self, answered=True))
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        if reply.getheader("Content-Length") is None:
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def _send(self, status, body):
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def _go_on_if(self, allowed):
        if not allowed:
            self.connection.shutdown(socket.SHUT_RDWR)
            raise ConnectionAbortedError

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _relay
