"""The shapes of a site's lists of pages."""

from datetime import datetime

from core.api.shapes import Shape, given, shown
from providers.api import schema
from sites.diagnosis import GOOGLES_ADVICE, reason_for
from sites.index_states import IndexReason
from sites.lists import NO_CAUSE
from sites.models import IndexState
from sites.verdicts import Cause


class IndexedPage(schema.IndexedPage):
    cause: Cause | None = shown("What our last look found wrong, for Google. Null if nothing.")
    coverage: IndexReason | None = shown(
        "Google's reason for leaving it out, as a code. Null unless it is not indexed.",
        source=lambda page: (
            page.status == IndexState.NOT_INDEXED and reason_for(page.coverage).value
        ),
    )
    in_sitemap: bool
    inlinks: int | None = shown("Pages of the site that link to it. Null until they are counted.")
    fetched_at: datetime | None = shown("Our last look at it.")
    sent_at: datetime | None = shown("When an engine was last told of it.")


class PageChange(Shape):
    """Read from a `history.Listed`. The status and the cause are the page's now."""

    url: str = shown(source="page.url")
    happened: str = shown(source="entry.kind")
    at: datetime = shown(source="entry.at")
    detail: str | None = shown(source="entry.detail")
    status: IndexState = shown(source="page.status")
    cause: Cause | None = shown(source="page.cause")


class PageFilter(Shape):
    status: IndexState = given()
    indexed: bool = given("False takes in both `not_indexed` and `unknown`.")
    indexable: bool = given("Whether no cause holds it back.")
    cause: str = given(
        "`none` is a page with no cause, or an unchecked one.", choices=[*Cause.values, NO_CAUSE]
    )
    coverage: str = given(choices=[*map(str, GOOGLES_ADVICE)])
    in_sitemap: bool = given()
    orphan: bool = given("Whether links were counted, and none leads to it.")
    sent: bool = given("Whether an engine has ever been told of it.")
