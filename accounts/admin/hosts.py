from collections.abc import Callable

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from accounts.admin.operations import operator
from accounts.fronts import hosts
from accounts.models import Account, AgencyHost
from core.admin_tools import ReadOnly, link_to
from core.errors import Refusal


@admin.register(AgencyHost)
class AgencyHostAdmin(ReadOnly, admin.ModelAdmin[AgencyHost]):
    list_display = ["name", "agency", "state", "proved_at", "missing_since"]
    fields = ["name", "agency", "state", "proved_at", "missing_since", "approved_at", "declined_at"]
    list_select_related = ["reseller"]
    search_fields = ["name", "reseller__name"]
    search_help_text = (
        "Add a name's certificate before you approve it: from then on, the links in its"
        " agency's mail lead there."
    )
    actions = ["approve", "decline"]

    def agency(self, host: AgencyHost) -> str:
        return link_to(host.reseller)

    @admin.action(description="Approve")
    def approve(self, request: HttpRequest, chosen: QuerySet[AgencyHost]) -> None:
        _each(request, chosen, hosts.approve, "is served now")

    @admin.action(description="Decline, or withdraw the approval")
    def decline(self, request: HttpRequest, chosen: QuerySet[AgencyHost]) -> None:
        _each(request, chosen, hosts.decline, "is not served")


def _each(
    request: HttpRequest,
    chosen: QuerySet[AgencyHost],
    decide: Callable[[AgencyHost, Account], None],
    outcome: str,
) -> None:
    for host in chosen:
        try:
            decide(host, operator(request))
            messages.success(request, f"{host} {outcome}.")
        except Refusal as refusal:
            messages.error(request, refusal.message)
