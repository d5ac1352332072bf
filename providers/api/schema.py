"""The shapes of the site, credential and index status endpoints."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as fields

from core.api.fields import WordField
from core.api.schema import Shape
from core.urls import MAX_ENTRY_LENGTH, MAX_LENGTH
from providers.connections.credentials import MAX_DAILY_QUOTA, MAX_SECRET_LENGTH
from providers.monitoring.overview import State
from sites.entries import MAX_ELIGIBLE_PATHS
from sites.key_file import KeyFileState
from sites.models import IndexState

MAX_PAGES = 1000


class IndexStatusSerializer(Shape):
    status = fields.ChoiceField(IndexState.values)
    reason = fields.CharField(allow_null=True, help_text="In the engine's words.")
    checked_at = fields.DateTimeField(allow_null=True)


class PageStatusSerializer(IndexStatusSerializer):
    url = fields.CharField()


class IndexedPageSerializer(PageStatusSerializer):
    id = fields.IntegerField()
    check_pending = fields.BooleanField(help_text="It was asked for, and not inspected yet.")


class PagesSerializer(Shape):
    urls = fields.ListField(
        child=fields.CharField(max_length=MAX_ENTRY_LENGTH), min_length=1, max_length=MAX_PAGES
    )


class PageStatusesSerializer(Shape):
    pages = PageStatusSerializer(many=True, help_text="In the order given, in normal form.")


class IndexChecksSerializer(Shape):
    queued = fields.ListField(child=fields.CharField())
    not_connected = fields.ListField(
        child=fields.CharField(), help_text="No Search Console credential of yours covers these."
    )


class PageFilterSerializer(Shape):
    status = WordField(IndexState.values, required=False)


class IndexCountsSerializer(Shape):
    indexed = fields.IntegerField()
    not_indexed = fields.IntegerField()
    unknown = fields.IntegerField()


class IndexDaySerializer(IndexCountsSerializer):
    day = fields.DateField()


class IndexHistorySerializer(Shape):
    days = IndexDaySerializer(many=True, help_text="Oldest first, as each UTC day ended.")


class SiteChangeSerializer(Shape):
    marked_paths = fields.ListField(
        child=fields.CharField(max_length=MAX_LENGTH, allow_blank=True),
        max_length=MAX_ELIGIBLE_PATHS,
        required=False,
        help_text="Paths under which every page is a job posting or a livestream; `/` is the whole"
        " site. Google's Indexing API may be used for no other page.",
    )
    indexnow_key = fields.CharField(
        required=False, allow_blank=True, max_length=128, help_text="Empty: the account's key."
    )
    key_location = fields.CharField(
        required=False,
        allow_blank=True,
        max_length=MAX_LENGTH,
        help_text="Where that key's file is, if not at `/{key}.txt`.",
    )


class NewSiteSerializer(SiteChangeSerializer):
    url = fields.CharField(max_length=MAX_LENGTH, help_text="Such as `https://shop.example.com`.")


class EngineSerializer(Shape):
    name = fields.CharField()
    state = fields.ChoiceField([state.value for state in State])
    reached = fields.BooleanField(help_text="Whether URLs go to it now.")
    paths = fields.ListField(child=fields.CharField(), help_text="Empty for the whole site.")
    promised = fields.BooleanField(help_text="Whether a URL succeeds only once it is told.")
    promised_paths = fields.ListField(
        child=fields.CharField(), help_text="Empty for the whole site."
    )
    reason = fields.CharField(allow_blank=True, help_text="Why URLs for it wait, if any do.")


class InspectionDelaySerializer(Shape):
    reason = fields.CharField()
    until = fields.DateTimeField(help_text="When they are next tried.")


class AllowanceSerializer(Shape):
    engine = fields.CharField()
    purpose = fields.ChoiceField(["submissions", "inspections"])
    used = fields.IntegerField()
    limit = fields.IntegerField(allow_null=True, help_text="Null until the engine says.")
    resets_at = fields.DateTimeField()


class SiteSerializer(Shape):
    id = fields.IntegerField()
    url = fields.CharField()
    marked_paths = fields.ListField(child=fields.CharField())
    indexnow_key = fields.CharField(allow_blank=True)
    key_location = fields.CharField(allow_blank=True)
    key_file_url = fields.CharField()
    key_file_state = fields.ChoiceField([s.name.lower() for s in KeyFileState], allow_null=True)
    engines = EngineSerializer(many=True)
    quotas = AllowanceSerializer(many=True, help_text="Today's, for your own credentials.")
    fixes = fields.ListField(child=fields.CharField(), help_text="What to do; empty if nothing.")
    index = IndexCountsSerializer()
    checked_at = fields.DateTimeField(allow_null=True)
    created_at = fields.DateTimeField()
    inspection_delay = InspectionDelaySerializer(allow_null=True)


_SECRET = "The API key or OAuth token; for Google, the service account's key file, as text or JSON."


@extend_schema_field({"type": ["string", "object"], "maxLength": MAX_SECRET_LENGTH})
class SecretField(fields.JSONField):
    max_length = MAX_SECRET_LENGTH

    def to_internal_value(self, data: Any) -> Any:
        """An object is measured as the text that it is stored as."""
        return data


class CredentialChangeSerializer(Shape):
    secret = SecretField(required=False, help_text=_SECRET)
    name = fields.CharField(required=False, max_length=100)
    daily_quota = fields.IntegerField(
        required=False,
        allow_null=True,
        min_value=1,
        max_value=MAX_DAILY_QUOTA,
        help_text="URLs a day, if the engine has granted you another figure than its default.",
    )


class NewCredentialSerializer(CredentialChangeSerializer):
    kind = fields.CharField(max_length=50, help_text="`google`, `bing` or `yandex`.")
    secret = SecretField(help_text=_SECRET)


class CoveredSiteSerializer(Shape):
    site = fields.CharField(help_text="An address, or a domain with its subdomains.")
    can_submit = fields.BooleanField(help_text="If false, it can only be inspected.")


class CredentialSerializer(Shape):
    id = fields.IntegerField()
    kind = fields.CharField()
    name = fields.CharField()
    works = fields.BooleanField()
    message = fields.CharField(help_text="What the last test found.")
    sites = CoveredSiteSerializer(many=True)
    daily_quota = fields.IntegerField(allow_null=True)
    checked_at = fields.DateTimeField(allow_null=True)
    created_at = fields.DateTimeField()
