"""Standard Webhooks signatures, made by the reference library."""

import base64
import secrets
from datetime import datetime

from standardwebhooks import Webhook

from core.encryption import decrypt
from webhooks.models import Endpoint, Message


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def secret_of(endpoint: Endpoint) -> str:
    return str(decrypt(endpoint.encrypted_secret))


def signed_headers(endpoint: Endpoint, message: Message, now: datetime) -> dict[str, str]:
    keys = [secret_of(endpoint)]
    if endpoint.old_secret_expires_at and now < endpoint.old_secret_expires_at:
        keys.append(decrypt(endpoint.encrypted_old_secret))
    return {
        "Content-Type": "application/json",
        "webhook-id": message.webhook_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(
            Webhook(key).sign(message.webhook_id, now, message.body) for key in keys
        ),
    }
