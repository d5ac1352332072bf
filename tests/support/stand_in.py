"""A loopback HTTP server to play a provider, a customer's site or a webhook receiver."""

import json
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Call:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes
    handler: BaseHTTPRequestHandler  # For answers that break the protocol.

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def host(self):
        return self.headers["Host"].rsplit(":", 1)[0]


@dataclass
class Answer:
    status: int = 200
    body: bytes | str | dict | list = b""
    headers: dict = field(default_factory=dict)


class StandIn:
    """Override `answer`, or pass one. Answering None closes the connection with no reply."""

    def __init__(self, answer=None, port=0, certificate=None):
        """With a `certificate`, which is a chain's file and its key's, it speaks HTTPS."""
        if answer:
            self.answer = answer
        self.calls = []
        self.server = _Server(("127.0.0.1", port), _Handler)
        self.server.stand_in = self
        self.port = self.server.server_port
        self.scheme = "https" if certificate else "http"
        if certificate:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(*certificate)
            self.server.socket = self.tls.wrap_socket(
                self.server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{self.scheme}://127.0.0.1:{self.port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, call):
        return Answer(404)

    def origin(self, host="shop.example.com"):
        """An address for this server that the address policy lets customers name."""
        return f"{self.scheme}://{host}:{self.port}"

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError, ssl.SSLError):
            super().handle()

    def respond(self):
        target = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(parse_qsl(target.query))
        call = Call(self.command, target.path, query, self.headers, body, self)
        self.server.stand_in.calls.append(call)
        answer = self.server.stand_in.answer(call)
        if answer is None:
            self.close_connection = True
            return
        content, headers = answer.body, dict(answer.headers)
        if isinstance(content, dict | list):
            content = json.dumps(content)
            headers.setdefault("Content-Type", "application/json")
        content = content.encode() if isinstance(content, str) else content
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_OPTIONS = do_POST = do_PUT = do_DELETE = respond

    def log_message(self, *_):
        pass
