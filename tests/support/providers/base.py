import threading
import uuid
from collections import Counter, deque

from tests.support.stand_in import StandIn


class ProviderStandIn(StandIn):
    """A provider that holds its callers to its documents.

    `taken` lists each URL as often as the provider took it. `breaches` lists the requests that a
    correct client never makes. Subclasses write `serve` and `is_submission`.
    """

    kind = ""

    def __init__(self):
        self.api_key = f"key-{uuid.uuid4().hex}"
        self.taken = []
        self.breaches = []
        self.faults = deque()
        self.lock = threading.Lock()
        super().__init__()

    @property
    def config(self):
        """For `add_provider(stand_in.kind, stand_in.config)`."""
        return {"endpoint": self.url, "api_key": self.api_key}

    @property
    def secrets(self):
        return [self.api_key]

    @property
    def billed(self):
        return Counter(self.taken)

    def answer_next(self, *answers):
        """The next submissions get these answers, and do not land."""
        self.faults.extend(lambda call, answer=answer: answer for answer in answers)

    def after_next(self, change):
        """The next submission lands, and is answered with `change(the true answer)`."""
        self.faults.append(lambda call: change(self.handle(call)))

    def lose_next_reply(self):
        self.after_next(lambda answer: None)

    def answer(self, call):
        with self.lock:
            fault = self.faults.popleft() if self.faults and self.is_submission(call) else None
        return (fault or self.handle)(call)

    def handle(self, call):
        with self.lock:
            return self.serve(call)

    def breach(self, what, answer):
        self.breaches.append(what)
        return answer

    def is_submission(self, call):
        return call.method == "POST"

    def serve(self, call):
        raise NotImplementedError
