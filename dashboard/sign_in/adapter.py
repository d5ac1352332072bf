"""Where allauth asks this service how things are done."""

import secrets
import time
from functools import partial
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core import context
from allauth.mfa.adapter import DefaultMFAAdapter
from django.conf import settings
from django.contrib import auth, messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from accounts import lifecycle
from accounts.models import User
from accounts.people import members, users, ways_in
from core import options
from core.encryption import decrypt, encrypt
from core.http.addresses import visitor
from dashboard.shared import agency_hosts
from dashboard.shared.errors import elsewhere
from dashboard.sign_in import mails

SIGNED_IN_AT = "signed_in_at"
FRESH_SECONDS = 300

# By the names of allauth's templates. A message that is not here is not shown.
MESSAGES = {
    "email_confirmed": "Your email address is confirmed.",
    "email_deleted": "That address is removed.",
    "password_changed": "Your password is changed, and other devices are signed out.",
    "recovery_codes_generated": "These codes are new, and the old ones no longer work.",
    "totp_activated": "Your authenticator app is set up.",
    "totp_deactivated": "Your authenticator app is removed.",
    "webauthn_added": "The passkey is added.",
    "webauthn_removed": "The passkey is removed.",
}
DEEDS = {
    "email_changed": "Changed their email address",
    "email_deleted": "Removed an email address",
    "password_changed": "Changed their password",
    "password_reset": "Reset their password",
    "recovery_codes_generated": "Made new recovery codes",
    "totp_activated": "Added an authenticator app",
    "totp_deactivated": "Removed an authenticator app",
    "webauthn_added": "Added a passkey",
    "webauthn_removed": "Removed a passkey",
}


def _stem(template: str | None) -> str:
    return (template or "").rpartition("/")[2].removesuffix(".txt")


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {
        "duplicate_email": "That is your address already.",
        "enter_current_password": "That is not your password.",
        "incorrect_password": "That is not your password.",
        "too_many_login_attempts": "Too many failed attempts. Wait 15 minutes, then try again.",
        "username_password_mismatch": "That name and password do not match.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return options.current().self_sign_up and not agency_hosts.of(request)

    def clean_username(self, username: str, shallow: bool = False) -> str:
        if lifecycle.is_taken(username):
            raise ValidationError("This name is taken.")
        return username

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        """With the address, nobody locks another out from afar. A new password lifts the lock."""
        name = credentials.get("username", "")
        known = User.objects.named(name).values_list("password", flat=True).first()
        return f"{name.lower()} {visitor(request)} {known}"

    def authenticate(self, request: HttpRequest, **credentials: Any) -> User | None:
        """At an agency's host, a stranger's right password gets the same answer as a wrong one."""
        user = User.objects.named(credentials.get("username", "")).first()
        if user and agency_hosts.is_stranger(request, user):
            credentials["password"] = secrets.token_hex()
        found: User | None = super().authenticate(request, **credentials)
        return found

    def pre_login(self, request: HttpRequest, user: User, **kwargs: Any) -> HttpResponse | None:
        if not agency_hosts.admits(request, user):
            return elsewhere(request)
        ways_in.share_with_host(user)
        if request.user.is_authenticated and request.user != user:
            auth.logout(request)  # allauth asks only a signed-out browser for a second factor.
        return None

    def login(self, request: HttpRequest, user: User) -> None:
        super().login(request, user)
        request.session[SIGNED_IN_AT] = time.time()
        agency_hosts.bind_session(request)

    def is_reauthentication_required(self, **kwargs: Any) -> bool:
        """Whoever has just signed in is not asked for the password again."""
        return bool(time.time() - self.request.session.get(SIGNED_IN_AT, 0) > FRESH_SECONDS)

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("settings")

    def add_message(
        self,
        request: HttpRequest,
        level: int,
        message_template: str | None = None,
        *_: Any,
        **more: Any,
    ) -> None:
        if text := more.get("message") or MESSAGES.get(_stem(message_template)):
            messages.add_message(request, level, text)

    def should_send_confirmation_mail(self, *_: Any) -> bool:
        return bool(settings.MAIL_ENABLED)

    def send_confirmation_mail(self, request: HttpRequest, confirmation: Any, signup: bool) -> None:
        address, user = confirmation.email_address.email, confirmation.email_address.user
        front = users.front_for(user)
        link = front.entrance(reverse("account_confirm_email", args=[confirmation.key]))
        subject = f"Confirm your address at {front.name}"
        if settings.MAIL_ENABLED and mails.send(front, address, subject, "confirm", link=link):
            messages.info(request, f"A link is on its way to {address}.")
        else:
            messages.error(request, mails.NOT_SENT)

    def confirm_email(self, request: HttpRequest, email_address: Any) -> bool:
        with transaction.atomic():
            if confirmed := bool(super().confirm_email(request, email_address)):
                User.objects.filter(pk=email_address.user_id).update(must_confirm_email=False)
                members.email_changed(email_address.user)
        return confirmed

    def send_password_reset_mail(self, user: User, email: str, given: dict[str, Any]) -> None:
        ways_in.share_with_host(user)
        front = users.front_for(user)
        path = reverse("account_reset_password_from_key", args=[given["uid"], given["key"]])
        subject = f"Reset your password at {front.name}"
        if not mails.send(
            front, user.email, subject, "reset", user=user, link=front.entrance(path)
        ):
            raise ValidationError(mails.NOT_SENT)

    def send_notification_mail(
        self, template_prefix: str, user: User, context: Any = None, email: str | None = None
    ) -> None:
        """allauth calls this after each change to a person's way in, so it is logged here too."""
        users.record(user, deed := DEEDS[_stem(template_prefix)])
        if settings.MAIL_ENABLED and (address := email or user.email):
            front = users.front_for(user)
            subject = f"Your sign-in at {front.name} has changed"
            link = front.entrance(reverse("account_reset_password"))
            transaction.on_commit(
                partial(
                    mails.send, front, address, subject, "changed", user=user, deed=deed, link=link
                )
            )


class SecondFactorAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    error_messages = DefaultMFAAdapter.error_messages | {
        "incorrect_code": "That is wrong, or has been used already."
    }

    def encrypt(self, text: str) -> str:
        return encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return str(decrypt(encrypted_text))

    def generate_authenticator_name(self, user: User, type: str) -> str:
        return "Passkey"

    def _get_user_identifier(self, user: User) -> str:
        return user.name

    def _get_site_name(self) -> str:
        user = context.request.user
        return users.front_for(user).name if isinstance(user, User) else context.request.get_host()
