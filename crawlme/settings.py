import sys
from pathlib import Path
from typing import Any

import django_stubs_ext
from environ import Env
from platformdirs import user_data_path

from core.db.backends.postgresql.reconnecting import RECONNECTING
from crawlme import variables
from crawlme.ops.secrets import secret

django_stubs_ext.monkeypatch()

DATA_DIR = Path(variables.text("CRAWLME_DATA_DIR") or user_data_path("crawlme"))
DATA_DIR = DATA_DIR.expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
EMBEDDED_STORE = DATA_DIR / "crawlme.sqlite3"
SECRET_FILE = None if variables.text("CRAWLME_SECRET_KEY") else DATA_DIR / "secret"
SECRET_KEY, *SECRET_KEY_FALLBACKS = secret.current_then_old(SECRET_FILE)
METRICS_TOKEN = variables.text("CRAWLME_METRICS_TOKEN")
TRUSTED_PROXIES = variables.networks("CRAWLME_TRUSTED_PROXIES")
REDIS_URL = variables.server_address("REDIS_URL", ["redis", "rediss"])
DELIVERY_THREADS = variables.whole_number("CRAWLME_DELIVERY_THREADS", default=32, highest=1024)
PINNED_NAMES = variables.pinned_names("CRAWLME_RESOLVE")
DNS_SERVER = variables.socket_address("CRAWLME_DNS_SERVER", default_port=53)
STRIPE_KEY = variables.text("CRAWLME_STRIPE_KEY")
STRIPE_WEBHOOK_SECRET = variables.text("CRAWLME_STRIPE_WEBHOOK_SECRET")
STRIPE_ENDPOINT = variables.server_address("CRAWLME_STRIPE_ENDPOINT", ["https", "http"]).rstrip("/")

DATABASES: dict[str, dict[str, Any]] = {}
if database_url := variables.server_address("DATABASE_URL", ["postgres", "postgresql"]):
    DATABASES["default"] = Env.db_url_config(database_url, "core.db.backends.postgresql")
    given = DATABASES["default"].get("OPTIONS", {})
    DATABASES["default"]["OPTIONS"] = {
        "pool": {"min_size": 1, "max_size": 8, "timeout": 10, **RECONNECTING},
        "connect_timeout": 5,
        # Without these, a server that vanishes with its machine is waited for for hours.
        "keepalives_idle": 15,
        "keepalives_interval": 5,
        "tcp_user_timeout": 30_000,
        **given,
    }
else:
    DATABASES["default"] = {
        "ENGINE": "core.db.backends.sqlite3",
        "NAME": EMBEDDED_STORE,
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            # Every thread has a cache, which any other's commit empties; so keep it small.
            # With 80 MB between checkpoints, an index page that many commits change is copied once.
            "init_command": (
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-384;"
                " PRAGMA wal_autocheckpoint=20000"
            ),
        },
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

public = variables.origin("CRAWLME_PUBLIC_URL")
PUBLIC_URL: str = public.origin if public else ""
# Where mailed links lead without a public address. `serve` puts in its own host and port.
LISTENING_URL = "http://127.0.0.1:8000"
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if public:
    ALLOWED_HOSTS.append(public.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
    if public.protocol == "https:":
        SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
        SECURE_HSTS_SECONDS = 365 * 86400
        # Only a trusted proxy can say that a request came by HTTPS.
        SECURE_SSL_REDIRECT = bool(TRUSTED_PROXIES)
# HSTS for subdomains, and its preloading, bind other sites of the operator's domain.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

mail_url = variables.server_address("CRAWLME_EMAIL_URL", ["smtp+tls", "smtp+ssl", "smtp"])
MAIL_ENABLED = bool(mail_url)
if MAIL_ENABLED:
    vars().update(Env.email_url_config(mail_url))
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = (
    variables.text("CRAWLME_EMAIL_FROM") or f"crawlme@{ALLOWED_HOSTS[-1 if PUBLIC_URL else 0]}"
)

GOOGLE_CLIENT_ID = variables.text("CRAWLME_GOOGLE_CLIENT_ID")
GOOGLE_CLIENT_SECRET = variables.text("CRAWLME_GOOGLE_CLIENT_SECRET")
variables.together("CRAWLME_GOOGLE_CLIENT_ID", "CRAWLME_GOOGLE_CLIENT_SECRET")

INSTALLED_APPS = [
    "crawlme",
    "dashboard",
    "leaving",
    "watches",
    "watches.telling",
    "imports",
    "crawls",
    "submissions",
    "providers",
    "sites",
    "fetching",
    "billing",
    "webhooks",
    "accounts",
    "core",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "core.api.gateway.gateway",
    "dashboard.shared.agency_hosts.recognising",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "dashboard.shared.middleware.PageRules",
    "allauth.account.middleware.AccountMiddleware",
    "dashboard.sign_in.middleware.SignedIn",
]
ROOT_URLCONF = "crawlme.urls"
API_URLCONF = "crawlme.api_urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "dashboard.shared.branding.context",
            ],
            "builtins": ["dashboard.templatetags.components", "dashboard.templatetags.formats"],
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "accounts.User"
MIGRATION_MODULES = {"admin": "crawlme.admin_migrations"}
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL, LOGIN_REDIRECT_URL = "account_login", "overview"
PASSWORD_RESET_TIMEOUT = 3600
CSRF_FAILURE_VIEW = "dashboard.shared.errors.stale_form"
# In the database, allauth's counts hold across processes and restarts, and while Redis is down.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "accounts_cacheentry",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
ACCOUNT_ADAPTER = "dashboard.sign_in.adapter.AccountAdapter"
ACCOUNT_USER_MODEL_USERNAME_FIELD = "name"
# People sign in by name, and several may share an address.
ACCOUNT_UNIQUE_EMAIL = ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_CHANGE_EMAIL = ACCOUNT_REAUTHENTICATION_REQUIRED = True
ACCOUNT_LOGIN_ON_PASSWORD_RESET = ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_REAUTHENTICATION_METHODS = ["password", "mfa"]
ACCOUNT_AUTHENTICATED_LOGIN_REDIRECTS = False
ACCOUNT_LOGOUT_REDIRECT_URL = LOGIN_URL
ACCOUNT_RATE_LIMITS = {
    "login_failed": "5/15m/key",
    "signup": "20/m/ip,100/d/ip",
    "reset_password": "20/m/ip,3/15m/key",
    "confirm_email": "1/m/key,10/d/key",
    "manage_email": "10/m/user,30/d/user",
    "invite": "20/m/key,500/d/key",
}
MFA_ADAPTER = "dashboard.sign_in.adapter.SecondFactorAdapter"
MFA_SUPPORTED_TYPES = ["totp", "webauthn", "recovery_codes"]
MFA_PASSKEY_LOGIN_ENABLED = MFA_ALLOW_UNVERIFIED_EMAIL = True
MFA_TOTP_TOLERANCE = 1

TIME_ZONE = "UTC"
USE_I18N = False
FORMAT_MODULE_PATH = "dashboard.formats"

REST_FRAMEWORK: dict[str, Any] = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PERMISSION_CLASSES": [],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS: dict[str, Any] = {
    "TITLE": "CrawlMe API",
    "DESCRIPTION": "Submit URLs to search engines, follow their progress, and crawl sites.",
    "VERSION": "2",
    "OAS_VERSION": "3.1.0",
    "COMPONENT_SPLIT_PATCH": False,  # A change has a shape of its own.
    "POSTPROCESSING_HOOKS": ["crawlme.event_shapes.add_webhooks"],
    "SECURITY": [{"bearer": []}],
    "APPEND_COMPONENTS": {
        "securitySchemes": {
            "bearer": {"type": "http", "scheme": "bearer"},
            "apiKey": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        }
    },
}

LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "json": {"()": "crawlme.ops.monitoring.logs.JsonFormatter"},
        "text": {"()": "crawlme.ops.monitoring.logs.TextFormatter"},
    },
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": "text" if sys.stderr.isatty() else "json",
        }
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "crawlme": {"level": "INFO" if variables.switch("CRAWLME_LOG_REQUESTS") else "WARNING"},
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        # Its warnings quote whole addresses, and some providers take their key in the query.
        "urllib3": {"level": "ERROR"},
    },
}
