"""A filter that is not understood is refused, or the whole list would pass for its result."""

from rest_framework.views import APIView

from core.errors import Refusal

# It narrows nothing, and a client may send it with every request.
_ALWAYS_TAKEN = "include"


def refuse_unknown(view: APIView) -> None:
    """For a GET, which takes what its operation declares."""
    operation = getattr(getattr(view, "get", None), "operation", None)
    if not (known := operation and operation.query):
        return
    for name, values in view.request.query_params.lists():
        if name not in known and name != _ALWAYS_TAKEN:
            shown, takes = name[:100], ", ".join(known)
            raise Refusal(f"There is no parameter {shown!r} here. It takes: {takes}.", field=shown)
        if known.get(name) and len(set(values)) > 1:
            raise Refusal(f"{name} takes one value.", field=name)
