import logging
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.http import HttpResponseBase
from rest_framework.request import Request
from rest_framework.serializers import Serializer, ValidationError, as_serializer_error
from rest_framework.views import APIView

from core.api.limits import check_lengths
from core.api.responses import failure
from core.errors import MethodNotAllowed, Refusal, ServerFault

logger = logging.getLogger(__name__)


class JsonView(APIView):
    """Answers in JSON whatever `Accept` says, and turns every exception into such an answer.

    Handlers return a finished response from `core.api.responses`.
    """

    http_method_names = ["get", "post", "put", "patch", "delete"]

    @property
    def default_response_headers(self) -> dict[str, str]:
        return {}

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


def validated(shape: type[Serializer[Any]], data: Any) -> dict[str, Any]:
    """The serializer's values, or a refusal that names the first field at fault."""
    serializer = shape()
    check_lengths(serializer, data)
    try:
        return dict(serializer.run_validation(data))
    except ValidationError as error:
        problems: dict[str, Any] = as_serializer_error(error)
        field, problem = next(iter(problems.items()))
        while not isinstance(problem, str):
            problem = next(filter(None, problem.values() if isinstance(problem, dict) else problem))
        raise Refusal(f"{field}: {problem}", field=field) from None


def validated_changes(shape: type[Serializer[Any]], data: dict[str, Any]) -> dict[str, Any]:
    """As `validated`, for a PATCH: a field that cannot be changed must not look as if it was."""
    fields = shape._declared_fields
    if unknown := next((name for name in data if name not in fields), None):
        raise Refusal(f"Only these can be changed here: {', '.join(fields)}.", field=unknown[:100])
    return validated(shape, data)
