"""Mail to an account's people. Its name and its links follow from the recipient alone.

A request's host is never used: an agency decides where its own host name points, so a link there
for anybody else would hand the agency that link.
"""

from collections.abc import Sequence
from email.utils import formataddr, parseaddr

from django.conf import settings
from django.core.mail import send_mail

from accounts.fronts.front import Front
from core.db import sql


def sender(front: Front) -> str:
    """The operator's address, which its mail server may send for, under the front's name."""
    if front.brand is None:
        return settings.DEFAULT_FROM_EMAIL
    return formataddr((front.name, parseaddr(settings.DEFAULT_FROM_EMAIL)[1]))


def send(front: Front, to: Sequence[str], subject: str, body: str) -> None:
    """Raises `OSError` when the mail server does not take it."""
    sql.release()
    signed = f"{body.rstrip()}\n\n-- \n{front.name}\n"
    send_mail(" ".join(subject.split()), signed, sender(front), to)
