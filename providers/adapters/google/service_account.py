"""A service account's key file, and the signed claim that buys an access token."""

import json
import time
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from google.auth import crypt, jwt

from core.urls import trim
from providers.adapter import Outcome, Scope, Verdict
from providers.adapters.http import BAD_CREDENTIAL, Stop

TOKEN_URL = "https://oauth2.googleapis.com/token"
MAX_LENGTH = 2**15  # A real key file has about 2,400 characters.


@dataclass(frozen=True)
class ServiceAccount:
    """Nothing else is read from the file: its `token_uri` could send us anywhere."""

    email: str
    project: str
    private_key: str = field(repr=False)

    @classmethod
    def read(cls, file: Any) -> "ServiceAccount":
        if isinstance(file, str):
            if len(file) > MAX_LENGTH:
                raise _unusable(f"is over {MAX_LENGTH:,} characters long")
            try:
                file = json.loads(trim(file))
            except (ValueError, RecursionError):
                raise _unusable("is not JSON") from None
        if not isinstance(file, dict) or file.get("type", "service_account") != "service_account":
            raise _unusable("is not a service account's")
        email, key = file.get("client_email"), file.get("private_key")
        if not (isinstance(email, str) and "@" in email and email.isprintable()):
            raise _unusable("has no client_email")
        if not (isinstance(key, str) and key.isascii()):
            raise _unusable("has no private_key")
        # Google vouches for the address, which names the project; `project_id` can be edited.
        project = email.lower().removesuffix(".iam.gserviceaccount.com").rpartition("@")[2]
        return cls(email, email.lower() if "gserviceaccount" in project else project, key)

    def assertion(self, scope: str) -> str:
        now = int(time.time())
        claims = {
            "iss": self.email,
            "scope": scope,
            "aud": TOKEN_URL,
            "iat": now,
            "exp": now + 3600,
        }
        try:
            signer = _signer(self.private_key)
            return str(jwt.encode(signer, claims).decode())  # type: ignore[no-untyped-call]
        except (ValueError, TypeError, AttributeError, UnsupportedAlgorithm):
            raise _unusable("has a damaged private_key") from None


@lru_cache(256)
def _signer(private_key: str) -> Any:
    """Loading a key tests its primes, which takes many times as long as signing."""
    return crypt.RSASigner.from_string(private_key)  # type: ignore[no-untyped-call]


def _unusable(fault: str) -> Stop:
    advice = f"The key file {fault}. Download a new JSON key for the service account."
    return Stop(
        Outcome(Verdict.CREDENTIAL_BROKEN, BAD_CREDENTIAL, scope=Scope.CREDENTIAL, advice=advice)
    )
