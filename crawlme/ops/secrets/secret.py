"""The installation's secret: from the operator's variables, or else from a file that we make."""

import secrets
from contextlib import suppress
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from crawlme import variables
from crawlme.ops.secrets.private_file import private_file


def generate() -> str:
    return secrets.token_urlsafe(48)


def current_then_old(file: Path | None) -> list[str]:
    """The secret, followed by those that it replaces while a rotation is under way."""
    old = [value] if (value := variables.text("CRAWLME_OLD_SECRET_KEY")) else []
    if file is None:
        return [variables.text("CRAWLME_SECRET_KEY"), *old]
    if not file.exists():
        # Processes that start together agree on the first one's secret.
        with suppress(FileExistsError), private_file(file, replace=False) as draft:
            draft.write(generate().encode())
    if not (stored := file.read_text().split()):
        raise ImproperlyConfigured(f"{file} is empty. It should hold the secret.")
    return [*stored, *old]


def store(file: Path, *values: str) -> None:
    with private_file(file, replace=True) as draft:
        draft.write("\n".join(values).encode())
