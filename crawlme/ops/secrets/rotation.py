"""Changing the secret without losing what it encrypts."""

from collections.abc import Sequence

from allauth.mfa.models import Authenticator
from cryptography.fernet import InvalidToken
from django.apps import apps
from django.conf import settings
from django.db import transaction
from django.db.models import Model

from core.encryption import cipher
from core.errors import Refusal
from crawlme.ops.secrets import secret

ROWS_AT_ONCE = 500


def rotate() -> int:
    """Return how many values were encrypted again. Safe to repeat after an interruption."""
    file = settings.SECRET_FILE
    if file is None:
        if not settings.SECRET_KEY_FALLBACKS:
            raise Refusal(
                "Set CRAWLME_OLD_SECRET_KEY to the present secret and CRAWLME_SECRET_KEY to a new"
                " one, restart every process with both, then run this again."
            )
        return encrypt_again()
    new, old = secret.generate(), [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    secret.store(file, new, *old)
    count = encrypt_again(new_secret=new, old_secrets=old)
    secret.store(file, new)
    return count


def encrypt_again(*, new_secret: str = "", old_secrets: Sequence[str] = ()) -> int:
    """Every column named `encrypted_…`, beside a running service if need be."""
    secrets = [new_secret or settings.SECRET_KEY, *old_secrets, *settings.SECRET_KEY_FALLBACKS]
    # The secret check comes last: until it changes, no process starts without the old secret.
    models = sorted(apps.get_models(), key=lambda model: model._meta.label == "core.SecretCheck")
    return _encrypt_second_factors(list(map(str, secrets))) + sum(
        _encrypt_column(model, field.name, list(map(str, secrets)))
        for model in models
        for field in model._meta.concrete_fields
        if field.name.startswith("encrypted_")
    )


def _encrypt_second_factors(secrets: list[str]) -> int:
    """allauth keeps an app's secret, and the seed of the recovery codes, inside a JSON column."""
    with_secrets = Authenticator.objects.exclude(type=Authenticator.Type.WEBAUTHN)
    ids = list(with_secrets.values_list("pk", flat=True))
    for pk in ids:
        with transaction.atomic():
            for factor in with_secrets.select_for_update().filter(pk=pk):
                for name in factor.data.keys() & {"secret", "seed"}:
                    factor.data[name] = _rotated(factor.data[name], secrets, Authenticator, pk)
                factor.save(update_fields=["data"])
    return len(ids)


def _rotated(token: str, secrets: list[str], model: type[Model], pk: object) -> str:
    try:
        return cipher(*secrets).rotate(token).decode()
    except InvalidToken:
        raise Refusal(
            f"{model._meta.label} {pk} was encrypted with a secret that is not known"
            " here. Enter its value again, or delete it, then repeat this."
        ) from None


def _encrypt_column(model: type[Model], column: str, secrets: list[str]) -> int:
    filled = model._base_manager.filter(**{f"{column}__gt": ""}).order_by("pk")
    remaining, count = filled, 0
    while rows := list(remaining.values_list("pk", column)[:ROWS_AT_ONCE]):
        with transaction.atomic():
            for pk, token in rows:
                fresh = _rotated(token, secrets, model, pk)
                # A value that has changed meanwhile was written with the new secret.
                count += filled.filter(pk=pk, **{column: token}).update(**{column: fresh})
        remaining = filled.filter(pk__gt=rows[-1][0])
    return count
