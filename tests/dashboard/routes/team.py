from accounts import activity
from accounts.access import invitations
from accounts.people import members
from tests.dashboard.walk import FAMILY, HOSTILE, OWNER, PRIVATE, SIGNED_IN, Route
from tests.support.accounts import joined

ROUTES = [
    Route("team", SIGNED_IN),
    Route("team", SIGNED_IN, post={"role": "viewer"}),
    Route("team-log", SIGNED_IN),
    Route("member-role", OWNER, post={"role": "viewer"}),
    Route("member-remove", OWNER, post={}),
    Route("member-password-link", OWNER, post={}),
    Route("invited", FAMILY),
    Route("invitation-withdraw", FAMILY, post={}),
    Route("accounts", SIGNED_IN),
    Route("account-open", OWNER, post={}),
    Route("account-leave", OWNER, post={}),
]


def furnish(account):
    colleague = joined(account, "member", f"{HOSTILE}{account.pk}")
    with activity.done_by(members.first_owner(account)):
        token = invitations.invite_to_join(account, "viewer", f"{PRIVATE}@example.com", account)
    return {
        "account_id": account.pk,
        "membership_id": colleague.memberships.get().pk,
        "invitation_id": invitations.invited(token).pk,
    }
