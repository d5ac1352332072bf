"""The buttons on an account's page. Each asks first, and is done once however often it is sent."""

from typing import ClassVar

from django import forms
from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.db import transaction
from django.http import HttpRequest
from django.urls import reverse

from accounts import activity, ledger, lifecycle
from accounts.access import invitations, keys
from accounts.models import Account, ApiKey, User
from accounts.people import members, users
from core.errors import Refusal
from core.forms import CreditsField
from core.money import format_credits


def operator(request: HttpRequest) -> Account:
    assert isinstance(request.user, User)
    assert request.user.admin_account
    return request.user.admin_account


def suspend(account: Account, actor: Account) -> None:
    if account == actor:
        raise Refusal("You cannot suspend your own account.")
    lifecycle.set_active(account, False, actor)


class Operation(forms.Form):
    """`apply` returns a secret to show once, if it makes one."""

    title: ClassVar[str]
    explanation: ClassVar[str]
    about_secret: ClassVar[str] = ""

    seen = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, request: HttpRequest, account: Account) -> None:
        self.request, self.account, self.actor = request, account, operator(request)
        data = request.POST if request.method == "POST" else None
        super().__init__(data, initial={"seen": self._last_change()})

    @classmethod
    def suits(cls, account: Account) -> bool:
        return True

    def notes(self) -> list[str]:
        return [self.explanation]

    @transaction.atomic
    def run(self) -> str | None:
        ledger.lock_payer(self.account.pk)
        if self.cleaned_data["seen"] != (latest := self._last_change()):
            self.data = {**self.request.POST.dict(), "seen": latest}
            last = self.account.activity.filter(pk=latest).first()
            raise Refusal(
                f"The account has changed since this form was opened: “{last}”."
                " Send the form again if you still want this."
            )
        return self.apply()

    def apply(self) -> str | None:
        raise NotImplementedError

    def _last_change(self) -> int:
        return self.account.activity.order_by("-pk").values_list("pk", flat=True).first() or 0


class AdjustCredits(Operation):
    title = "Adjust credits"
    explanation = "This writes one ledger entry, which the account sees with your note."

    amount = CreditsField(
        signed=True, help_text="Like 1250 or 12.50. A negative amount removes credits."
    )
    note = forms.CharField(
        max_length=ledger.MAX_NOTE_LENGTH, widget=forms.TextInput({"class": "vLargeTextField"})
    )

    def notes(self) -> list[str]:
        balance = f"{self.account} has {format_credits(self.account.balance)} credits."
        if reseller := self.account.reseller:
            balance += f" They are an allowance: what it spends also comes from {reseller}'s pool."
        return [balance, self.explanation]

    def apply(self) -> None:
        amount, note = self.cleaned_data["amount"], self.cleaned_data["note"]
        ledger.adjust(self.account, amount, note, self.actor)


class GrantAccess(Operation):
    title = "Grant API access"
    explanation = "Its key works from the next request on."

    @classmethod
    def suits(cls, account: Account) -> bool:
        return not account.api_access

    def apply(self) -> None:
        lifecycle.set_api_access(self.account, True, self.actor)


class DenyAccess(Operation):
    title = "Deny API access"
    explanation = "Its key gets 403 from the next request on. It can still use the dashboard."

    @classmethod
    def suits(cls, account: Account) -> bool:
        return account.api_access or bool(account.api_access_requested_at)

    def apply(self) -> None:
        lifecycle.set_api_access(self.account, False, self.actor)


class IssueKey(Operation):
    title = "Issue a key"
    explanation = "Any key that it has now stops working at once."
    about_secret = "Copy the key now: it is never shown again."

    def apply(self) -> str:
        return keys.issue_key(self.account, self.actor)


class RevokeKey(Operation):
    title = "Revoke the key"
    explanation = "It fails from the next request on."

    @classmethod
    def suits(cls, account: Account) -> bool:
        return ApiKey.objects.filter(account=account).exists()

    def apply(self) -> None:
        keys.revoke_key(self.account, self.actor)


class Invite(Operation):
    title = "Make an invitation link"
    explanation = (
        "Whoever opens the link chooses the first owner's password. Earlier links stop working."
    )
    about_secret = "Send this link to the account's owner. It works once, and is never shown again."

    def apply(self) -> str:
        path = reverse("invitation", args=[invitations.invite(self.account, self.actor)])
        return (
            f"{settings.PUBLIC_URL}{path}"
            if settings.PUBLIC_URL
            else self.request.build_absolute_uri(path)
        )


class SetPassword(Operation):
    title = "Set the password"
    explanation = "This is for the account's first owner, who is signed out everywhere."

    password = forms.CharField(
        strip=False,
        max_length=1000,
        validators=[validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )

    def clean_password(self) -> str:
        return make_password(self.cleaned_data["password"])  # Slow, so before the lock.

    def apply(self) -> None:
        owner = members.first_owner(self.account)
        users.set_password(owner, self.cleaned_data["password"])
        activity.record(self.account, f"Set the password of {owner}", self.actor)


class Suspend(Operation):
    title = "Suspend"
    explanation = "Its people and its keys are shut out. Its imports, drips and watches pause."

    @classmethod
    def suits(cls, account: Account) -> bool:
        return account.is_active

    def apply(self) -> None:
        suspend(self.account, self.actor)


class Restore(Operation):
    title = "Restore"
    explanation = "Its people and its keys are let in again, and its paused work goes on."

    @classmethod
    def suits(cls, account: Account) -> bool:
        return not account.is_active

    def apply(self) -> None:
        lifecycle.set_active(self.account, True, self.actor)


OPERATIONS: dict[str, type[Operation]] = {
    "credits": AdjustCredits,
    "grant": GrantAccess,
    "deny": DenyAccess,
    "key": IssueKey,
    "revoke": RevokeKey,
    "invite": Invite,
    "password": SetPassword,
    "suspend": Suspend,
    "restore": Restore,
}
