"""What we declare is what we import, and each undocumented part that we use is still there.

After a failure here, read that library's change before you raise its bound in pyproject.toml.
docs/architecture.md lists these parts, and says why each is worth it.
"""

import ast
import inspect
import sys
import tomllib
from functools import cache, reduce
from importlib import import_module
from importlib.metadata import packages_distributions, version

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.service import ROOT

pytestmark = pytest.mark.once

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
DECLARED = {
    canonicalize_name(each.name): each
    for each in map(Requirement, PROJECT["project"]["dependencies"])
}
OURS = PROJECT["tool"]["importlinter"]["root_packages"]
NAMED_IN_SETTINGS = {"whitenoise"}

# An undocumented module, and the one file that may import it.
HOMES = {
    "ada_url._ada_wrapper": "core/urls.py",
    "django.contrib.admin.views.main": "core/admin_tools.py",
    "django.db.migrations.executor": "core/db/schema.py",
    "django.db.migrations.loader": "core/db/schema.py",
    "django.http.multipartparser": "imports/api/views.py",
    "drf_spectacular.plumbing": "crawlme/event_shapes.py",
    "granian.server.mp": "crawlme/ops/serve/processes.py",
    "kombu": "core/jobs/broker.py",
    "psycopg.generators": "core/db/prepared.py",
    "urllib3.connection": "core/http/outbound.py",
}
ACCOUNT_ADAPTER = "allauth.account.adapter:DefaultAccountAdapter"
FACTOR_ADAPTER = "allauth.mfa.adapter:DefaultMFAAdapter"
POSTGRESQL = "django.db.backends.postgresql.base:DatabaseWrapper"
SQLITE = "django.db.backends.sqlite3.base:DatabaseWrapper"
CHANNEL = "kombu.transport.filesystem:Channel"
WSGI = "django.core.handlers.wsgi:WSGIHandler"
# A function that we call or override, and its parameters.
FUNCTIONS = {
    f"{ACCOUNT_ADAPTER}._get_login_attempts_cache_key": "self request credentials",
    f"{ACCOUNT_ADAPTER}.is_reauthentication_required": "self app kwargs",
    f"{FACTOR_ADAPTER}._get_site_name": "self",
    f"{FACTOR_ADAPTER}._get_user_identifier": "self user",
    "allauth.account.views:EmailView._action_send": "self request args kwargs",
    f"{POSTGRESQL}._configure_connection": "self connection",
    f"{POSTGRESQL}._set_autocommit": "self autocommit",
    f"{POSTGRESQL}.make_cursor": "self cursor",
    f"{POSTGRESQL}.make_debug_cursor": "self cursor",
    f"{POSTGRESQL}._savepoint_rollback": "self sid",
    **{
        f"{backend}.{name}": "self"
        for backend in (POSTGRESQL, SQLITE)
        for name in ("_commit", "_rollback", "_close")
    },
    f"{WSGI}.get_response": "self request",
    "django.contrib.admin:ModelAdmin.response_action": "self request queryset",
    "django.contrib.admin.views.main:ChangeList.get_results": "self request",
    "django.http.multipartparser:MultiPartParser": "META input_data upload_handlers encoding",
    "django.db.migrations.executor:MigrationExecutor": "connection progress_callback",
    "django.db.migrations.loader:MigrationLoader.project_state": "self nodes at_end",
    "drf_spectacular.plumbing:process_webhooks": "webhooks registry",
    f"{CHANNEL}._get": "self queue",
    f"{CHANNEL}._put": "self queue payload kwargs",
    f"{CHANNEL}._queue_bind": "self exchange routing_key pattern queue",
    f"{CHANNEL}._size": "self queue",
    "psycopg.errors:error_from_result": "result encoding",
    "psycopg.generators:fetch_many": "pgconn",
    "psycopg.generators:send": "pgconn",
}
# An attribute that we set or read, and the library's function that must go on using it.
ATTRIBUTES = {
    "_connections": "django.utils.connection:BaseConnectionHandler.__getitem__",
    "_spawn_method": "granian.server.mp:WorkerProcess._spawn",
    "annotations": "django.db.models.sql:Query.add_annotation",
    "request_class": f"{WSGI}.__call__",
    "sock": "urllib3.connection:HTTPConnection.request",
}
C_FUNCTIONS = {
    "ada_parse": "void *(*)(char *, size_t)",
    "ada_parse_with_base": "void *(*)(char *, size_t, char *, size_t)",
    "ada_get_href": "ada_string(*)(void *)",
    "ada_free": "void(*)(void *)",
}


@cache
def imports():
    """Pairs of a source file and a dotted name that it imports."""
    found = set()
    for path in (path for package in OURS for path in (ROOT / package).rglob("*.py")):
        file = str(path.relative_to(ROOT))
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found |= {(file, alias.name) for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                found |= {(file, f"{node.module}.{alias.name}") for alias in node.names}
    return found


def distributions(names):
    providing = packages_distributions()
    roots = {name.partition(".")[0] for name in names} - sys.stdlib_module_names - set(OURS)
    return {root: set(map(canonicalize_name, providing[root])) for root in roots}


def resolved(name):
    module, _, path = name.partition(":")
    return reduce(getattr, path.split("."), import_module(module))


def test_the_declared_dependencies_are_those_that_are_imported():
    used = distributions(name for _, name in imports())

    assert {root for root, names in used.items() if names.isdisjoint(DECLARED)} == set()
    assert DECLARED.keys() - set().union(*used.values()) == NAMED_IN_SETTINGS


def test_an_undocumented_module_is_imported_in_one_place():
    for file, name in imports():
        homes = {home for module, home in HOMES.items() if f"{name}.".startswith(f"{module}.")}
        is_private = "._" in name and ".__" not in name and name.split(".")[0] not in OURS
        assert not (homes or is_private) or homes == {file}, f"{file} imports {name}"


def test_a_library_that_we_reach_into_is_held_to_its_minor_release():
    for name in set().union(*distributions(HOMES).values()) & DECLARED.keys():
        now = Version(version(name))
        assert now in DECLARED[name].specifier
        assert f"{now.major}.{now.minor + 1}" not in DECLARED[name].specifier, name


def test_the_functions_take_what_they_took():
    found = {name: " ".join(inspect.signature(resolved(name)).parameters) for name in FUNCTIONS}

    assert found == FUNCTIONS


def test_the_attributes_are_still_used():
    for name, user in ATTRIBUTES.items():
        assert f"self.{name}" in inspect.getsource(resolved(user)), user


def test_adas_c_functions_take_what_they_took():
    ada = import_module("ada_url._ada_wrapper")

    assert {n: ada.ffi.typeof(getattr(ada.lib, n)).cname for n in C_FUNCTIONS} == C_FUNCTIONS
