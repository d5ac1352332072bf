from typing import Any

from django.http import HttpResponseBase
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from accounts.api.authentication import KeyedView
from core.api.body import json_object
from core.api.fields import CreditsField, WordField
from core.api.lists import LIST_PARAMETERS, Listing
from core.api.responses import success
from core.api.schema import Shape, answers
from core.api.views import validated_changes
from core.money import as_number
from imports.lifecycle import MAX_NAME_LENGTH
from providers import engines
from providers.api.fields import EnginesField
from watches import control, sending
from watches.models import CapPeriod, Outcome, Round, Waiting, Watch, WatchedUrl

TAGS = ["Watches"]


class WatchChangeSerializer(Shape):
    name = serializers.CharField(required=False, allow_blank=True, max_length=MAX_NAME_LENGTH)
    interval_minutes = serializers.IntegerField(
        required=False,
        min_value=control.MIN_INTERVAL_MINUTES,
        max_value=control.MAX_INTERVAL_MINUTES,
        help_text="A day if left out.",
    )
    spending_cap = CreditsField(required=False, help_text="Credits a period; 500 if left out.")
    cap_period = WordField(CapPeriod.values, required=False, help_text="`month` if left out.")
    submit_changed = serializers.BooleanField(
        required=False, help_text="False submits new URLs only."
    )
    check_pages = serializers.BooleanField(
        required=False, help_text="Fetch each page first, and refund those not worth sending."
    )
    engines = EnginesField()
    paused = serializers.BooleanField(required=False)


class NewWatchSerializer(WatchChangeSerializer):
    url = serializers.CharField(max_length=2048, help_text="A sitemap, a feed, or a bare site.")
    submit_existing = serializers.BooleanField(
        required=False, help_text="Submit what the first round finds, within the cap."
    )


class WatchSerializer(Shape):
    id = serializers.IntegerField()
    name = serializers.CharField()
    url = serializers.CharField()
    status = serializers.CharField(help_text="ACTIVE, FAILING or PAUSED.")
    interval_minutes = serializers.IntegerField()
    spending_cap = serializers.FloatField()
    cap_period = serializers.CharField()
    spent = serializers.FloatField(help_text="In this period, less refunds.")
    cap_renews_at = serializers.DateTimeField()
    submit_existing = serializers.BooleanField()
    submit_changed = serializers.BooleanField()
    check_pages = serializers.BooleanField()
    paused = serializers.BooleanField()
    known = serializers.IntegerField(help_text="Every URL that it has ever listed.")
    held = serializers.IntegerField(help_text="URLs that wait to be submitted.")
    held_reason = serializers.CharField(allow_null=True)
    error = serializers.CharField(allow_null=True, help_text="What the last round could not read.")
    failing_since = serializers.DateTimeField(allow_null=True)
    checking = serializers.BooleanField(help_text="A round is due or running.")
    checked_at = serializers.DateTimeField(allow_null=True)
    next_check_at = serializers.DateTimeField(allow_null=True)
    created_at = serializers.DateTimeField()
    engines = serializers.ListField(child=serializers.CharField(), help_text="Those ordered.")


class WatchRoundSerializer(Shape):
    id = serializers.IntegerField()
    status = serializers.CharField(help_text=", ".join(Outcome.values))
    listed = serializers.IntegerField(help_text="Entries in the sitemaps that could be read.")
    baseline = serializers.IntegerField(help_text="URLs that were only noted.")
    new = serializers.IntegerField()
    changed = serializers.IntegerField()
    submitted = serializers.IntegerField()
    skipped = serializers.IntegerField(help_text="Under way already, so free.")
    held = serializers.IntegerField(help_text="Still waiting when the round ended.")
    batch_ids = serializers.ListField(child=serializers.IntegerField())
    error = serializers.CharField(allow_null=True)
    warnings = serializers.ListField(child=serializers.CharField())
    started_at = serializers.DateTimeField()
    ended_at = serializers.DateTimeField(allow_null=True)


class HeldUrlSerializer(Shape):
    url = serializers.CharField()
    change = serializers.CharField(help_text="`new` or `changed`.")
    held_since = serializers.DateTimeField()


class DismissedSerializer(Shape):
    dismissed = serializers.IntegerField()


class DeletedWatchSerializer(Shape):
    id = serializers.IntegerField()


def _fields(shape: type[Shape], row: object, **derived: Any) -> dict[str, Any]:
    return {n: derived[n] if n in derived else getattr(row, n) for n in shape._declared_fields}


def present_watch(watch: Watch) -> dict[str, Any]:
    return _fields(
        WatchSerializer,
        watch,
        spending_cap=as_number(watch.spending_cap),
        engines=engines.names(watch.engines),
        spent=as_number(sending.spent(watch)),
        cap_renews_at=sending.period_end(watch.cap_period),
        held_reason=(watch.held and watch.held_reason) or None,
        error=watch.error or None,
        next_check_at=None if watch.running else watch.due_at,
    )


def present_round(round: Round) -> dict[str, Any]:
    batch_ids = sorted(link.pk for link in round.batches.all())
    return _fields(WatchRoundSerializer, round, batch_ids=batch_ids, error=round.error or None)


def present_held(row: WatchedUrl) -> dict[str, Any]:
    change = "new" if row.waiting == Waiting.NEW else "changed"
    return {"url": row.url, "change": change, "held_since": row.waiting_since}


WATCHES = Listing("watches", WatchSerializer, present_watch)
ROUNDS = Listing("rounds", WatchRoundSerializer, present_round)
HELD = Listing("held", HeldUrlSerializer, present_held)


class WatchesView(KeyedView):
    @extend_schema(
        operation_id="list_watches",
        summary="List watches",
        tags=TAGS,
        parameters=LIST_PARAMETERS,
        responses=WATCHES.answers(),
    )
    def get(self, request: Request) -> HttpResponseBase:
        return WATCHES.respond(request, control.watches_of(self.caller.id))

    @extend_schema(
        operation_id="create_watch",
        summary="Watch a sitemap or feed",
        tags=TAGS,
        request=NewWatchSerializer,
        responses=answers({201: WatchSerializer}, 400, 409, 413, 422),
    )
    def post(self, request: Request) -> HttpResponseBase:
        # A misspelt `spending_cap` must not leave the default in force.
        settings = validated_changes(NewWatchSerializer, json_object(request))
        watch = control.create(self.caller.id, **settings)
        return success(present_watch(watch), 201)


class WatchView(KeyedView):
    @extend_schema(
        operation_id="get_watch",
        summary="Read a watch",
        tags=TAGS,
        responses=answers({200: WatchSerializer}, 404),
    )
    def get(self, request: Request, watch_id: int) -> HttpResponseBase:
        return success(present_watch(control.find(self.caller.id, watch_id)))

    @extend_schema(
        operation_id="change_watch",
        summary="Change, pause or resume a watch",
        tags=TAGS,
        request=WatchChangeSerializer,
        responses=answers({200: WatchSerializer}, 400, 404, 413, 422),
    )
    def patch(self, request: Request, watch_id: int) -> HttpResponseBase:
        watch = control.find(self.caller.id, watch_id)
        control.change(watch, **validated_changes(WatchChangeSerializer, json_object(request)))
        return success(present_watch(watch))

    @extend_schema(
        operation_id="delete_watch",
        summary="Delete a watch, and what it holds back",
        tags=TAGS,
        responses=answers({200: DeletedWatchSerializer}, 404),
    )
    def delete(self, request: Request, watch_id: int) -> HttpResponseBase:
        control.delete(control.find(self.caller.id, watch_id))
        return success({"id": watch_id})


class CheckView(KeyedView):
    @extend_schema(
        operation_id="check_watch",
        summary="Start a round now",
        tags=TAGS,
        request=None,
        responses=answers({202: WatchSerializer}, 404, 422),
    )
    def post(self, request: Request, watch_id: int) -> HttpResponseBase:
        watch = control.find(self.caller.id, watch_id)
        control.check_now(watch)
        return success(present_watch(watch), 202)


class RoundsView(KeyedView):
    @extend_schema(
        operation_id="list_watch_rounds",
        summary="List a watch's rounds",
        tags=TAGS,
        parameters=LIST_PARAMETERS,
        responses=ROUNDS.answers(404),
    )
    def get(self, request: Request, watch_id: int) -> HttpResponseBase:
        watch = control.find(self.caller.id, watch_id)
        return ROUNDS.respond(request, watch.rounds.prefetch_related("batches"))


class HeldView(KeyedView):
    @extend_schema(
        operation_id="list_held_urls",
        summary="List the URLs that a watch holds back",
        tags=TAGS,
        parameters=LIST_PARAMETERS,
        responses=HELD.answers(404),
    )
    def get(self, request: Request, watch_id: int) -> HttpResponseBase:
        return HELD.respond(request, sending.held_urls(control.find(self.caller.id, watch_id)))

    @extend_schema(
        operation_id="dismiss_held_urls",
        summary="Drop the URLs that a watch holds back, unsent",
        tags=TAGS,
        responses=answers({200: DismissedSerializer}, 404),
    )
    def delete(self, request: Request, watch_id: int) -> HttpResponseBase:
        return success({"dismissed": control.dismiss_held(control.find(self.caller.id, watch_id))})


urlpatterns = [
    path("watches", WatchesView.as_view()),
    path("watches/<id:watch_id>", WatchView.as_view()),
    path("watches/<id:watch_id>/check", CheckView.as_view()),
    path("watches/<id:watch_id>/rounds", RoundsView.as_view()),
    path("watches/<id:watch_id>/held", HeldView.as_view()),
]
