from datetime import UTC, datetime, time
from typing import Any

from django import forms

from accounts.access import named_keys
from accounts.access.principals import Scope
from accounts.api.keys import Key
from accounts.models import KeyPeriod, NamedKey, Role
from core.forms import CreditsField, RefusesStale, asked


class CapField(CreditsField):
    def clean(self, value: Any) -> Any:
        """Empty means no cap, and 0 that nothing can be spent."""
        return self.to_python(value)


class KeyForm(RefusesStale):
    name = asked(Key.name, widget=forms.TextInput({"placeholder": "WordPress at example.com"}))
    scopes = forms.MultipleChoiceField(
        label="It may",
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one."},
    )
    hosts = forms.CharField(
        required=False,
        max_length=300 * named_keys.MAX_HOSTS,
        widget=forms.Textarea({"rows": 3, "placeholder": "example.com", "spellcheck": "false"}),
        help_text="One a line, each with its subdomains. The key then sees, submits and crawls"
        " only those. Leave it empty for every host.",
    )
    spending_cap = CapField(required=False, help_text="In credits. Leave it empty for no cap.")
    cap_period = forms.ChoiceField(
        label="The cap renews",
        choices=[(p, "Never" if p == KeyPeriod.TOTAL else f"Every {p}") for p in KeyPeriod.values],
    )
    expires_at = asked(
        Key.expires_at,
        label="Expires on",
        help_text="It stops working as that day begins, in UTC. Leave it empty to keep it working.",
    )

    def __init__(self, data: Any, key: NamedKey) -> None:
        initial = {
            "name": key.name,
            "scopes": key.scopes.split() or [scope.value for scope in named_keys.USUAL_SCOPES],
            "hosts": "\r\n".join(key.hosts.split()),
            "spending_cap": key.spending_cap,
            "cap_period": key.cap_period,
            "expires_at": key.expires_at and key.expires_at.date(),
        }
        super().__init__(data, initial=initial)
        self.key = key
        scopes: Any = self.fields["scopes"]
        scopes.choices = [
            (scope.value, meaning)
            for scope, meaning in named_keys.SCOPES.items()
            if scope != Scope.CUSTOMERS or key.account.role == Role.RESELLER
        ]

    def clean_hosts(self) -> list[str]:
        hosts: list[str] = self.cleaned_data["hosts"].replace(",", " ").split()
        if len(hosts) > named_keys.MAX_HOSTS:
            raise forms.ValidationError(f"A key can have at most {named_keys.MAX_HOSTS} hosts.")
        return hosts

    def clean_expires_at(self) -> datetime | None:
        """A time of day that was set by API stays."""
        day, stored = self.cleaned_data["expires_at"], self.key.expires_at
        if day is None:
            return None
        return stored if stored and stored.date() == day else datetime.combine(day, time.min, UTC)
