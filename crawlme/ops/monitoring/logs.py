"""Log lines as JSON, with the request they belong to and with secrets taken out."""

import json
import logging
import re
from contextvars import ContextVar
from datetime import UTC, datetime

from django.conf import settings
from django.http import HttpRequest

request_id: ContextVar[str] = ContextVar("request_id", default="")

# Our own messages hold no secret, but an exception's text can quote anything.
_SECRETS = re.compile(
    "|".join(
        [
            r"(?<=uidx_)[0-9a-f]{8,}",
            r"(?<=whsec_)[\w+/=]+",
            r"(?<=Bearer )[\w.~+/=-]{8,}",
            r"(?<=://)[^\s/@]+(?=@)",  # The user and password of an address.
            r"(?<=\?)[\w.%\[\]-]{1,100}=[^\s'\"]*",  # A query string.
            r"(?<=Failing row contains ).*",
            r"(?s:(?<=PRIVATE KEY-----).*)",
        ]
    )
)


def redact(text: str) -> str:
    return _SECRETS.sub("[hidden]", text.replace(str(settings.SECRET_KEY), "[hidden]"))


def route_of(request: HttpRequest) -> str:
    """The pattern that matched. The path itself can hold a token, as an invitation's does."""
    return f"/{request.resolver_match.route}" if request.resolver_match else "unmatched"


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(processName)s: %(message)s")

    def formatMessage(self, record: logging.LogRecord) -> str:
        record.message = _message(record)
        return super().formatMessage(record)

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


class JsonFormatter(logging.Formatter):
    """A record's `fields`, given through `extra`, become members of the object."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.processName,
            "pid": record.process,
            "message": redact(_message(record)),
            **getattr(record, "fields", {}),
        }
        if current := request_id.get():
            line["request_id"] = current
        if record.exc_info:
            line["exception"] = redact(self.formatException(record.exc_info))
        return json.dumps(line)


def _message(record: logging.LogRecord) -> str:
    request = getattr(record, "request", None)
    if isinstance(request, HttpRequest) and request.resolver_match:
        return record.getMessage().replace(request.path, route_of(request))
    return record.getMessage()
