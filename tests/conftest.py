import gc

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from hypothesis.internal.conjecture import providers as examples

from core import audit
from core.db import sql
from tests.support import database
from tests.support.accounts import AccountFactory, Api
from tests.support.browser import browse, chromium  # noqa: F401 - fixtures
from tests.support.service import Service
from tests.support.stores import Stores

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """Tests that this run is not for are left out, so that a skip always means trouble."""
    unwanted = {"embedded_store", "once"} if sql.POSTGRES else {"production_stores"}
    unwanted |= {name for name in ("browser", "packaging") if name not in config.option.markexpr}
    left_out = [item for item in items if unwanted & {mark.name for mark in item.iter_markers()}]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if not unwanted & {m.name for m in item.iter_markers()}]


def pytest_collection_finish():
    # Hypothesis draws on the constants of whatever is imported, so earlier tests would change
    # a test's examples, seed or no seed.
    constants = examples._get_local_constants()
    examples._get_local_constants = lambda: constants
    # Or looking for garbage among the imported modules takes a tenth of the run.
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and {"skipped", "xfailed"} & reporter.stats.keys():
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def django_db_setup(django_db_blocker):
    with django_db_blocker.unblock():
        yield
        sql.disconnect()


@pytest.fixture
def store(django_db_setup, settings):
    """An empty database, whose transactions really commit."""
    settings.PASSWORD_HASHERS = ["tests.support.hashers.QuickHasher"]
    database.reset()


@pytest.fixture
def audited(store):
    """As `store`, and the books must add up when the test ends."""
    yield
    assert list(audit.breaches()) == []


@pytest.fixture
def account(audited):
    return AccountFactory()


@pytest.fixture
def api(account):
    return Api(account)


@pytest.fixture
def serve(store):
    """Starts `crawlme serve`: on the test's own database, unless given other `stores`."""
    services = []

    def start(*arguments, **options):
        services.append(Service(*arguments, **options))
        return services[-1]

    yield start
    for service in services:
        service.stop()
        print(service.output)
        service.log.unlink()


@pytest.fixture
def new_stores():
    """A second installation's stores, with nothing in them."""
    stores = Stores.create()
    yield stores
    stores.destroy()
