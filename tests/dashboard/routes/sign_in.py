from django.contrib.auth.tokens import default_token_generator

from accounts.access import invitations
from core.options import set_option
from tests.dashboard.walk import PUBLIC, SIGNED_IN, Route
from tests.support.accounts import AccountFactory

ROUTES = [
    Route("front", PUBLIC),
    Route("sign-in", PUBLIC),
    Route("sign-out", PUBLIC, post={}),
    Route("sign-up", PUBLIC),
    Route("invitation", PUBLIC),
    Route("password-reset", PUBLIC),
    Route("password-reset-link", PUBLIC),
    Route("reference", PUBLIC),
    Route("settings", SIGNED_IN),
]


def furnish(account):
    """The links are another account's: holding one is what lets its bearer in."""
    set_option("self_sign_up", True)
    invited = AccountFactory(reseller=account.reseller)
    return {
        "token": invitations.invite(invited),
        "account_id": invited.pk,
        "reset_token": default_token_generator.make_token(invited),
    }
