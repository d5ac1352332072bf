"""A filter that is not understood is refused, or the whole list would pass for its result."""

from collections.abc import Iterator
from typing import Any

from drf_spectacular.utils import OpenApiParameter
from rest_framework.views import APIView

from core.errors import Refusal

# It narrows nothing, and a client may send it with every request.
_ALWAYS_TAKEN = "include"
# By view: each parameter's name, and whether it is a filter, which takes one value.
_declared: dict[type[APIView], dict[str, bool]] = {}


def refuse_unknown(view: APIView) -> None:
    """For a GET. What it takes is what the view declares for the OpenAPI document."""
    if operation := getattr(getattr(view, "get", None), "operation", None):
        known = operation.query
    elif (known := _declared.get(type(view))) is None:
        known = _declared[type(view)] = dict(_parameters(view))
    if not known:
        return
    for name, values in view.request.query_params.lists():
        if name not in known and name != _ALWAYS_TAKEN:
            shown, takes = name[:100], ", ".join(known)
            raise Refusal(f"There is no parameter {shown!r} here. It takes: {takes}.", field=shown)
        if known.get(name) and len(set(values)) > 1:
            raise Refusal(f"{name} takes one value.", field=name)


def _parameters(view: Any) -> Iterator[tuple[str, bool]]:
    """`extend_schema` leaves its schema on the handler, as DRF's `action` does."""
    if not (declaration := getattr(getattr(view, "get", None), "kwargs", None)):
        return
    schema = declaration["schema"]()
    schema.view, schema.method = view, "GET"
    for parameter in schema.get_override_parameters():
        if not isinstance(parameter, OpenApiParameter):
            yield from ((name, True) for name in parameter().fields)
        elif parameter.location == OpenApiParameter.QUERY:
            yield parameter.name, False
