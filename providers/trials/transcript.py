"""Recorded calls as text that is safe to show on a terminal, and to pass on."""

import re
from collections.abc import Collection, Iterator, Mapping

from core.http.outbound import CallFailed, Recorded
from providers.adapters.http import REDACTED, without

BODY_LENGTH = 4000
# A reply can hold a secret that no adapter knows of, such as a new token or a session's cookie.
_SECRET_HEADER = re.compile("authorization|cookie|token|secret|key$", re.IGNORECASE)
_SECRET_FIELD = re.compile(
    r'((?:_token|secret|password|api_?key|private_key)"\s*:\s*")(?:[^"\\]|\\.)*+', re.IGNORECASE
)


def lines(call: Recorded, secrets: Collection[str]) -> Iterator[str]:
    """What we sent starts with `>`, and what came back with `<`."""
    sent = _message(f"{call.method} {call.url}", call.headers, call.body, secrets)
    yield from (f"> {line}".rstrip() for line in sent)
    if isinstance(reply := call.result, CallFailed):
        yield f"< No reply: {reply}."
    else:
        received = _message(f"HTTP {reply.status}", reply.headers, reply.body, secrets)
        yield from (f"< {line}".rstrip() for line in received)


def redacted(text: str, secrets: Collection[str]) -> str:
    return _SECRET_FIELD.sub(rf"\1{REDACTED}", without(secrets, text))


def harmless(line: str) -> str:
    """A terminal would obey the control characters in a provider's words."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def _message(
    start: str, headers: Mapping[str, str], body: bytes, secrets: Collection[str]
) -> list[str]:
    head = [start]
    head += [f"{k}: {REDACTED if _SECRET_HEADER.search(k) else v}" for k, v in headers.items()]
    # Secrets go before the text is cut, or the start of one could be left.
    text = redacted(body.decode(errors="replace"), secrets)
    shown = ["", *text[:BODY_LENGTH].splitlines()] if text else []
    if len(text) > BODY_LENGTH:
        shown.append(f"[{len(text) - BODY_LENGTH:,} more characters]")
    return [without(secrets, line) for line in head] + shown
