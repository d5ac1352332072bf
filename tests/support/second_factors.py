"""What a person's phone and security key would do."""

import base64
import time

from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
from allauth.mfa.webauthn.internal.auth import WebAuthn
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor import totp
from fido2 import webauthn
from fido2.cose import ES256


def code_of(secret, seconds_on=0):
    """By another implementation than the one that checks it."""
    app = totp.TOTP(base64.b32decode(secret), 6, SHA1(), 30, enforce_key_length=False)
    return app.generate(time.time() + seconds_on).decode()


def with_app(user):
    """Return the app's secret, and the recovery codes."""
    TOTP.activate(user, secret := generate_totp_secret())
    return secret, RecoveryCodes.activate(user).get_unused_codes()


def with_passkey(user, name):
    key = ES256.from_cryptography_key(ec.generate_private_key(ec.SECP256R1()).public_key())
    credential = webauthn.AttestedCredentialData.create(bytes(16), b"passkey", key)
    data = webauthn.AuthenticatorData.create(bytes(32), 0x41, 0, credential)
    answer = webauthn.AuthenticatorAttestationResponse(
        client_data=webauthn.CollectedClientData.create("webauthn.create", b"1", "https://a.test"),
        attestation_object=webauthn.AttestationObject.create("none", data, {}),
    )
    registration = webauthn.RegistrationResponse(raw_id=b"passkey", response=answer)
    return WebAuthn.add(user, name, dict(registration)).instance
