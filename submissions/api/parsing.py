"""From a request to what intake and the listings take."""

from typing import Any, NamedTuple

from rest_framework.request import Request

from core import options
from core.api import inputs, params
from core.errors import Refusal
from providers.adapter import Action
from submissions import intake
from submissions.api.choices import Choices, order_fields
from submissions.models import Status
from submissions.ordering.orders import Order

# As Google's Indexing API spells them, in its field `type`.
NOTICE_TYPES = {"URL_UPDATED": Action.UPDATE, "URL_DELETED": Action.DELETE}


class Page(NamedTuple):
    number: int
    size: int

    @classmethod
    def of(cls, request: Request) -> "Page":
        return cls(
            params.clamped(request, "page", default=1, maximum=10_000),
            params.clamped(request, "per_page", default=25, maximum=100),
        )

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    def as_json(self, total: int) -> dict[str, int]:
        pages = max(1, -(-total // self.size))
        return {"page": self.number, "per_page": self.size, "total": total, "total_pages": pages}


def status_filter(request: Request) -> Status | None:
    name = request.query_params.get("status", "").strip()
    if not name:
        return None
    if not name.isascii() or name.upper() not in Status.names:
        raise Refusal(f"status must be one of {', '.join(Status.names)}.", field="status")
    return Status[name.upper()]


def choices_from(
    request: Request, body: dict[str, Any], shape: type[Choices] = Choices
) -> tuple[dict[str, Any], bool]:
    """The optional parameters as fields of an `Order`, and whether this is a dry run."""
    known = body.keys() & shape.FIELDS.keys()
    if others := body.keys() - known - {"urls"}:
        # Other fields are ignored, but `dryRun` must not charge, nor `per-day` send all at once.
        spellings = {_letters(field): field for field in shape.FIELDS}
        for name in others:
            if meant := spellings.get(_letters(name)):
                raise Refusal(f"Spell this field {meant}.", field=name[:100])
        _refuse_notice_type(body)
    given = {name: body[name] for name in known if body[name] is not None}
    # Someone who asks for a dry run in the address must not be charged for the slip.
    if request.META.get("QUERY_STRING") and "dry_run" in request.query_params:
        given.setdefault("dry_run", request.query_params["dry_run"] or True)
    if not given:
        return {}, False
    chosen = inputs.read(shape, given)
    dry_run = chosen.pop("dry_run", False)
    return order_fields(chosen), dry_run


def _refuse_notice_type(body: dict[str, Any]) -> None:
    """A removal must not be charged as an ordinary submission, nor the other way round."""
    notice = body.get("type")
    meant = NOTICE_TYPES.get(notice.strip().upper()) if isinstance(notice, str) else None
    if meant and meant != (body.get("action") or Action.UPDATE):
        raise Refusal(f'There is no field type. Send "action": "{meant}" instead.', field="type")


def _letters(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")


def order_from(body: dict[str, Any], idempotency_key: str | None, **choices: Any) -> Order:
    entries = body.get("urls")
    if not isinstance(entries, list):
        raise Refusal("urls must be an array of strings.", field="urls")
    if len(entries) > options.current().maximum_batch_size:
        intake.check_size(entries)  # It counts before it reads an entry.
    if set(map(type, entries)) - {str}:
        position = next(n for n, entry in enumerate(entries) if not isinstance(entry, str))
        raise Refusal(f"urls[{position}] must be a string.", field="urls")
    return Order(entries, idempotency_key, **choices)
