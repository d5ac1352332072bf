"""Mail to one person, at once, so that the page can say whether it went."""

from functools import partial

from django.template.loader import render_to_string

from accounts import alerts, mail
from accounts.fronts.front import Front

NOT_SENT = "The mail could not be sent. Check the address, or try again in a few minutes."


def send(front: Front, address: str, subject: str, template: str, **context: object) -> bool:
    body = render_to_string(f"dashboard/mail/{template}.txt", context | {"service": front.name})
    return alerts.went_out(partial(mail.send, front, [address], subject, body))
