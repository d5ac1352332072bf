from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from accounts.admin.operations import operator
from accounts.models import Account
from core.admin_tools import Found, LargeTableAdmin, Query, link_to
from core.money import format_credits
from crawls import ending
from crawls.models import Crawl


@admin.register(Crawl)
class CrawlAdmin(LargeTableAdmin[Crawl]):
    list_display = [
        "public_id",
        "owner",
        "url",
        "status",
        "items_found",
        "pages_fetched",
        "cost",
        "created_at",
    ]
    more_fields = [
        *("stop_reason", "error_code", "error_detail", "finished_at", "due_at", "false_starts"),
        *("depth", "max_items", "max_pages", "output_format", "discovery", "render"),
        *("include_patterns", "exclude_patterns", "follow_patterns"),
        *(
            "pages_waiting",
            "pages_failed",
            "pages_billed",
            "pages_rendered",
            "pages_held",
            "charge",
        ),
    ]
    list_filter = ["status", "error_code"]
    list_select_related = ["account", "charge"]
    search_help_text = "A crawl's ID, or an account's name."
    actions = ["stop"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Crawl]:
        return super().get_queryset(request).defer("notes")

    def find(self, query: Query) -> Found:
        rows, _, term, before = query
        if not term:
            return super().find(query)
        if rows.filter(public_id=term).exists():
            return self.page(rows.filter(public_id=term), before)
        account = Account.objects.filter(name__iexact=term).first()
        return (
            self.page(rows.filter(account=account), before, "account_id") if account else Found([])
        )

    @admin.display(description="account")
    def owner(self, crawl: Crawl) -> str:
        return link_to(crawl.account)

    def cost(self, crawl: Crawl) -> str:
        return format_credits(crawl.cost)

    @admin.action(description="Stop, and give unused credits back")
    def stop(self, request: HttpRequest, chosen: QuerySet[Crawl]) -> None:
        for crawl in chosen:
            ending.stop(crawl.pk, operator(request))
        messages.success(request, "Those that were running are stopped.")
