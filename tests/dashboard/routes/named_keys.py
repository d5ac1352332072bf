from accounts.access import named_keys
from tests.dashboard.walk import HOSTILE, OWNER, PRIVATE, SIGNED_IN, Route

FORM = {"name": "CMS", "scopes": "read", "cap_period": "day"}
ROUTES = [
    Route("named-keys", SIGNED_IN),
    Route("named-key-add", SIGNED_IN),
    Route("named-key-add", SIGNED_IN, post=FORM),
    Route("named-key", OWNER),
    Route("named-key", OWNER, post=FORM),
    Route("named-key-revoke", OWNER, post={}),
]


def furnish(account):
    hosts = [f"{PRIVATE}.example", "a.example", "b.example"]
    key, _ = named_keys.create(account, account, name=HOSTILE, hosts=hosts, spending_cap=500_00)
    return {"key_id": key.pk}
