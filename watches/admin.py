from collections.abc import Callable
from functools import partial

from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html_join

from accounts import activity
from accounts.admin.lists import OwnedTableAdmin
from accounts.admin.operations import operator
from core.admin_tools import in_credits
from core.errors import Refusal
from providers.connections import sites
from watches import control
from watches.models import Watch

ROUNDS_SHOWN = 20


@admin.register(Watch)
class WatchAdmin(OwnedTableAdmin[Watch]):
    list_display = ["id", "name", "owner", "status", "known", "held", "checked_at"]
    more_fields = [
        *("url", "interval_minutes", "cap", "cap_period", "submit_existing", "submit_changed"),
        *("check_pages", "held_reason", "error", "failing_since", "due_at", "latest_rounds"),
    ]
    list_filter = [
        "paused",
        ("site", admin.EmptyFieldListFilter),
        ("failing_since", admin.EmptyFieldListFilter),
    ]
    text_field = "url"
    search_help_text = "A watch's id, an account's name, or text in a watch's address."
    actions = ["check_now", "pause", "resume"]

    cap = in_credits("spending_cap")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Watch]:
        return super().get_queryset(request).filter(deleted_at=None)

    def latest_rounds(self, watch: Watch) -> str:
        return format_html_join(
            "",
            "<div>{} {}: {} new, {} changed, {} submitted. {}</div>",
            (
                (f"{r.started_at:%Y-%m-%d %H:%M}", r.status, r.new, r.changed, r.submitted, r.error)
                for r in watch.rounds.order_by("-pk")[:ROUNDS_SHOWN]
            ),
        )

    @admin.action(description="Check now")
    def check_now(self, request: HttpRequest, chosen: QuerySet[Watch]) -> None:
        _apply(request, chosen, control.check_now, "Started a round of")

    @admin.action(description="Pause")
    def pause(self, request: HttpRequest, chosen: QuerySet[Watch]) -> None:
        _apply(request, chosen, partial(_set_paused, paused=True), "Paused")

    @admin.action(description="Resume")
    def resume(self, request: HttpRequest, chosen: QuerySet[Watch]) -> None:
        _apply(request, chosen, partial(_set_paused, paused=False), "Resumed")


def _set_paused(watch: Watch, paused: bool) -> None:
    if watch.site:
        sites.change(watch.site, monitor=not paused)
    else:
        control.change(watch, paused=paused)


def _apply(
    request: HttpRequest, chosen: QuerySet[Watch], step: Callable[[Watch], None], done: str
) -> None:
    for watch in chosen:
        try:
            with transaction.atomic():
                step(watch)
                activity.record(watch.account, f"{done} watch {watch.pk}", operator(request))
            messages.success(request, f"{done} {watch}.")
        except Refusal as refusal:
            messages.error(request, f"{watch}: {refusal.message}")
