from datetime import datetime

from django.http import HttpResponseBase
from django.urls import path
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import find, on_hosts, visible
from accounts.api.authentication import KeyedView
from core import periods
from core.api.listings import Listing
from core.api.operations import IDEMPOTENT, Section
from core.api.params import idempotency_key
from core.api.shapes import Credits, Shape, given, shown
from imports.lifecycle import MAX_NAME_LENGTH
from providers.engines import ORDERED, Engines
from watches import control, models, sending
from watches.models import QUESTIONS, CapPeriod, Outcome, Stage, Waiting
from watches.queue import entries, jumps

operation = Section("Watches")


class Jump(Shape):
    kind: str = shown(
        "`jump`: far more pages than usual. `dates`: nearly all dates moved together.",
        choices=[kind.value for kind in QUESTIONS],
    )
    urls: int = shown(source="pages")
    message: str
    since: datetime = shown(source="started_at")


class Watch(Shape):
    id: int
    name: str = given(max=MAX_NAME_LENGTH, blank=True)
    url: str = given("A sitemap, a feed, or a bare site.", max=2048, required=True, fixed=True)
    status: str = shown("ACTIVE, FAILING or PAUSED.")
    interval_minutes: int = given(
        "A day by default.", min=control.MIN_INTERVAL_MINUTES, max=control.MAX_INTERVAL_MINUTES
    )
    spending_cap: Credits = given("Credits a period; 500 by default.")
    cap_period: CapPeriod = given("`month` by default.")
    spent: Credits = shown("In this period, less refunds.", source=sending.spent)
    cap_renews_at: datetime = shown(source="cap_period", spell=periods.end)
    submit_existing: bool = given("Submit what the first round finds, within the cap.", fixed=True)
    submit_changed: bool = given("False submits new URLs only.")
    check_pages: bool = given("Fetch each page first, and refund those not worth sending.")
    paused: bool = given()
    known: int = shown("Every URL that it has ever listed.")
    held: int = shown("URLs that wait to be submitted.")
    held_reason: str | None = shown(source=lambda watch: watch.held and watch.held_reason)
    error: str | None = shown("What the last round could not read.")
    failing_since: datetime | None
    checking: bool = shown("A round is due or running.")
    checked_at: datetime | None
    next_check_at: datetime | None = shown(source=lambda it: None if it.running else it.due_at)
    created_at: datetime
    engines: Engines = given(ORDERED)
    fetch_budget: int = given(
        "Pages a day that it fetches for changes; 2,000 by default. With 0, dates are believed.",
        min=0,
        max=control.MAX_FETCH_BUDGET,
    )
    jump: Jump | None = shown("What waits to be released or dropped.", source=jumps.asked)
    send_error: str | None = shown("Why a URL failed. It is sent again.")


class WatchRound(Shape):
    id: int
    status: str = shown(", ".join(Outcome.values))
    listed: int = shown("Entries in the sitemaps that could be read.")
    baseline: int = shown("URLs that were only noted.")
    new: int
    changed: int
    submitted: int
    skipped: int = shown("Under way already, so free.")
    held: int = shown("Still waiting when the round ended.")
    batch_ids: list[int] = shown(source=lambda it: sorted(link.pk for link in it.batches.all()))
    error: str | None
    warnings: list[str]
    started_at: datetime
    ended_at: datetime | None
    looked: int = shown("Pages that were fetched.")
    left_out: int = shown("New or changed pages that no engine could index.")
    withdrawn: int = shown("Waiting URLs that left the sitemaps.")
    credit_cost: Credits = shown("What it charged, before refunds.", source=sending.charged)
    ready: int = shown("In a round that was ordered: the URLs that it had to send.")
    ready_cost: Credits = shown("The most that those cost.")


class NewRound(Shape):
    max_cost: Credits = given(
        "In place of the cap. If what is ready costs more, none of it is sent.", required=True
    )
    dry_run: bool = given("Find and price the changes, and keep them for a later round.")


class HeldUrl(Shape):
    url: str
    change: str = shown(
        "`new` or `changed`. An autopilot's can also be `dropped_out`, `not_indexed` or `gone`.",
        source=lambda row: Waiting(row.waiting).code,
    )
    held_since: datetime = shown(source="waiting_since")
    in_jump: bool = shown(source=lambda row: row.stage == Stage.ASKING)
    problem: str | None = shown("What kept this very URL from going.", source="note")
    next_try_at: datetime | None = shown(source=lambda row: row.not_before if row.note else None)


class LeftOutUrl(Shape):
    url: str
    reason: str = shown(source="note")
    found_at: datetime = shown(source="waiting_since")


class Release(Shape):
    at_most: int = given("Refuse if the jump has grown beyond so many URLs.", min=1, max=2**31)


class Released(Shape):
    released: int


class Dismissed(Shape):
    dismissed: int


class DeletedWatch(Shape):
    id: int


HELD = Listing("held", HeldUrl)
LEFT_OUT = Listing("left_out", LeftOutUrl)
ROUNDS = Listing("rounds", WatchRound)


class WatchesView(KeyedView):
    @needs(Scope.READ)
    @operation("list_watches", Listing("watches", Watch))
    def get(self, request: Request) -> HttpResponseBase:
        """List watches."""
        return self.listed(visible(self.principal, models.Watch).select_related("account"))

    @needs(Scope.SUBMIT)
    @operation("create_watch", Watch, 201, 409, body=Watch, strict=True)
    def post(self, request: Request) -> HttpResponseBase:
        """Watch a sitemap or feed."""
        # Strict, or a misspelt `spending_cap` would leave the default in force.
        return self.answer(
            control.create(self.principal.account_id, key_id=self.principal.key_id, **self.given())
        )


class WatchView(KeyedView):
    @needs(Scope.READ)
    @operation("get_watch", Watch)
    def get(self, request: Request, watch_id: int) -> HttpResponseBase:
        """Read a watch."""
        return self.answer(find(self.principal, models.Watch, pk=watch_id))

    @needs(Scope.SUBMIT)
    @operation("change_watch", Watch, body=Watch)
    def patch(self, request: Request, watch_id: int) -> HttpResponseBase:
        """Change, pause or resume a watch."""
        watch = find(self.principal, models.Watch, pk=watch_id)
        control.change(watch, self.principal.key_id, **self.given())
        return self.answer(watch)

    @needs(Scope.SUBMIT)
    @operation("delete_watch", DeletedWatch)
    def delete(self, request: Request, watch_id: int) -> HttpResponseBase:
        """Delete a watch, and what it holds back."""
        control.delete(find(self.principal, models.Watch, pk=watch_id))
        return self.answer(id=watch_id)


class CheckView(KeyedView):
    @needs(Scope.SUBMIT)
    @operation("check_watch", Watch, 202, 422)
    def post(self, request: Request, watch_id: int) -> HttpResponseBase:
        """Start a round now."""
        watch = find(self.principal, models.Watch, pk=watch_id)
        control.check_now(watch)
        return self.answer(watch)


class RoundsView(KeyedView):
    @needs(Scope.READ)
    @operation("list_watch_rounds", ROUNDS)
    def get(self, request: Request, watch_id: int) -> HttpResponseBase:
        """List a watch's rounds."""
        watch = find(self.principal, models.Watch, pk=watch_id)
        return self.listed(watch.rounds.prefetch_related("batches__batch"))

    @needs(Scope.SUBMIT)
    @operation(
        "order_watch_round",
        WatchRound,
        202,
        409,
        body=NewRound,
        strict=True,
        parameters=[IDEMPOTENT],
    )
    def post(self, request: Request, watch_id: int) -> HttpResponseBase:
        """Start a round with a maximum cost of its own, as after a deploy."""
        key = idempotency_key(request)
        watch = find(self.principal, models.Watch, pk=watch_id)
        return self.answer(control.order_round(watch, self.principal.key_id, key, **self.given()))


class HeldView(KeyedView):
    @needs(Scope.READ)
    @operation("list_held_urls", HELD)
    def get(self, request: Request, watch_id: int) -> HttpResponseBase:
        """List the URLs that a watch holds back."""
        held = entries.held(find(self.principal, models.Watch, pk=watch_id))
        return self.listed(on_hosts(self.principal, held, url="url"))

    @needs(Scope.SUBMIT)
    @operation("dismiss_held_urls", Dismissed)
    def delete(self, request: Request, watch_id: int) -> HttpResponseBase:
        """Drop the URLs that a watch holds back, unsent."""
        return self.answer(
            dismissed=control.dismiss_held(find(self.principal, models.Watch, pk=watch_id))
        )


class LeftOutView(KeyedView):
    @needs(Scope.READ)
    @operation("list_left_out_urls", LEFT_OUT)
    def get(self, request: Request, watch_id: int) -> HttpResponseBase:
        """List a watch's new and changed URLs that no engine could index.

        Each is looked at again, and sent once it can be indexed.
        """
        rows = entries.at(find(self.principal, models.Watch, pk=watch_id), Stage.LEFT_OUT)
        return self.listed(on_hosts(self.principal, rows, url="url"))


class JumpView(KeyedView):
    @needs(Scope.SUBMIT)
    @operation("release_watch_jump", Released, 409, body=Release, strict=True)
    def post(self, request: Request, watch_id: int) -> HttpResponseBase:
        """Release a jump, so that its URLs are sent within the cap."""
        watch = find(self.principal, models.Watch, pk=watch_id)
        return self.answer(
            released=control.release_jump(watch, self.principal.key_id, **self.given())
        )

    @needs(Scope.SUBMIT)
    @operation("drop_watch_jump", Dismissed, 409)
    def delete(self, request: Request, watch_id: int) -> HttpResponseBase:
        """Drop a jump's URLs, unsent."""
        watch = find(self.principal, models.Watch, pk=watch_id)
        return self.answer(dismissed=control.drop_jump(watch))


urlpatterns = [
    path("watches", WatchesView.as_view()),
    path("watches/<id:watch_id>", WatchView.as_view()),
    path("watches/<id:watch_id>/check", CheckView.as_view()),
    path("watches/<id:watch_id>/rounds", RoundsView.as_view()),
    path("watches/<id:watch_id>/held", HeldView.as_view()),
    path("watches/<id:watch_id>/left-out", LeftOutView.as_view()),
    path("watches/<id:watch_id>/jump", JumpView.as_view()),
]
