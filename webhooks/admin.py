import re

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from core.admin_tools import Found, LargeTableAdmin, Query, ReadOnly, list_url
from core.errors import Refusal
from webhooks import endpoints
from webhooks.models import Attempt, Endpoint, Message


@admin.register(Endpoint)
class EndpointAdmin(ReadOnly, admin.ModelAdmin[Endpoint]):
    list_display = ["id", "account", "url", "state", "last_attempt_at", "failing_since", "log"]
    readonly_fields = ["last_attempt_at", "failing_since", "created_at", "log"]
    list_filter = ["state", ("failing_since", admin.EmptyFieldListFilter)]
    list_select_related = ["account"]
    search_fields = ["account__name", "url"]
    actions = ["disable", "enable", "send_test"]

    def log(self, endpoint: Endpoint) -> str:
        address = list_url("webhooks_message", endpoint=str(endpoint.pk))
        return format_html('<a href="{}">Messages</a>', address)

    @admin.action(description="Disable")
    def disable(self, request: HttpRequest, chosen: QuerySet[Endpoint]) -> None:
        for endpoint in chosen:
            endpoints.change_endpoint(endpoint, enabled=False)
        messages.success(request, "Disabled.")

    @admin.action(description="Enable")
    def enable(self, request: HttpRequest, chosen: QuerySet[Endpoint]) -> None:
        for endpoint in chosen:
            endpoints.change_endpoint(endpoint, enabled=True)
        messages.success(request, "Enabled.")

    @admin.action(description="Send a test event")
    def send_test(self, request: HttpRequest, chosen: QuerySet[Endpoint]) -> None:
        for endpoint in chosen:
            try:
                endpoints.send_test(endpoint)
                messages.success(request, f"{endpoint}: a test is on its way.")
            except Refusal as refusal:
                messages.error(request, f"{endpoint}: {refusal.message}")


class AttemptInline(ReadOnly, admin.TabularInline[Attempt, Message]):
    model = Attempt


@admin.register(Message)
class MessageAdmin(LargeTableAdmin[Message]):
    list_display = ["webhook_id", "event", "endpoint", "status", "tries", "due_at", "created_at"]
    list_filter = ["status", "event"]
    list_select_related = ["endpoint"]
    search_help_text = "A whole webhook-id."
    more_fields = ["body"]
    inlines = [AttemptInline]
    actions = ["resend"]

    def find(self, query: Query) -> Found:
        if re.fullmatch("msg_[0-9a-f]+", query.term):
            return self.scan(query.rows.filter(webhook_id=query.term), query.before)
        if "endpoint" in query.filters:
            return self.page(query.rows, query.before, "endpoint")
        return super().find(query)

    @admin.action(description="Send again")
    def resend(self, request: HttpRequest, chosen: QuerySet[Message]) -> None:
        for message in chosen:
            try:
                endpoints.resend(message)
            except Refusal as refusal:
                messages.error(request, f"{message}: {refusal.message}")
                return
        messages.success(request, "They will be sent again now.")
