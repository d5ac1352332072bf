"""Google's batch format: whole HTTP messages as the parts of a multipart body."""

import re
import secrets
from collections.abc import Iterator, Sequence
from email import message_from_bytes
from email.message import Message
from typing import Any

import orjson

_REPLY_ID = re.compile(r"<response-(\d{1,9})>")
_MESSAGE = re.compile(rb"\s*HTTP/[\d.]+ (\d{3}).*?\r?\n\r?\n(.*)", re.DOTALL)


def pack(path: str, bodies: Sequence[Any]) -> tuple[str, bytes]:
    """The content type and body of a batch that posts each JSON body to `path`."""
    boundary = secrets.token_hex(16)
    parts = []
    for number, body in enumerate(map(orjson.dumps, bodies)):
        head = (
            f"--{boundary}\r\nContent-Type: application/http\r\nContent-ID: <{number}>\r\n"
            "Content-Transfer-Encoding: binary\r\n\r\n"
            f"POST {path} HTTP/1.1\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n"
        )
        parts += [head.encode(), body, b"\r\n"]
    return f"multipart/mixed; boundary={boundary}", b"".join(parts) + f"--{boundary}--\r\n".encode()


def unpack(content_type: str, body: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The request's number, status and body, for each readable part. They come in any order."""
    message = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    for part in message.get_payload() if message.is_multipart() else ():
        if isinstance(part, Message) and isinstance(
            content := part.get_payload(decode=True), bytes
        ):
            number = _REPLY_ID.fullmatch(str(part["Content-ID"]).strip())
            if number and (reply := _MESSAGE.match(content)):
                yield int(number[1]), int(reply[1]), reply[2]
