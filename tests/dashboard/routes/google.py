from tests.dashboard.routes.sites import furnish  # noqa: F401
from tests.dashboard.walk import OWNER, SIGNED_IN, Route

ROUTES = [
    Route("google-sign-in", SIGNED_IN),
    Route("google-signed-in", SIGNED_IN, query="state=a&code=b"),
    Route("credential-add-sites", OWNER, post={"hosts": "a.example"}),
]
