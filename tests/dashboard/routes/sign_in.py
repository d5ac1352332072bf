from tests.dashboard.walk import PUBLIC, SIGNED_IN, Route

ROUTES = [
    Route("front", PUBLIC),
    Route("sign-in", PUBLIC),
    Route("sign-out", PUBLIC, post={}),
    Route("overview", SIGNED_IN),
]


def furnish(account):
    return {}
