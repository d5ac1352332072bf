import logging
from collections.abc import Mapping
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from rest_framework.request import Request
from rest_framework.views import APIView

from core import exports
from core.api import body, inputs, params
from core.api.operations import DEFAULT_LIMIT, MAX_LIMIT, Operation
from core.api.responses import failure, success
from core.db import paging
from core.errors import MethodNotAllowed, Refusal, ServerFault

logger = logging.getLogger(__name__)


class JsonView(APIView):
    """Answers in JSON whatever `Accept` says, and turns every exception into such an answer.

    Handlers return a finished response. `given`, `wanted`, `answer` and `listed` follow what the
    running handler declares with a `Section`.
    """

    http_method_names = ["get", "post", "put", "patch", "delete"]

    @property
    def default_response_headers(self) -> dict[str, str]:
        return {}

    @property
    def operation(self) -> Operation:
        declared: Operation = getattr(self, str(self.request.method).lower()).operation
        return declared

    def given(self, sent: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The body's values. A POST that requires no field needs no body."""
        shape, changing = self.operation.body, self.request.method == "PATCH"
        if sent is None:
            optional = not (changing or any(field.required for field in shape.FIELDS.values()))
            sent = body.json_object(self.request, optional=optional)
        return inputs.read(shape, sent, changing=changing, strict=self.operation.strict)

    def wanted(self) -> dict[str, Any]:
        """The values of the filters in the query string."""
        return inputs.read_query(self.operation.filters, self.request.query_params)

    def answer(self, row: Any = None, status: int = 0, /, **values: Any) -> HttpResponse:
        """The declared shape, read from an object or from `values`."""
        answers = self.operation.answers
        status = status or next(iter(answers))
        shape = answers[status]
        return success(shape.of(**values) if values else shape.show(row), status)

    def listed(self, rows: paging.Source) -> HttpResponseBase:
        """A page of the declared list, or its export. A queryset is narrowed by the filters."""
        listing, request = self.operation.listing, self.request
        assert listing
        if isinstance(rows, QuerySet):
            rows = listing.narrowed(rows, self.wanted())
        kind, before = exports.kind_in(request.query_params), params.cursor(request)
        if kind:
            return listing.export(kind, rows, before=before)
        page = paging.page(rows, self.limit(), before)
        cursor = None if page.older is None else str(page.older)
        return self.answer(**{listing.name: page.rows, "next_cursor": cursor})

    def limit(self) -> int:
        return params.clamped(self.request, "limit", default=DEFAULT_LIMIT, maximum=MAX_LIMIT)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """Replaces DRF's negotiation, which would answer 406."""

    def http_method_not_allowed(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        raise MethodNotAllowed(self.allowed_methods)

    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, SuspiciousOperation):
            exc = Refusal("The query string has too many parameters.")
        if not isinstance(exc, Refusal):
            logger.error("%s %r failed", self.request.method, self.request.path, exc_info=exc)
            exc = self.fault()
        self.headers.update(exc.headers)
        return self.render_refusal(exc)

    def fault(self) -> Refusal:
        return ServerFault("Something failed on our side. Try again.")

    def render_refusal(self, refusal: Refusal) -> HttpResponseBase:
        return failure(refusal)
