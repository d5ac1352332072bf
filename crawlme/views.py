from functools import cache

import orjson
from django.conf import settings
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse

from core import sql
from core.api.responses import failure, json_response
from core.errors import MethodNotAllowed


def health(request: HttpRequest) -> HttpResponse:
    try:
        sql.fetch_all("SELECT 1")
    except DatabaseError:
        return json_response({"status": "database unreachable"}, 503)
    return json_response({"status": "ok"})


@cache
def openapi() -> bytes:
    from drf_spectacular.generators import SchemaGenerator

    generator = SchemaGenerator(urlconf=settings.API_URLCONF)  # type: ignore[no-untyped-call]
    return orjson.dumps(generator.get_schema(public=True), default=str)  # type: ignore[no-untyped-call]


def openapi_document(request: HttpRequest) -> HttpResponse:
    if request.method not in ("GET", "HEAD"):
        refusal = MethodNotAllowed(["GET"])
        response = failure(refusal)
        response["Allow"] = refusal.headers["Allow"]
        return response
    return HttpResponse(openapi(), content_type="application/json")
