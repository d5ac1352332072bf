from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import admin as auth_admin  # noqa: F401 - registers Group
from django.contrib.auth.models import Group
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import filesizeformat
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html_join

import core.api  # noqa: F401 - registers the `id` converter
from accounts import activity, lifecycle
from accounts.admin.lists import ACCOUNT
from accounts.admin.operations import OPERATIONS, Suspend, operator, suspend
from accounts.free_allowance import limits, storage
from accounts.models import Account, ApiKey, Role
from accounts.people import members
from core.admin_tools import ExplainsKeeping, Kept, as_id, ask, in_credits, link_to, list_url
from core.db.text_indexes import containing
from core.errors import Refusal
from core.forms import CreditsField

admin.site.unregister(Group)  # An admin may do everything, and nobody else anything.

IDENTITY = ["name", "email", "role", "reseller", "sandbox"]
CLOSING = "To erase its data, close it on its own page."
RECORDS = {
    "Ledger": "accounts_ledgerentry",
    "Batches": "submissions_batch",
    "Submissions": "submissions_submission",
    "Activity": "accounts_activity",
}


class NewAccountForm(forms.ModelForm[Account]):
    first_password = forms.CharField(
        label="Password",
        required=False,
        strip=False,
        max_length=1000,
        validators=[validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Leave it empty to make an invitation link afterwards.",
    )
    credits = CreditsField(label="Opening credits", required=False)

    def clean_credits(self) -> int:
        if (credits := int(self.cleaned_data["credits"])) < 0:
            raise ValidationError("They cannot be negative.")
        return credits


class AccountForm(forms.ModelForm[Account]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # So that a page left open does not undo what was changed meanwhile.
        for field in self.fields.values():
            field.show_hidden_initial = True


@admin.register(Account)
class AccountAdmin(ExplainsKeeping[Account]):
    list_display = ["name", "role", "reseller", "credits", "is_active", "api_access", "sandbox"]
    list_filter = [
        "role",
        "is_active",
        "api_access",
        ("api_access_requested_at", admin.EmptyFieldListFilter),
        "sandbox",
    ]
    list_select_related = ["reseller"]
    search_fields = ["name"]  # Only makes the box appear.
    search_help_text = "A part of the name, the email address or the reseller's name; or the id."
    ordering = ["-id"]
    list_per_page = 50
    show_full_result_count = False
    actions = ["grant_access", "deny_access", "suspend", "restore"]
    status_fields = [
        "credits",
        "owes",
        "is_active",
        "api_access",
        "api_access_requested_at",
        "api_key",
    ]
    history_fields = ["records", "indexnow_key", "created_at", "closed_at", "people"]

    credits = in_credits("balance")
    owes = in_credits("debt")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        """Django's own search would join each account to its reseller, and so use no index."""
        for word in search_term.replace('"', " ").split():
            named = containing("name", word)
            resellers = Account.objects.filter(named, role=Role.RESELLER).values_list("pk")
            by_id = Q(pk=as_id(word) or 0) | Q(reseller__in=[pk for (pk,) in resellers])
            queryset = queryset.filter(named | containing("email", word) | by_id)
        return queryset, False

    @admin.display(description="API key")
    def api_key(self, account: Account) -> str:
        key = ApiKey.objects.filter(account=account).first()
        used = f"last used {key.last_used_at:%Y-%m-%d %H:%M}" if key and key.last_used_at else ""
        return f"{key}, {used or 'never used'}" if key else "None"

    @admin.display(description="Free allowance")
    def free_use(self, account: Account) -> str:
        tenant = limits.standing(account.pk)
        stored = sum(storage.by_store(tenant).values())
        return (
            f"{tenant.fetches:,} of {tenant.fetch_limit:,} fetches today;"
            f" {filesizeformat(stored)} of {filesizeformat(tenant.storage_limit)} stored"
        )

    def people(self, account: Account) -> str:
        team = account.memberships.select_related("user").order_by("pk")
        return format_html_join(", ", "{} ({})", ((link_to(one.user), one.role) for one in team))

    def records(self, account: Account) -> str:
        links = [
            (list_url(model, q=f"{ACCOUNT}{account}"), name) for name, model in RECORDS.items()
        ]
        return format_html_join(" · ", '<a href="{}">{}</a>', links)

    def why_kept(self, row: Account) -> Kept:
        if row.closed_at:
            return Kept("This account is closed. Its ledger is kept for ever, without its name.")
        reason = "An account's ledger is kept for ever, so it is suspended"
        if not row.is_active:
            return Kept(f"{reason} instead, as this one is. {CLOSING}")
        suspension = reverse("admin:accounts_account_operate", args=[row.pk, "suspend"])
        return Kept(
            f"{reason} instead. {Suspend.explanation} {CLOSING}", (suspension, "Suspend it")
        )

    def get_fieldsets(self, request: HttpRequest, obj: Account | None = None) -> Any:
        if obj is None:
            return [(None, {"fields": [*IDENTITY, "api_access", "first_password", "credits"]})]
        free = [] if obj.reseller_id else ["free_use", "free_fetches_per_day", "free_storage_mb"]
        return [
            (None, {"fields": self.status_fields}),
            ("Account", {"fields": IDENTITY}),
            ("Limits", {"fields": ["rate_limit_per_minute", "active_crawls", *free]}),
            ("More", {"fields": self.history_fields}),
        ]

    def get_readonly_fields(self, request: HttpRequest, obj: Account | None = None) -> list[str]:
        if obj is None:
            return []
        fixed = ["reseller", "sandbox"] if obj.entries.exists() else []
        own = ["role"] if obj == operator(request) else []
        return [*self.status_fields, *self.history_fields, "free_use", *fixed, *own]

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form = AccountForm if obj else NewAccountForm
        return super().get_form(request, obj, change, **kwargs | {"form": form})

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """The form checks the rules, but the account can change between that and the save."""
        try:
            return super().changeform_view(request, *args, **kwargs)
        except (Refusal, ValidationError, IntegrityError) as error:
            messages.error(request, f"Nothing was saved. {error}")
            return HttpResponseRedirect(request.get_full_path())

    def render_change_form(
        self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if account := kwargs.get("obj"):
            context["operations"] = [
                (reverse("admin:accounts_account_operate", args=[account.pk, name]), form.title)
                for name, form in OPERATIONS.items()
                if form.suits(account) and (name == "credits" or not account.closed_at)
            ]
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Account, form: Any, change: bool) -> None:
        if not change:
            given = dict(form.cleaned_data)
            password = given.pop("first_password")
            obj.pk = lifecycle.create_account(
                **given, password=password, actor=operator(request)
            ).pk
        elif form.changed_data:
            # Read again, so that the rules are checked against what will really be stored.
            account = Account.objects.get(pk=obj.pk)
            before = account.name, account.email
            for name in form.changed_data:
                setattr(account, name, getattr(obj, name))
            account.save(update_fields=form.changed_data)
            members.follow(account, *before)
            changes = ", ".join(f"{name} to {getattr(obj, name)}" for name in form.changed_data)
            activity.record(account, f"Set {changes}", operator(request))

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.operate)
        own = path("<id:account_id>/do/<slug:name>/", view, name="accounts_account_operate")
        return [own, *super().get_urls()]

    def operate(self, request: HttpRequest, account_id: int, name: str) -> HttpResponse:
        account = get_object_or_404(Account, pk=account_id)
        if name not in OPERATIONS:
            raise Http404
        form = OPERATIONS[name](request, account)
        if form.is_valid():
            try:
                secret = form.run()
            except Refusal as refusal:
                form.add_error(refusal.details.get("field"), refusal.message)
            else:
                if secret:
                    about = form.about_secret
                    return ask(
                        self, request, form.title, form, about, original=account, secret=secret
                    )
                messages.success(request, f"{account}: {account.activity.latest('pk')}")
                return redirect("admin:accounts_account_change", account.pk)
        return ask(self, request, form.title, form, *form.notes(), original=account)

    @admin.action(description="Grant API access")
    def grant_access(self, request: HttpRequest, chosen: QuerySet[Account]) -> None:
        _each(
            request,
            chosen,
            "Granted API access to",
            lambda a, by: lifecycle.set_api_access(a, True, by),
        )

    @admin.action(description="Deny API access")
    def deny_access(self, request: HttpRequest, chosen: QuerySet[Account]) -> None:
        _each(
            request,
            chosen,
            "Denied API access to",
            lambda a, by: lifecycle.set_api_access(a, False, by),
        )

    @admin.action(description="Suspend")
    def suspend(self, request: HttpRequest, chosen: QuerySet[Account]) -> None:
        _each(request, chosen, "Suspended", suspend)

    @admin.action(description="Restore")
    def restore(self, request: HttpRequest, chosen: QuerySet[Account]) -> None:
        _each(request, chosen, "Restored", lambda a, by: lifecycle.set_active(a, True, by))


def _each(
    request: HttpRequest,
    accounts: QuerySet[Account],
    outcome: str,
    change: Callable[[Account, Account], None],
) -> None:
    done = []
    for account in accounts:
        try:
            change(account, operator(request))
            done.append(account.name)
        except Refusal as refusal:
            messages.error(request, f"{account}: {refusal.message}")
    if done:
        more = f" and {len(done) - 10:,} more" if len(done) > 10 else ""
        messages.success(request, f"{outcome} {', '.join(done[:10])}{more}.")
