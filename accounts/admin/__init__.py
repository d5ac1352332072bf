from accounts.admin import accounts, alerts, blocked_hosts, people, records  # noqa: F401
