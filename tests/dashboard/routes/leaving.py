from tests.dashboard.walk import SIGNED_IN, Route

ROUTES = [
    Route("account-export", SIGNED_IN),
    Route("account-close", SIGNED_IN),
    Route("account-close", SIGNED_IN, post={"name": "not its name"}),
]


def furnish(account):
    return {}
