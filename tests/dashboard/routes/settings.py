from allauth.account.models import EmailAddress, EmailConfirmationHMAC

from accounts.people import members, users
from tests.dashboard.walk import HOSTILE, PERSON, PUBLIC, SIGNED_IN, Route
from tests.support.accounts import AccountFactory
from tests.support.second_factors import with_app, with_passkey

ROUTES = [
    Route("account_confirm_email", PUBLIC),
    Route("settings", SIGNED_IN),
    Route("account_change_password", SIGNED_IN),
    Route("account_email", SIGNED_IN),
    Route("account_reauthenticate", SIGNED_IN),
    Route("mfa_reauthenticate", SIGNED_IN),
    Route("mfa_reauthenticate_webauthn", SIGNED_IN),
    Route("mfa_index", SIGNED_IN),
    Route("mfa_activate_totp", SIGNED_IN),
    Route("mfa_add_webauthn", SIGNED_IN),
    Route("mfa_generate_recovery_codes", SIGNED_IN),
    Route("mfa_deactivate_totp", PERSON),
    Route("mfa_remove_webauthn", PERSON),
    Route("mfa_remove_webauthn", PERSON, post={}),
    Route("mfa_view_recovery_codes", PERSON),
    Route("mfa_download_recovery_codes", PERSON),
]


def furnish(account):
    owner, other = members.first_owner(account), members.first_owner(AccountFactory())
    users.set_unconfirmed_email(owner, "owner@example.com")
    with_app(owner)
    address = EmailAddress.objects.create(user=other, email="other@example.com")
    return {"pk": with_passkey(owner, HOSTILE).pk, "key": EmailConfirmationHMAC(address).key}
