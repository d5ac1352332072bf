"""The secret of an installation whose operator has set none."""

import secrets
import tempfile
from contextlib import suppress
from os import fsync
from pathlib import Path


def stored_secret(path: Path) -> str:
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            fsync(draft.fileno())
            # A link never replaces a file, so processes that start together agree on one secret.
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    return path.read_text().strip()
