from accounts.admin import accounts, alerts, blocked_hosts, hosts, people, records  # noqa: F401
