"""Secrets at rest, under a key derived from the installation's secret."""

import base64
import hmac
from functools import cache
from typing import Any

import orjson
from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings


@cache
def _cipher(*secrets: str) -> MultiFernet:
    keys = (hmac.digest(secret.encode(), b"crawlme.encryption", "sha256") for secret in secrets)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])


def encrypt(value: Any) -> str:
    """Takes anything that JSON can hold. Name a column that stores the result `encrypted_…`."""
    return _cipher(settings.SECRET_KEY).encrypt(orjson.dumps(value)).decode()


def decrypt(token: str) -> Any:
    cipher = _cipher(settings.SECRET_KEY, *map(str, settings.SECRET_KEY_FALLBACKS))
    return orjson.loads(cipher.decrypt(token))
