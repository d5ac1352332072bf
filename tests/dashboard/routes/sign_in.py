from allauth.account.forms import default_token_generator
from allauth.account.utils import user_pk_to_url_str

from accounts.access import invitations
from accounts.people import members
from core.options import set_option
from tests.dashboard.walk import PUBLIC, Route
from tests.support.accounts import AccountFactory

ROUTES = [
    Route("front", PUBLIC),
    Route("account_login", PUBLIC),
    Route("mfa_authenticate", PUBLIC),
    Route("mfa_login_webauthn", PUBLIC),
    Route("no-account", PUBLIC),
    Route("account_logout", PUBLIC, post={}),
    Route("account_signup", PUBLIC),
    Route("invitation", PUBLIC),
    Route("account_reset_password", PUBLIC),
    Route("account_reset_password_from_key", PUBLIC),
    Route("reference", PUBLIC),
]


def furnish(account):
    """The links are another account's: holding one is what lets its bearer in."""
    set_option("self_sign_up", True)
    invited = AccountFactory(reseller=account.reseller)
    user = members.first_owner(invited)
    return {
        "token": invitations.invite(invited),
        "uidb36": user_pk_to_url_str(user),
        "key": default_token_generator.make_token(user),
    }
