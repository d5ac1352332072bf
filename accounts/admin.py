from accounts import alerts_admin  # noqa: F401
