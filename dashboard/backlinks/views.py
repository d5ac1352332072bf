"""Links on other people's pages, and checks of the index that are bought for such pages."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path

from accounts.access.principals import Scope
from accounts.access.visibility import find, find_own, visible
from core import exports
from core.errors import Refusal
from core.forms import asked
from core.money import MAX_AMOUNT
from core.urls import MAX_LENGTH
from dashboard.shared import paging
from dashboard.shared.access import PageRequest, action, back, form_page, refusals_to
from providers.api.backlinks import BACKLINKS, NewBacklinks
from providers.backlinks import tracking
from providers.index_checks import buying
from providers.models import Backlink, LinkState
from sites import index_status
from sites.entries import read_address
from submissions.models import Batch
from submissions.reports import index_share


class LinksForm(forms.Form):
    urls = forms.CharField(
        label="Pages that link",
        max_length=tracking.MAX_AT_ONCE * MAX_LENGTH,
        widget=forms.Textarea({"rows": 4, "spellcheck": "false"}),
        help_text=f"One a line, up to {tracking.MAX_AT_ONCE:,}.",
    )
    target = asked(NewBacklinks.target, label="Target", help_text="What they should link to.")

    def pairs(self) -> list[tuple[str, str]]:
        if len(entries := self.cleaned_data["urls"].split()) > tracking.MAX_AT_ONCE:
            raise Refusal(f"Give at most {tracking.MAX_AT_ONCE:,} pages at once.", field="urls")
        target = read_address(self.cleaned_data["target"], "target")
        return [(read_address(entry, "urls"), target) for entry in entries]


class PriceForm(forms.Form):
    cost = forms.IntegerField(min_value=0, max_value=MAX_AMOUNT)


@form_page(Scope.SITES, to_read=Scope.READ)
def listing(request: PageRequest) -> HttpResponseBase:
    links, state = visible(request.principal, Backlink), request.GET.get("state")
    links = links.filter(state=state) if state in LinkState.values else links
    if kind := exports.kind_in(request.GET):
        return BACKLINKS.export(kind, links)
    form = LinksForm(request.POST or None)
    if form.is_valid():
        with refusals_to(form):
            tracking.track(request.account.pk, form.pairs())
            messages.success(request, "The pages will be checked shortly, and then each week.")
            return redirect("backlinks")
    shown = paging.paginate(request, links)
    known = index_status.in_order([(link.account_id, link.url) for link in shown.rows])
    context = {"form": form, "page": shown, "rows": list(zip(shown.rows, known, strict=True))}
    context |= {"state": state, "states": LinkState.choices}
    return render(request, "dashboard/backlinks/list.html", context)


@action(Scope.SITES)
def remove(request: PageRequest, backlink_id: int) -> HttpResponse:
    find(request.principal, Backlink, pk=backlink_id).delete()
    messages.success(request, "The link is no longer checked.")
    return back(request)


@form_page(Scope.SUBMIT)
def buy_checks(request: PageRequest, batch_id: int) -> HttpResponse:
    batch = find_own(request.principal, Batch, pk=batch_id)
    pages = list(index_share.sent_rows(batch).values_list("url", flat=True))
    form = PriceForm(request.POST or None)
    if form.is_valid():
        with refusals_to(form):
            bought = buying.buy(batch.account_id, pages, form.cleaned_data["cost"])
            messages.success(request, f"Checks bought: {len(bought.urls):,}.")
            return redirect("batch", batch.pk)
    context = {"batch": batch, "form": form, "offer": buying.offer(batch.account_id, pages)}
    return render(request, "dashboard/backlinks/buy.html", context)


urlpatterns = [
    path("backlinks", listing, name="backlinks"),
    path("backlinks/<id:backlink_id>/remove", remove, name="backlink-remove"),
    path("batches/<id:batch_id>/buy-checks", buy_checks, name="batch-buy-checks"),
]
