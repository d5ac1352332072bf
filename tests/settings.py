"""Each test process gets stores of its own, which the services that it starts share."""

import os

from tests.support.dns import NameServer
from tests.support.stores import Stores

STORES = Stores.create()
os.environ.update(STORES.environment)
NAME_SERVER = NameServer()
os.environ["CRAWLME_DNS_SERVER"] = "{}:{}".format(*NAME_SERVER.server_address)

from crawlme.settings import *  # noqa: E402, F403

ALLOWED_HOSTS = [*ALLOWED_HOSTS, "testserver"]  # noqa: F405
