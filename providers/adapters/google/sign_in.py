"""A person's permission to read Search Console, given through the operator's OAuth client."""

import base64
import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from django.conf import settings

CONSENT_URL = "https://accounts.google.com/o/oauth2/v2/auth"
SEARCH_CONSOLE = "https://www.googleapis.com/auth/webmasters.readonly"
TYPE = "signed_in_user"


@dataclass(frozen=True)
class SignedInUser:
    """Stored in place of a key file. The client is always the operator's own."""

    email: str
    refresh_token: str = field(repr=False)

    @classmethod
    def read(cls, secret: Any) -> "SignedInUser | None":
        with suppress(TypeError, ValueError, RecursionError):
            match json.loads(secret):
                case {"type": kind, "email": str(email), "refresh_token": str(token)}:
                    if kind == TYPE and (email + token).isprintable():
                        return cls(email, token)
        return None

    def as_secret(self) -> str:
        return json.dumps({"type": TYPE, "email": self.email, "refresh_token": self.refresh_token})

    def grant(self) -> dict[str, str]:
        return {"grant_type": "refresh_token", "refresh_token": self.refresh_token, **_client()}


def is_set_up() -> bool:
    return bool(settings.GOOGLE_CLIENT_ID)


def consent_query(redirect_uri: str, state: str, verifier: str) -> str:
    """Google gives a refresh token only for offline access, and only when it asks for consent."""
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
    return urlencode(
        {
            "client_id": settings.GOOGLE_CLIENT_ID,
            "redirect_uri": redirect_uri,
            "response_type": "code",
            "scope": f"openid email {SEARCH_CONSOLE}",
            "access_type": "offline",
            "prompt": "consent select_account",
            "state": state,
            "code_challenge": challenge.rstrip(b"=").decode(),
            "code_challenge_method": "S256",
        }
    )


def code_grant(code: str, redirect_uri: str, verifier: str) -> dict[str, str]:
    proof = {"code": code, "redirect_uri": redirect_uri, "code_verifier": verifier}
    return {"grant_type": "authorization_code", **proof, **_client()}


def _client() -> dict[str, str]:
    return {"client_id": settings.GOOGLE_CLIENT_ID, "client_secret": settings.GOOGLE_CLIENT_SECRET}
