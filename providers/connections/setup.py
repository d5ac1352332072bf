"""Adding and changing the operator's providers."""

from typing import Any

from django.db import IntegrityError, transaction

from core import urls
from core.errors import Refusal
from providers.connections import checks
from providers.models import Provider
from providers.monitoring import alerting
from providers.registry import INDEXNOW, SANDBOX, adapter_class
from providers.signals import announce_change

# A customer's own credential costs the operator nothing, so it goes first until told otherwise.
CUSTOMERS_POSITION = -10


def is_for_customers(kind: str, config: dict[str, Any]) -> bool:
    """Without a credential, a kind that customers can connect serves with theirs."""
    adapter = adapter_class(kind)
    secrets = [config.get(setting.name) for setting in adapter.settings if setting.secret]
    return adapter.customers_connect and not any(secrets)


def check_config(kind: str, config: dict[str, Any]) -> None:
    if kind == SANDBOX:
        raise Refusal("The sandbox is built in, and serves only sandbox accounts.")
    adapter = adapter_class(kind)
    known = ["endpoint", *(setting.name for setting in adapter.settings)]
    if unknown := sorted(config.keys() - known):
        raise Refusal(f"{kind} has no setting {unknown[0]!r}. It takes: {', '.join(known)}.")
    for setting in adapter.settings:
        if setting.required and not (config.get(setting.name) or is_for_customers(kind, config)):
            raise Refusal(f"{kind} needs the setting {setting.name!r}.")
        value = config.get(setting.name)
        key = urls.trim(str(value)) if setting.secret and not setting.is_file else ""
        if not (key.isascii() and key.isprintable()):
            raise Refusal(f"{setting.name!r} holds a character that no key has.")
    try:
        urls.normalize(str(config.get("endpoint") or adapter.default_endpoint))
    except urls.InvalidUrl as error:
        raise Refusal(f"{kind} needs an 'endpoint' that is a URL. {error}") from None


def defaults(kind: str, for_customers: bool) -> dict[str, Any]:
    adapter = adapter_class(kind)
    if not for_customers:
        return {"name": adapter.label, "also_notify": kind == INDEXNOW}
    # Whoever connects several engines means to reach them all.
    return {
        "name": f"{adapter.label} (customers' own)",
        "also_notify": not adapter.marked_only,
        "position": CUSTOMERS_POSITION,
        "for_customers": True,
    }


def add_provider(kind: str, config: dict[str, Any] | None = None, **fields: Any) -> Provider:
    config = config or {}
    check_config(kind, config)
    if fields.get("engines") and (stated := adapter_class(kind).engines):
        raise Refusal(f"{kind} states its engines itself: {', '.join(stated)}.", field="engines")
    provider = Provider(kind=kind, **defaults(kind, is_for_customers(kind, config)) | fields)
    provider.config = config
    try:
        with transaction.atomic():
            provider.save()
    except IntegrityError:
        raise Refusal(
            f"Customers' own {kind} credentials have their provider already. Change it in the"
            " admin, or give a credential to add one of your own."
        ) from None
    if provider.adapter_class.needs_site and not provider.for_customers:
        checks.test(provider)  # It serves nothing until we know its sites.
    announce_change()
    return provider


def retire(provider: Provider) -> None:
    """Switch it off for good: it no longer sets what URLs are promised."""
    Provider.objects.filter(pk=provider.pk).update(is_active=False, retired=True)
    alerting.clear_all(provider.pk)
    announce_change()


def provider_for_customers(kind: str) -> Provider:
    """It comes into being with the first credential, at the endpoint that the operator uses."""
    existing = Provider.objects.filter(kind=kind).order_by("-for_customers", "position").first()
    if existing and existing.for_customers:
        return existing
    fresh = Provider(kind=kind, **defaults(kind, for_customers=True))
    fresh.config = {"endpoint": existing.config.get("endpoint", "") if existing else ""}
    return fresh
