from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from accounts import alerts
from accounts.models import Alert


@admin.register(Alert)
class AlertAdmin(admin.ModelAdmin[Alert]):
    list_display = ["subject", "message", "page", "raised_at", "seen_at", "cleared_at"]
    fields = ["subject", "message", "page", "raised_at", "seen_at", "cleared_at", "mailed_at"]
    list_filter = [("cleared_at", admin.EmptyFieldListFilter)]
    actions = ["dismiss"]

    @admin.display(description="Where to act")
    def page(self, alert: Alert) -> str:
        return format_html('<a href="{}">Open</a>', alert.path) if alert.path else "–"

    @admin.action(description="Dismiss the selected alerts")
    def dismiss(self, request: HttpRequest, queryset: QuerySet[Alert]) -> None:
        alerts.clear(*queryset.filter(cleared_at=None).values_list("key", flat=True))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Alert | None = None) -> bool:
        return False
