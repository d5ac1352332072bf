"""Adding a provider."""

from typing import Any

from core import urls
from core.errors import Refusal
from providers.models import Provider
from providers.registry import SANDBOX, adapter_class


def check_config(kind: str, config: dict[str, Any]) -> None:
    if kind == SANDBOX:
        raise Refusal("The sandbox is built in, and serves only sandbox accounts.")
    adapter = adapter_class(kind)
    known = ["endpoint", *(setting.name for setting in adapter.settings)]
    if unknown := sorted(config.keys() - known):
        raise Refusal(f"{kind} has no setting {unknown[0]!r}. It takes: {', '.join(known)}.")
    for setting in adapter.settings:
        if setting.required and not config.get(setting.name):
            raise Refusal(f"{kind} needs the setting {setting.name!r}.")
    try:
        urls.normalize(str(config.get("endpoint") or adapter.default_endpoint))
    except urls.InvalidUrl as error:
        raise Refusal(f"{kind} needs an 'endpoint' that is a URL. {error}") from None


def add_provider(kind: str, config: dict[str, Any] | None = None, **fields: Any) -> Provider:
    check_config(kind, config or {})
    provider = Provider(kind=kind, **{"name": adapter_class(kind).label, **fields})
    provider.config = config or {}
    provider.save()
    return provider
