from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from core.admin_tools import ReadOnly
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
        address = reverse("admin:webhooks_message_changelist")
        return format_html('<a href="{}?endpoint={}">Messages</a>', address, endpoint.pk)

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
class MessageAdmin(ReadOnly, admin.ModelAdmin[Message]):
    list_display = ["webhook_id", "event", "endpoint", "status", "tries", "due_at", "created_at"]
    list_filter = ["status", "event"]
    list_select_related = ["endpoint"]
    search_fields = ["webhook_id__exact", "endpoint__account__name__iexact"]
    show_full_result_count = False
    inlines = [AttemptInline]
    actions = ["resend"]

    @admin.action(description="Send again")
    def resend(self, request: HttpRequest, chosen: QuerySet[Message]) -> None:
        for message in chosen:
            try:
                endpoints.resend(message)
            except Refusal as refusal:
                messages.error(request, f"{message}: {refusal.message}")
                return
        messages.success(request, "They will be sent again now.")
