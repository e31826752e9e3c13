"""What the scripted model and the recorder share: an HTTP server on loopback."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread

# A status, a content type and a body, in answer to a path, headers and a body.
Reply = tuple[int, str, bytes]
Responder = Callable[[str, Message, bytes], Reply]


class Handler(BaseHTTPRequestHandler):
    def respond(self, path: str, headers: Message, body: bytes) -> Reply:
        raise NotImplementedError

    def read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def do_POST(self) -> None:
        status, content_type, body = self.respond(self.path, self.headers, self.read_body())
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_CONNECT = do_POST

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serve(responder: Responder) -> Iterator[str]:
    """Answer one request at a time on a free port, and give the URL."""
    lock = Lock()

    class Bound(Handler):
        def respond(self, path: str, headers: Message, body: bytes) -> Reply:
            with lock:
                return responder(path, headers, body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Bound) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
