"""Secrets at rest, under a key derived from the installation's secret."""

import base64
import hmac
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import orjson
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings

from core.errors import Refusal
from core.models import SecretCheck


@cache
def cipher(*secrets: str) -> MultiFernet:
    keys = (hmac.digest(secret.encode(), b"crawlme.encryption", "sha256") for secret in secrets)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])


def encrypt(value: Any) -> str:
    """Takes anything that JSON can hold. Name a column that stores the result `encrypted_…`."""
    return cipher(settings.SECRET_KEY).encrypt(orjson.dumps(value)).decode()


def decrypt(token: str) -> Any:
    known = cipher(settings.SECRET_KEY, *map(str, settings.SECRET_KEY_FALLBACKS))
    return orjson.loads(known.decrypt(token))


@contextmanager
def also_reading(secrets: Sequence[str]) -> Iterator[None]:
    """For a command that meets values which another installation encrypted."""
    own = settings.SECRET_KEY_FALLBACKS
    settings.SECRET_KEY_FALLBACKS = [*own, *secrets]
    try:
        yield
    finally:
        settings.SECRET_KEY_FALLBACKS = own


def check_secret() -> None:
    """With the wrong secret, no stored credential could be read, nor a new one by anybody else."""
    check, _ = SecretCheck.objects.get_or_create(pk=1, defaults={"encrypted_marker": encrypt(0)})
    check_marker(check.encrypted_marker)


def check_marker(encrypted_marker: str) -> None:
    try:
        decrypt(encrypted_marker)
    except InvalidToken:
        raise Refusal(
            "This database was written with another secret. Set CRAWLME_SECRET_KEY to it: every"
            " machine that shares a database needs the same. An installation that was given none"
            " keeps its secret in the file `secret` of its data folder."
        ) from None
