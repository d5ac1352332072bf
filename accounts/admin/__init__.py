from accounts.admin import accounts, alerts, records  # noqa: F401
