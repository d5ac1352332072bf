from datetime import datetime

from django.http import HttpResponseBase
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import find, visible
from accounts.api.authentication import KeyedView
from accounts.api.on_behalf import own_body
from core.api.listings import Listing
from core.api.operations import Section
from core.api.shapes import Shape, given, shown
from core.urls import MAX_ENTRY_LENGTH
from providers import models
from providers.api.index import normal_forms
from providers.backlinks import tracking
from sites.entries import read_address

operation = Section("Index status")


class Backlink(Shape):
    id: int
    url: str = shown("The page that should hold the link.")
    target: str
    state: models.LinkState
    rel: str | None = shown("The link's `rel` attribute.")
    followed: bool | None = shown("False for nofollow, sponsored or ugc, or a nofollow page.")
    problem: str | None = shown("Why the page was unreadable.")
    checked_at: datetime | None
    linked_at: datetime | None = shown("When we last saw the link.")


class BacklinkFilter(Shape):
    state: models.LinkState = given(lookup="state")


class NewBacklinks(Shape):
    urls: list[str] = given(min=1, max=tracking.MAX_AT_ONCE, each=MAX_ENTRY_LENGTH, required=True)
    target: str = given("What each should link to.", max=MAX_ENTRY_LENGTH, required=True)


class TrackedBacklinks(Shape):
    backlinks: list[Backlink]


BACKLINKS = Listing("backlinks", Backlink, BacklinkFilter)


class BacklinksView(KeyedView):
    @needs(Scope.READ)
    @operation("list_backlinks", BACKLINKS)
    def get(self, request: Request) -> HttpResponseBase:
        """List backlinks, with whether each page still links to its target."""
        return self.listed(visible(self.principal, models.Backlink))

    @needs(Scope.SITES)
    @operation("track_backlinks", TrackedBacklinks, 202, body=NewBacklinks)
    def post(self, request: Request) -> HttpResponseBase:
        """Check that pages link to a target, now and each week.

        Free. A link that is tracked already is checked again.
        """
        values = self.given(own_body(request, self.principal.account_id))
        pages, target = normal_forms(values["urls"]), read_address(values["target"], "target")
        self.principal.hosts.require_urls(pages)
        pairs = [(url, target) for url in pages]
        return self.answer(backlinks=tracking.track(self.principal.account_id, pairs))


class BacklinkView(KeyedView):
    @needs(Scope.SITES)
    @operation("remove_backlink", Backlink)
    def delete(self, request: Request, backlink_id: int) -> HttpResponseBase:
        """Stop checking a backlink."""
        link = find(self.principal, models.Backlink, pk=backlink_id)
        answer = self.answer(link)
        link.delete()
        return answer
