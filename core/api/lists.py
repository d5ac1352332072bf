"""Lists that are read newest first by a cursor, which new rows do not shift, or exported whole."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.request import Request

from core import exports
from core.api.params import clamped
from core.api.responses import success
from core.api.schema import Shape, answers
from core.db import paging
from core.errors import Refusal

DEFAULT_LIMIT = 100
MAX_LIMIT = 1000

FORMAT_PARAMETER = OpenApiParameter(
    "format",
    str,
    enum=["json", *exports.MEDIA],
    description="csv and ndjson stream the whole list.",
)
EXPORT_ANSWERS: dict[Any, Any] = {
    (200, media.partition(";")[0]): OpenApiTypes.STR for media in exports.MEDIA.values()
}
LIST_PARAMETERS = [
    FORMAT_PARAMETER,
    OpenApiParameter("cursor", str, description="The `next_cursor` of the page before."),
    OpenApiParameter("limit", int, description=f"1 to {MAX_LIMIT:,}; {DEFAULT_LIMIT} if left out."),
]


class BadCursor(Refusal):
    def __init__(self) -> None:
        super().__init__("cursor must be the next_cursor of an earlier page.", field="cursor")


@dataclass(frozen=True)
class Listing:
    """`present` turns a row, which has an `id`, into what `item` describes."""

    name: str
    item: type[Shape]
    present: Callable[[Any], dict[str, Any]]

    def respond(self, request: Request, *runs: QuerySet[Any, Any]) -> HttpResponseBase:
        return self.respond_with(request, paging.merged(*runs))

    def respond_with(self, request: Request, fetch: paging.Fetch[Any]) -> HttpResponseBase:
        if kind := export_format(request):
            pages = paging.chunks(fetch, exports.CHUNK_ROWS, _cursor(request))
            chunks = (list(map(self.present, page)) for page in pages)
            return exports.download(self.name, kind, list(self.item().fields), chunks)
        limit = page_limit(request)
        page = fetch(_cursor(request), None, limit + 1)
        next_cursor = str(page[limit - 1].id) if len(page) > limit else None
        shown = list(map(self.present, page[:limit]))
        return success({self.name: shown, "next_cursor": next_cursor})

    def answers(self, *errors: int) -> dict[Any, Any]:
        return answers({200: self._page_shape}, 422, *errors) | EXPORT_ANSWERS

    @cached_property
    def _page_shape(self) -> type[Shape]:
        fields = {
            self.name: self.item(many=True),
            "next_cursor": serializers.CharField(allow_null=True, help_text="Null at the end."),
        }
        return type(self.item.__name__.replace("Serializer", "PageSerializer"), (Shape,), fields)


def export_format(request: Request) -> str | None:
    return exports.kind_in(request.query_params)


def page_limit(request: Request) -> int:
    return clamped(request, "limit", default=DEFAULT_LIMIT, maximum=MAX_LIMIT)


def _cursor(request: Request) -> int | None:
    text = request.query_params.get("cursor", "")
    if text and not re.fullmatch("[0-9]{1,18}", text):
        raise BadCursor
    return int(text) if text else None
