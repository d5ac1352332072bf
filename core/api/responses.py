import json
from decimal import Decimal
from typing import Any

import orjson
from django.http import HttpResponse

from core.errors import Refusal

_TIMES = orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z | orjson.OPT_OMIT_MICROSECONDS


def to_json(value: Any) -> bytes:
    """Times come out as the APIs spell them: `2026-10-23T09:15:02Z`. Decimals are numbers."""
    return orjson.dumps(value, default=_number, option=_TIMES)


def _number(value: object) -> float:
    if isinstance(value, Decimal):
        return float(value)
    raise TypeError


def json_response(value: Any, status: int = 200, media: str = "application/json") -> HttpResponse:
    content = to_json(value)
    response = HttpResponse(content, content_type=media, status=status)
    response["Content-Length"] = str(len(content))
    return response


def success(data: Any, status: int = 200) -> HttpResponse:
    return json_response({"success": True, "data": data}, status)


def failure(refusal: Refusal) -> HttpResponse:
    error: dict[str, Any] = {"code": refusal.code, "message": verbatim(refusal.message)}
    if refusal.details:
        error["details"] = verbatim(refusal.details)
    return json_response({"success": False, "error": error}, refusal.status)


def verbatim(value: Any) -> orjson.Fragment:
    """For the client's own strings, which can hold lone surrogates that orjson refuses."""
    return orjson.Fragment(json.dumps(value, default=lambda item: orjson.loads(to_json(item))))
