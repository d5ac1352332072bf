"""Running an installation: serving, backups, monitoring, the audit and secrets."""
