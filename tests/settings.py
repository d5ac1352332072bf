"""Each test process gets stores of its own, which the services that it starts share."""

import os

from tests.support.stores import Stores

STORES = Stores.create()
os.environ.update(STORES.environment)

from crawlme.settings import *  # noqa: E402, F403

ALLOWED_HOSTS = [*ALLOWED_HOSTS, "testserver"]  # noqa: F405
