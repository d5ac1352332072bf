"""Each test process gets stores of its own, which the services that it starts share."""

import os

from tests.support.dns import NameServer
from tests.support.stores import Stores, on_server

STORES = Stores.create()
os.environ.update(STORES.environment)
NAME_SERVER = NameServer()
os.environ["CRAWLME_DNS_SERVER"] = "{}:{}".format(*NAME_SERVER.server_address)

from crawlme.settings import *  # noqa: E402, F403

ALLOWED_HOSTS = [*ALLOWED_HOSTS, "testserver"]  # noqa: F405
# Or every test client would list all static files as it starts.
WHITENOISE_AUTOREFRESH = True
# No test cuts the power, and only the drill crashes PostgreSQL, on a server of its own.
if STORES.database:
    on_server(f"ALTER DATABASE {STORES.database} SET synchronous_commit = off")
else:
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"  # noqa: F405
