from django.conf import settings
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST

from core.api.document import openapi, openapi_of
from core.api.responses import failure, json_response
from core.db import sql
from core.errors import Forbidden, MethodNotAllowed, NotFound
from crawlme.ops.monitoring import metrics, readiness
from dashboard.shared import agency_hosts, branding


def health(request: HttpRequest) -> HttpResponse:
    try:
        sql.fetch_all("SELECT 1")
    except DatabaseError:
        return json_response({"status": "database unreachable"}, 503)
    return json_response({"status": "ok"})


def ready(request: HttpRequest) -> HttpResponse:
    parts = readiness.parts()
    states = {part: "ok" if works else "down" for part, works in parts.items()}
    return json_response(states, 200 if all(parts.values()) else 503)


def prometheus_metrics(request: HttpRequest) -> HttpResponse:
    token = settings.METRICS_TOKEN
    if not token:
        return failure(NotFound("Metrics are off until CRAWLME_METRICS_TOKEN is set."))
    if not constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {token}"):
        return failure(Forbidden("Send CRAWLME_METRICS_TOKEN as `Authorization: Bearer …`."))
    return HttpResponse(metrics.exposition(), content_type=CONTENT_TYPE_LATEST)


def openapi_document(request: HttpRequest) -> HttpResponse:
    if request.method not in ("GET", "HEAD"):
        refusal = MethodNotAllowed(["GET"])
        response = failure(refusal)
        response["Allow"] = refusal.headers["Allow"]
        return response
    agency_hosts.recognise(request)
    brand = branding.shown_to(request)
    return HttpResponse(
        openapi_of(brand.name) if brand else openapi(), content_type="application/json"
    )
