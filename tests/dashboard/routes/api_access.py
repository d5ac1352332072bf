from tests.dashboard.walk import SIGNED_IN, Route

ROUTES = [
    Route("api-access", SIGNED_IN),
    Route("api-access-request", SIGNED_IN, post={}),
    Route("key-issue", SIGNED_IN, post={}),
    Route("key-revoke", SIGNED_IN, post={}),
    Route("key-file", SIGNED_IN),
]


def furnish(account):
    return {}
