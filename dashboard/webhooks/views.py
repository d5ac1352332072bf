import orjson
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from accounts import resellers
from accounts.access.principals import Scope
from accounts.access.visibility import find, visible
from accounts.models import Account
from dashboard.shared.access import PageRequest, action, back, form_page, page, refusals_to
from dashboard.shared.paging import paginate
from dashboard.webhooks.forms import EndpointForm, ThresholdForm
from webhooks import endpoints
from webhooks.models import Endpoint, Message, MessageStatus
from webhooks.signing import secret_of


@form_page(Scope.MANAGE)
def webhooks(request: PageRequest) -> HttpResponse:
    account = request.account
    initial = {"threshold": account.low_balance_threshold}
    form = ThresholdForm(request.POST or None, initial=initial)
    if form.is_valid():
        with refusals_to(form):
            endpoints.set_low_balance_threshold(account, form.cleaned_data["threshold"])
            messages.success(request, "The threshold is saved.")
            return redirect("webhooks")
    context = {"endpoints": visible(request.principal, Endpoint).order_by("pk"), "form": form}
    return render(request, "dashboard/webhooks/list.html", context)


@form_page(Scope.MANAGE)
def add(request: PageRequest) -> HttpResponse:
    form = EndpointForm(request.account, request.POST or None, Endpoint())
    if form.is_valid():
        with refusals_to(form):
            endpoint = endpoints.create_endpoint(
                request.account, actor=request.actor, **form.cleaned_data
            )
            messages.success(request, "The endpoint is added. Give your receiver its secret.")
            return redirect("webhook", endpoint.pk)
    return render(request, "dashboard/webhooks/form.html", {"form": form})


@form_page(Scope.MANAGE)
def edit(request: PageRequest, endpoint_id: int) -> HttpResponse:
    endpoint = find(request.principal, Endpoint, pk=endpoint_id)
    form = EndpointForm(request.account, request.POST or None, endpoint)
    if form.is_valid():
        with refusals_to(form):
            endpoints.change_endpoint(endpoint, **form.cleaned_data)
            messages.success(request, "The endpoint is saved.")
            return redirect("webhook", endpoint.pk)
    return render(request, "dashboard/webhooks/form.html", {"form": form, "endpoint": endpoint})


@page(Scope.MANAGE)
def detail(request: PageRequest, endpoint_id: int) -> HttpResponse:
    endpoint = find(request.principal, Endpoint, pk=endpoint_id)
    log = endpoints.log_of(endpoint)
    if (status := request.GET.get("status", "").upper()) == MessageStatus.FAILED:
        log = endpoints.failures_of(endpoint)
    elif status in MessageStatus.values:
        log = log.filter(status=status)
    rows = paginate(request, log)
    context = {
        "endpoint": endpoint,
        "secret": secret_of(endpoint),
        "rows": rows,
        "lines": _with_customers(request, rows.rows),
        "status": status if status in MessageStatus.values else "",
        "statuses": MessageStatus.choices,
        "live": endpoint.enabled and any(row.due_at for row in rows),
    }
    return render(request, "dashboard/webhooks/detail.html", context)


def _with_customers(
    request: PageRequest, sent: list[Message]
) -> list[tuple[Message, Account | None]]:
    about = [one.about_account_id for one in sent]
    customers = resellers.customers_of(request.account.pk).in_bulk(about)
    return list(zip(sent, map(customers.get, about), strict=True))


@page(Scope.MANAGE)
def message(request: PageRequest, endpoint_id: int, message_id: int) -> HttpResponse:
    endpoint = find(request.principal, Endpoint, pk=endpoint_id)
    found = endpoints.find_message(endpoint, message_id)
    payload = orjson.dumps(orjson.loads(found.body), option=orjson.OPT_INDENT_2).decode()
    context = {"endpoint": endpoint, "sent": found, "payload": payload}
    return render(request, "dashboard/webhooks/message.html", context)


@action(Scope.MANAGE)
def test(request: PageRequest, endpoint_id: int) -> HttpResponse:
    endpoints.send_test(find(request.principal, Endpoint, pk=endpoint_id))
    messages.success(request, "A test event is on its way.")
    return redirect("webhook", endpoint_id)


@action(Scope.MANAGE)
def resend(request: PageRequest, endpoint_id: int, message_id: int) -> HttpResponse:
    endpoint = find(request.principal, Endpoint, pk=endpoint_id)
    endpoints.resend(endpoints.find_message(endpoint, message_id))
    messages.success(request, "It is being sent again.")
    return back(request)


@action(Scope.MANAGE)
def switch(request: PageRequest, endpoint_id: int, enabled: bool) -> HttpResponse:
    endpoint = find(request.principal, Endpoint, pk=endpoint_id)
    endpoints.change_endpoint(endpoint, enabled=enabled)
    return redirect("webhook", endpoint_id)


@action(Scope.MANAGE)
def rotate(request: PageRequest, endpoint_id: int) -> HttpResponse:
    endpoints.rotate_secret(find(request.principal, Endpoint, pk=endpoint_id))
    messages.success(request, "There is a new secret. The old one works for 24 more hours.")
    return redirect("webhook", endpoint_id)


@action(Scope.MANAGE)
def delete(request: PageRequest, endpoint_id: int) -> HttpResponse:
    endpoints.delete_endpoint(find(request.principal, Endpoint, pk=endpoint_id))
    messages.success(request, "The endpoint is deleted.")
    return redirect("webhooks")


ONE = "webhooks/<id:endpoint_id>"
urlpatterns = [
    path("webhooks", webhooks, name="webhooks"),
    path("webhooks/new", add, name="webhook-add"),
    path(ONE, detail, name="webhook"),
    path(f"{ONE}/edit", edit, name="webhook-edit"),
    path(f"{ONE}/test", test, name="webhook-test"),
    path(f"{ONE}/enable", switch, {"enabled": True}, name="webhook-enable"),
    path(f"{ONE}/disable", switch, {"enabled": False}, name="webhook-disable"),
    path(f"{ONE}/rotate-secret", rotate, name="webhook-rotate"),
    path(f"{ONE}/delete", delete, name="webhook-delete"),
    path(f"{ONE}/messages/<id:message_id>", message, name="webhook-message"),
    path(f"{ONE}/messages/<id:message_id>/resend", resend, name="webhook-resend"),
]
