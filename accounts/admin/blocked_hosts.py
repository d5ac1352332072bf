from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from accounts.access import blocked_hosts
from accounts.models import BlockedHost
from core.admin_tools import ask
from core.errors import Refusal

EFFECT = (
    "No account can submit, crawl, scrape, watch or add these hosts or their subdomains, and their"
    " URLs that still wait are refunded. A name that starts with www. stands for the name without."
)


class BlockForm(forms.Form):
    hosts = forms.CharField(widget=forms.Textarea, help_text="One on each line.")
    note = forms.CharField(
        required=False, max_length=BlockedHost.MAX_NOTE_LENGTH, help_text="Only admins see it."
    )


@admin.register(BlockedHost)
class BlockedHostAdmin(admin.ModelAdmin[BlockedHost]):
    list_display = ["host", "note", "created_at"]
    readonly_fields = ["host", "created_at"]
    search_fields = ["host", "note"]
    ordering = ["-id"]

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form = BlockForm(request.POST or None)
        if form.is_valid():
            given = form.cleaned_data
            try:
                hosts = blocked_hosts.block(given["hosts"].split(), given["note"])
            except Refusal as refusal:
                form.add_error("hosts", refusal.message)
            else:
                messages.success(request, f"Hosts blocked: {len(hosts):,}.")
                return redirect("admin:accounts_blockedhost_changelist")
        return ask(self, request, "Block hosts", form, EFFECT, button="Block")

    def delete_model(self, request: HttpRequest, obj: BlockedHost) -> None:
        blocked_hosts.unblock([obj.host])

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[BlockedHost]) -> None:
        blocked_hosts.unblock([row.host for row in queryset])
