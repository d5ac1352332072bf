from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from accounts import activity
from accounts.admin.lists import OwnedTableAdmin
from accounts.admin.operations import operator
from core.admin_tools import in_credits, list_url
from core.errors import Refusal
from imports import control
from imports.models import Import


@admin.register(Import)
class ImportAdmin(OwnedTableAdmin[Import]):
    list_display = ["id", "name", "owner", "source", "state", "accepted", "queued", "created_at"]
    more_fields = [
        *("origin", "error", "entries", "invalid", "repeated", "under_way", "price", "hold"),
        *("batch_list", "spread_days", "check_pages", "confirmed_at", "ended_at"),
    ]
    list_filter = ["state", "source"]
    text_field = "name"
    search_help_text = "An import's id, an account's name, or text in an import's name."
    actions = ["cancel"]

    price = in_credits("cost")

    @admin.display(description="batches")
    def batch_list(self, job: Import) -> str:
        address = list_url("submissions_batch", q=f"charge:{job.hold_id}")
        return format_html('<a href="{}">Its batches</a>', address) if job.hold_id else "–"

    @admin.action(description="Cancel, and refund what has not been sent")
    def cancel(self, request: HttpRequest, chosen: QuerySet[Import]) -> None:
        for job in chosen:
            try:
                with transaction.atomic():
                    control.cancel(job.pk, operator(request))
                    activity.record(job.account, f"Cancelled import {job.pk}", operator(request))
                messages.success(request, f"{job} is cancelled.")
            except Refusal as refusal:
                messages.error(request, f"{job}: {refusal.message}")
