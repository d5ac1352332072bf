from collections.abc import Iterable
from copy import copy
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import connection, transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path, reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.views.decorators.http import require_POST

from accounts import activity
from accounts.admin.operations import operator
from core.admin_tools import ExplainsKeeping, Kept, ReadOnly, as_id, ask, list_url
from providers import engines
from providers.adapter import CredentialCheck
from providers.admin_forms import form_for
from providers.connections import checks, setup, sites
from providers.models import Cause, Credential, Provider, Quota
from providers.monitoring import alerting
from providers.monitoring.health import health
from providers.registry import SANDBOX, adapter_class, kinds
from providers.routing import calls, cooldowns
from providers.routing.eligible_providers import counter_name
from providers.signals import announce_change
from sites.models import Site

LISTED = 10
STATE = ["state", "reaches", "last_test", "quota_use", "upstream_balance", "cooling_down"]
STATE += ["recent_deliveries"]
RETIRING = (
    "A provider that is only switched off still sets which search engines new URLs are promised,"
    " so they wait for it. Once it is retired, the next provider in the order sets that, and may"
    " reach other engines at the same price.",
    "URLs that have their promise keep it: they go to another provider that reaches the same"
    " engines, or else fail with a refund at the queue's time limit. Its history stays, and"
    " switching it on again brings it back.",
)


class KindForm(forms.Form):
    kind = forms.ChoiceField(
        choices=lambda: [(kind, adapter_class(kind).label) for kind in kinds()],
        widget=forms.RadioSelect,
    )


@admin.register(Provider)
class ProviderAdmin(ExplainsKeeping[Provider]):
    list_display = ["name", "kind", "reaches", "position", "is_active", "also_notify", "state"]
    list_display += ["quota_use", "upstream_balance"]
    ordering = ["also_notify", "position", "id"]  # As URLs are routed.
    autocomplete_fields = ["accounts"]
    actions = ["test"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Provider]:
        return super().get_queryset(request).filter(kind__in=kinds()).exclude(kind=SANDBOX)

    def get_actions(self, request: HttpRequest) -> Any:
        return {"test": super().get_actions(request)["test"]}

    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        return [
            path(
                "<id:pk>/test/",
                guarded(require_POST(self.test_view)),
                name="providers_provider_test",
            ),
            path("<id:pk>/retire/", guarded(self.retire_view), name="providers_provider_retire"),
            *super().get_urls(),
        ]

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        """Locked while its form is checked and saved, so that no other change comes between."""
        if request.method == "POST" and connection.in_atomic_block and (pk := as_id(object_id)):
            calls.lock_provider(pk)
        return super().get_object(request, object_id, from_field)

    def add_view(
        self, request: HttpRequest, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        if request.GET.get("kind") in kinds():
            return super().add_view(request, f"?kind={request.GET['kind']}", extra_context)
        form = KindForm(request.POST or None)
        if form.is_valid():
            return HttpResponseRedirect(f"{request.path}?kind={form.cleaned_data['kind']}")
        return ask(self, request, "Add a provider", form, button="Next")

    def get_form(
        self, request: HttpRequest, obj: Provider | None = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form = self._form(request, obj)
        form.only_shown = getattr(request.resolver_match, "url_name", "").endswith("_test")
        return super().get_form(request, obj, change, form=form, **kwargs)

    def get_fieldsets(self, request: HttpRequest, obj: Provider | None = None) -> Any:
        form = self._form(request, obj)
        adapter = adapter_class(form.kind)
        routing = ["position", *([] if adapter.bills else ["also_notify"]), "accounts", "hosts"]
        if adapter.marked_only and not (obj and obj.for_customers):
            routing.append("marked_pages")
        limits = ["max_in_flight", "calls_per_minute", "daily_quota", "waits_for_quota"]
        limits += ["low_balance"] if adapter.bills else []
        note = "Google allows this API for job and livestream pages only, so it gets no others."
        return [
            *([("State", {"fields": self.get_readonly_fields(request, obj)})] if obj else []),
            (adapter.label, {"fields": ["name", "is_active", *form.declared_fields]}),
            ("Routing", {"fields": routing, "description": note if adapter.marked_only else ""}),
            ("Limits", {"fields": limits}),
        ]

    def get_readonly_fields(self, request: HttpRequest, obj: Provider | None = None) -> list[str]:
        if obj is None:
            return []
        return (
            [*STATE, "sites"] if obj.adapter_class.needs_site and not obj.for_customers else STATE
        )

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name in ("hosts", "marked_pages"):
            kwargs["widget"] = forms.Textarea({"rows": 3, "cols": 60})
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def save_model(self, request: HttpRequest, obj: Provider, form: Any, change: bool) -> None:
        obj.retired = obj.retired and not obj.is_active
        super().save_model(request, obj, form, change)
        if not obj.is_active:
            alerting.clear_all(obj.pk)
        else:
            transaction.on_commit(partial(self._test, request, obj))
        announce_change()

    def delete_model(self, request: HttpRequest, obj: Provider) -> None:
        alerting.clear_all(obj.pk)
        super().delete_model(request, obj)
        announce_change()

    def why_kept(self, row: Provider) -> Kept | None:
        holders = {
            "its deliveries are the history of customers' URLs": row.deliveries.exists(),
            "customers have connected credentials to it": row.credentials.exists(),
        }
        if not (reasons := [words for words, holds in holders.items() if holds]):
            return None
        reason = f"It is kept because {' and '.join(reasons)}."
        if row.retired:
            return Kept(f"{reason} It is retired, so it gets no new URLs.")
        return Kept(f"{reason} Retire it instead.", (_page(row, "retire"), "Retire it"))

    def retire_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        provider = get_object_or_404(self.get_queryset(request), pk=pk)
        if request.method != "POST":
            title = f"Retire {provider}"
            return ask(self, request, title, forms.Form(), *RETIRING, original=provider)
        setup.retire(provider)
        self.log_change(request, provider, "Retired it.")
        messages.success(request, f"{provider} is retired.")
        return HttpResponseRedirect(_page(provider))

    def test_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        """The button sends the whole form. What is typed there is tested, and nothing is saved."""
        provider = get_object_or_404(self.get_queryset(request), pk=pk)
        form = self.get_form(request, provider, True)(
            request.POST, request.FILES, instance=copy(provider)
        )
        typed = set(form.changed_data) if "name" in request.POST else set()
        if typed.isdisjoint(form.connection_fields):
            self._test(request, provider)
        elif form.errors:
            messages.error(request, "Nothing was tested, because the form has an error.")
        else:
            result = checks.ask(form.instance)
            _tell(request, provider, "the settings that you typed", result)
        if not typed:
            return HttpResponseRedirect(_page(provider))
        again = " Give the new credential again first." * bool(typed & form.secrets)
        messages.warning(request, f"Your changes are not saved until you press Save.{again}")
        shown: dict[str, Any] | None = None if form.errors else {"errors": []}
        return self.changeform_view(request, str(pk), _page(provider), shown)

    @admin.action(description="Test the selected providers")
    def test(self, request: HttpRequest, queryset: QuerySet[Provider]) -> None:
        for provider in queryset:
            self._test(request, provider)

    @admin.display(description="Health")
    def state(self, provider: Provider) -> str:
        word, _, detail = health(provider)
        shown = format_html("<strong>{}</strong> {}", word, detail)
        if provider.is_active or provider.retired:
            return shown
        return format_html('{} <a href="{}">Retire it</a>', shown, _page(provider, "retire"))

    @admin.display(description="Reaches")
    def reaches(self, provider: Provider) -> str:
        stated = provider.adapter_class.engines
        return ", ".join(stated) or engines.in_words(provider.engines) or "Not stated"

    def last_test(self, provider: Provider) -> str:
        found = "None yet."
        if provider.checked_at:
            found = f"{_time(provider.checked_at)}: {provider.check_message}"
        url = _page(provider, "test")
        # Enter presses a form's first button, and testing would drop what was typed.
        save = '<button name="_continue" hidden>Save</button>'
        button = '<button class="button" formaction="{}" formnovalidate>Test now</button>'
        return format_html(f"{{}} {save}{button}", found, url)

    @admin.display(description="Quota used today")
    def quota_use(self, provider: Provider) -> str:
        if provider.for_customers:
            return f"Each of {provider.credentials.count():,} credentials has its own"
        if usage := checks.daily_usage(provider):
            return f"{usage.used:,} of {usage.limit:,}"
        name = counter_name(provider.kind, provider.pk, 0, provider.quota_holder)
        today = Quota.objects.filter(key__startswith=f"{name} ", resets_at__gt=timezone.now())
        if used := list(today.values_list("used", flat=True)):
            return f"{sum(used):,} on {len(used):,} of its sites"
        return "–"

    def upstream_balance(self, provider: Provider) -> str:
        return "–" if provider.balance is None else f"{provider.balance:,.0f}"

    def cooling_down(self, provider: Provider) -> str:
        now_cooling = provider.cooldowns.filter(until__gt=timezone.now()).order_by("-failed_at")
        return _table(
            ["What", "Why", "Until", "It said"],
            (
                [
                    cooldown.place
                    or (f"Credential {cooldown.credential}" if cooldown.credential else "All"),
                    cooldown.get_cause_display(),
                    _time(cooldown.until),
                    alerting.in_plain_words(cooldown.detail) or cooldown.reason,
                ]
                for cooldown in now_cooling[:LISTED]
            ),
        )

    def recent_deliveries(self, provider: Provider) -> str:
        recent = provider.deliveries.select_related("account").order_by("-provider", "-pk")
        table = _table(
            ["Started", "Account", "URLs", "Ended", "Last answer"],
            (
                [_time(d.created_at), d.account, d.size, _time(d.closed_at), d.summary]
                for d in recent[:LISTED]
            ),
        )
        every = list_url("submissions_delivery", provider__id__exact=str(provider.pk))
        return format_html('{} <a href="{}">All deliveries</a>', table, every)

    @admin.display(description="Sites that it covers")
    def sites(self, provider: Provider) -> str:
        covered = provider.coverage.all()[: 20 * LISTED]
        return (
            ", ".join(f"{c}{'' if c.can_submit else ' (may not submit)'}" for c in covered) or "–"
        )

    def _form(self, request: HttpRequest, provider: Provider | None) -> Any:
        return form_for(provider.kind if provider else request.GET["kind"], provider)

    def _test(self, request: HttpRequest, provider: Provider) -> None:
        result = checks.test(provider)
        # The admin has looked into it, so the next URLs need not wait for a probe.
        faults = cooldowns.of(cooldowns.Subject(provider.pk)).filter(cause=Cause.FAULTS)
        if result.works and not isinstance(result, checks.Untested) and cooldowns.lift(faults):
            announce_change()
        _tell(request, provider, "its saved settings", result)


@admin.register(Credential)
class CredentialAdmin(ReadOnly, admin.ModelAdmin[Credential]):
    list_display = ["name", "account", "provider", "check_message", "checked_at"]
    list_select_related = ["account", "provider"]
    search_fields = ["name", "account__name"]


@admin.register(Site)
class SiteAdmin(ExplainsKeeping[Site]):
    list_display = ["origin", "account", "key_file_state", "marked_paths", "checked_at"]
    list_select_related = ["account"]
    search_fields = ["host", "account__name"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Site | None = None) -> bool:
        return False

    def why_kept(self, row: Site) -> None:
        return None

    def delete_model(self, request: HttpRequest, obj: Site) -> None:
        sites.remove(obj)
        activity.record(obj.account, f"Removed the site {obj}", operator(request))


def _tell(request: HttpRequest, provider: Provider, tested: str, result: CredentialCheck) -> None:
    said = alerting.in_plain_words(result.message)
    if isinstance(result, checks.Untested):
        messages.warning(request, f"{provider}: {said} No call was made, so nothing was tested.")
    else:
        level = messages.SUCCESS if result.works else messages.ERROR
        messages.add_message(request, level, f"{provider}: {said} This tested {tested}.")


def _page(provider: Provider, name: str = "change") -> str:
    return reverse(f"admin:providers_provider_{name}", args=[provider.pk])


def _time(moment: Any) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else "–"


def _table(head: list[str], rows: Iterable[list[Any]]) -> str:
    cells = [format_html_join("", "<td>{}</td>", ((cell,) for cell in row)) for row in rows]
    if not cells:
        return "None."
    return format_html(
        "<table><tr>{}</tr>{}</table>",
        format_html_join("", "<th>{}</th>", ((name,) for name in head)),
        format_html_join("", "<tr>{}</tr>", ((row,) for row in cells)),
    )
