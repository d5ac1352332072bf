"""A real SMTP server on loopback, which takes mail only after STARTTLS and a password."""

import email
import email.policy
import re
import ssl

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.certificates import self_signed
from tests.support.service import wait_until
from tests.support.stores import free_port


class MailServer:
    """`serve(**server.environment)` starts a service that sends to it."""

    def __init__(self, folder):
        self.certificate, key = self_signed(folder)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(self.certificate, key)
        self.messages = []
        self._controller = Controller(
            self,
            hostname="127.0.0.1",
            port=free_port(),
            tls_context=tls,
            require_starttls=True,
            auth_required=True,
            authenticator=lambda *given: AuthResult(
                success=given[-1] == (b"sender", b"secret"), handled=False
            ),
        )

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    @property
    def environment(self):
        return {
            "CRAWLME_EMAIL_URL": f"smtp+tls://sender:secret@127.0.0.1:{self._controller.port}",
            "SSL_CERT_FILE": str(self.certificate),
        }

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        return "250 OK"

    def link_to(self, address):
        """The link in the newest message to this address."""
        wait_until(lambda: any(one["To"] == address for one in self.messages), 20, "a mail")
        newest = [one for one in self.messages if one["To"] == address][-1]
        return re.search(r"https?://\S+", newest.get_content())[0]
