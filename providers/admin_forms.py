"""The admin's form for a provider, with a field for each of its kind's settings."""

import json
from typing import Any

from django import forms

from core.errors import Refusal
from core.forms import RefusesStale
from core.urls import host_of
from providers import engines
from providers.adapter import Setting
from providers.connections import key_changes, setup
from providers.connections.credentials import MAX_SECRET_LENGTH
from providers.models import Provider
from providers.registry import adapter_class
from sites.entries import check_eligible_path, entries_in, read_address


class SecretField(forms.CharField):
    widget = forms.PasswordInput({"autocomplete": "new-password"})


class SecretFileField(forms.FileField):
    """Its value is the file's text."""

    def clean(self, data: Any, initial: Any = None) -> str:
        if not (file := super().clean(data, initial)):
            return ""
        if file.size > MAX_SECRET_LENGTH:
            raise forms.ValidationError(f"A key file is under {MAX_SECRET_LENGTH:,} bytes.")
        content: bytes = file.read()
        return content.decode(json.detect_encoding(content), "replace")


def field_for(setting: Setting, **options: Any) -> forms.Field:
    if setting.is_file:
        return SecretFileField(label=setting.label, **options)
    shape = SecretField if setting.secret else forms.CharField
    return shape(label=setting.label, max_length=MAX_SECRET_LENGTH, **options)


class ProviderForm(RefusesStale, forms.ModelForm[Provider]):
    kind = ""
    only_shown = False  # What was typed is shown again, and not saved.
    instance: Provider

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.stored = self.instance.config
        self.secrets = {s.name for s in adapter_class(self.kind).settings if s.secret}
        self.initial = {
            **self.initial,
            **{name: value for name, value in self.stored.items() if name not in self.secrets},
            **({} if self.instance.pk else setup.defaults(self.kind, for_customers=False)),
            "engines": engines.names(self.instance.engines),
        }
        for name in self.fields.keys() & {"max_in_flight", "calls_per_minute", "daily_quota"}:
            usual = getattr(adapter_class(self.kind), name)
            self.fields[name].help_text = f"Empty: {usual or 'no limit of ours'}."

    @property
    def connection_fields(self) -> list[str]:
        return ["endpoint", *(setting.name for setting in adapter_class(self.kind).settings)]

    def is_valid(self) -> bool:
        return super().is_valid() and not self.only_shown

    def clean_engines(self) -> int:
        return engines.parse(self.cleaned_data["engines"])

    def clean_hosts(self) -> str:
        entries = (
            entry.removeprefix("*.")
            for entry in self.cleaned_data["hosts"].replace(",", " ").split()
        )
        return "\n".join(sorted({host_of(_address(entry)) for entry in entries}))

    def clean_marked_pages(self) -> str:
        entries = entries_in(self.cleaned_data["marked_pages"])
        return "\n".join(sorted({_address(entry, is_eligible_path=True) for entry in entries}))

    def clean(self) -> None:
        super().clean()
        if self.errors:
            return
        provider, adapter, given = self.instance, adapter_class(self.kind), self.cleaned_data
        config = {name: given[name] for name in self.connection_fields if given.get(name)}
        kept = {n: v for n, v in self.stored.items() if n in self.secrets and n not in config}
        if config.get("endpoint", "") != (self.stored.get("endpoint") or ""):
            if kept:  # Or the stored secret could be read at an address of the admin's choice.
                raise forms.ValidationError("To change the endpoint, give the credential again.")
            if provider.pk and adapter.bills and provider.deliveries.exclude(due_at=None).exists():
                raise forms.ValidationError(
                    "It has URLs that only this endpoint can answer for. Switch it off, and add"
                    " another provider."
                )
        config |= kept
        try:
            setup.check_config(self.kind, config)
            if provider.pk:
                key_changes.check_takeover(provider, config)
        except Refusal as refusal:
            raise forms.ValidationError(refusal.message) from None
        if not provider.pk:
            provider.kind = self.kind
            provider.for_customers = setup.is_for_customers(self.kind, config)
            twins = Provider.objects.filter(kind=self.kind, for_customers=True)
            if provider.for_customers and twins.exists():
                raise forms.ValidationError("Give a credential: customers' own have a provider.")
            usual = setup.defaults(self.kind, provider.for_customers)
            given |= {n: usual[n] for n in usual.keys() & given.keys() - set(self.changed_data)}
        provider.config = config


def form_for(kind: str, provider: Provider | None) -> type[ProviderForm]:
    adapter = adapter_class(kind)
    usual = f"Empty: {adapter.default_endpoint}" if adapter.default_endpoint else "Its base URL."
    endpoint = forms.CharField(
        required=not adapter.default_endpoint, max_length=2048, help_text=usual
    )
    fields: dict[str, Any] = {"kind": kind, "endpoint": endpoint}
    for setting in adapter.settings:
        if not setting.secret:
            fields[setting.name] = field_for(setting, required=setting.required)
        elif provider is None:
            optional = (
                "Empty: it serves with customers' own credentials. The name and routing that you"
                " leave unchanged then become the usual ones for that."
            )
            fields[setting.name] = field_for(
                setting,
                required=setting.required and not adapter.customers_connect,
                help_text=optional if adapter.customers_connect else "It is never shown again.",
            )
        elif not provider.for_customers:
            kept = "It is stored encrypted. Leave this empty to keep it."
            fields[setting.name] = field_for(setting, required=False, help_text=kept)
    if not adapter.engines:
        fields["engines"] = forms.MultipleChoiceField(
            label="Search engines",
            choices=engines.CHOICES,
            required=False,
            widget=forms.CheckboxSelectMultiple,
            help_text="Those that it tells. With none, it serves no order that names engines, and"
            " it neither stands in for another provider nor has one stand in for it.",
        )
    return type("ProviderForm", (ProviderForm,), fields)


def _address(entry: str, *, is_eligible_path: bool = False) -> str:
    try:
        return read_address(check_eligible_path(entry) if is_eligible_path else entry, "")
    except Refusal as refusal:
        raise forms.ValidationError(f"{entry[:100]}: {refusal.message}") from None
