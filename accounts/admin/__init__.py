from accounts.admin import accounts, alerts, blocked_hosts, records  # noqa: F401
