"""Stripe, with its state. Requests and answers are checked against the library's own types.

A test plays the buyer and the bank with `pay`, `refund` and the like. Events pile up in `events`,
and reach the service only when the test sends them.
"""

import importlib
import itertools
import json
import re
import threading
import time
import typing
from decimal import Decimal
from functools import cache
from urllib.parse import parse_qsl

import stripe
import typing_extensions

from tests.support.stand_in import Answer, StandIn

KEY, SECRET = "sk_test_stand_in", "whsec_stand_in"
TAX_PERCENT = 20
CLASSES = {
    "checkout.session": stripe.checkout.Session,
    "dispute": stripe.Dispute,
    "event": stripe.Event,
    "charge": stripe.Charge,
    "invoice": stripe.Invoice,
    "invoice_payment": stripe.InvoicePayment,
    "invoiceitem": stripe.InvoiceItem,
    "payment_intent": stripe.PaymentIntent,
    "payment_method": stripe.PaymentMethod,
    "refund": stripe.Refund,
}
ID = r"([a-z]+_\w+)"
# A request, the library's type for its parameters, and the method that serves it.
ROUTES = [
    ("POST checkout/sessions", "checkout.SessionCreateParams", "_create_session"),
    (f"GET checkout/sessions/{ID}", "checkout.SessionRetrieveParams", "_get"),
    (f"POST checkout/sessions/{ID}/expire", "checkout.SessionExpireParams", "_expire"),
    (f"GET payment_intents/{ID}", "PaymentIntentRetrieveParams", "_get"),
    (f"GET payment_methods/{ID}", "PaymentMethodRetrieveParams", "_get"),
    (f"POST payment_methods/{ID}/detach", "PaymentMethodDetachParams", "_detach"),
    ("GET (refund)s", "RefundListParams", "_list"),
    ("GET (dispute)s", "DisputeListParams", "_list"),
    ("GET (invoice_payment)s", "InvoicePaymentListParams", "_list"),
    ("GET (event)s", "EventListParams", "_list"),
    ("POST invoices", "InvoiceCreateParams", "_create_invoice"),
    ("POST invoiceitems", "InvoiceItemCreateParams", "_add_item"),
    (f"GET invoices/{ID}", "InvoiceRetrieveParams", "_get"),
    (f"POST invoices/{ID}/finalize", "InvoiceFinalizeInvoiceParams", "_finalize"),
    (f"POST invoices/{ID}/pay", "InvoicePayParams", "_pay_invoice"),
    (f"POST invoices/{ID}/void", "InvoiceVoidInvoiceParams", "_void"),
]


class Mismatch(Exception):
    """With the library's types."""


class Refused(Exception):
    def __init__(self, message, status=400, kind="invalid_request_error", **more):
        self.answer = Answer(status, {"error": {"type": kind, "message": message, **more}})


class _Names(dict):
    """The library imports many names only for type checkers. Those stand for related objects."""

    def __missing__(self, name):
        return getattr(typing_extensions, name, None) or __builtins__.get(name, typing.Any)


@cache
def _fields(kind):
    names = _Names(vars(importlib.import_module(kind.__module__)) | vars(kind))
    return {name: (hint, names) for name, hint in kind.__annotations__.items()}


def conform(value, hint, names, where, from_form=False):
    """Return the value as its type has it. A form spells everything as text."""
    if isinstance(hint, typing.ForwardRef | str):
        hint = eval(getattr(hint, "__forward_arg__", hint), {}, names)
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing_extensions.NotRequired:
        return conform(value, parts[0], names, where, from_form)
    if origin in (typing.Union, type(int | str)):
        # `str` beside a list of words only leaves room for Stripe's future ones.
        words = [p for p in parts if typing.get_origin(p) is typing.Literal and p.__args__ != ("",)]
        problems = []
        for part in (p for p in parts if not (words and p is str)):
            try:
                return conform(value, part, names, where, from_form)
            except Mismatch as mismatch:
                problems.append(str(mismatch))
        raise Mismatch(" | ".join(problems))
    if origin is list and isinstance(value, dict if from_form else list):
        items = value.values() if from_form else value
        return [conform(item, parts[0], names, where, from_form) for item in items]
    if isinstance(value, dict) and (origin is dict or "Untyped" in repr(hint)):
        return value
    if isinstance(value, dict) and isinstance(hint, type) and vars(hint).get("__annotations__"):
        fields = _fields(hint)
        required = {n for n, (h, _) in fields.items() if from_form and "NotRequired" not in repr(h)}
        if odd := (value.keys() - fields.keys()) | (required - value.keys()):
            raise Mismatch(f"{where}: {sorted(odd)} are unknown to {hint.__name__}, or missing")
        return {n: conform(v, *fields[n], f"{where}.{n}", from_form) for n, v in value.items()}
    if from_form and isinstance(value, str):
        if hint is bool and value in ("true", "false"):
            return value == "true"
        if hint in (int, Decimal) and value.isdecimal():
            return int(value)
    if type(value) is hint or (origin is typing.Literal and value in parts):
        return value
    raise Mismatch(f"{where}: {value!r} is no {hint}")


def parameters_of(type_name, pairs):
    nested = {}
    for name, value in pairs:
        *path, last = re.findall(r"[^\[\]]+", name)
        place = nested
        for step in path:
            place = place.setdefault(step, {})
        place[last] = value
    package, _, name = f"stripe.params.{type_name}".rpartition(".")
    return conform(nested, getattr(importlib.import_module(package), name), {}, name, True)


class Stripe(StandIn):
    """`mishaps` by method name: `down` fails before the work, and `lost` drops the answer."""

    page_size = 2

    def __init__(self):
        self.objects, self.events, self.breaches = {}, [], []
        self.customers, self.declines, self.mishaps = set(), False, {}
        self._asked, self._replies = {}, {}
        self._lock, self._numbers = threading.RLock(), itertools.count(1)
        super().__init__()

    @property
    def environment(self):
        settings = {"KEY": KEY, "WEBHOOK_SECRET": SECRET, "ENDPOINT": self.url}
        return {f"CRAWLME_STRIPE_{name}": value for name, value in settings.items()}

    def configure(self, settings):
        for name, value in self.environment.items():
            setattr(settings, name.removeprefix("CRAWLME_"), value)

    def all(self, kind):
        with self._lock:
            return [one for one in self.objects.values() if one["object"] == kind]

    def signed(self, event, secret=SECRET, at=None):
        """The body and headers of a call to the service."""
        body = json.dumps(event)
        signature = stripe.WebhookSignature.generate_signature_header(body, secret, at)
        return body, {"Stripe-Signature": signature}

    # The buyer and the bank.

    def pay(self, checkout_url, *, later=False):
        """Return the payment's id. `later` is a bank debit, which `clear` ends."""
        with self._lock:
            session = self.objects[checkout_url.rpartition("/")[2]]
            assert session["status"] == "open"
            asked = self._asked[session["id"]]
            customer = session["customer"] or f"cus_{next(self._numbers)}"
            self.customers.add(customer)
            is_saved = not later and "payment_method_options" in asked
            method = self._new(
                "pm", "payment_method", type="sepa_debit" if later else "card",
                customer=customer if is_saved else None,
            )  # fmt: skip
            payment = self._payment(session["amount_total"], method["id"], "processing")
            session.update(status="complete", customer=customer, payment_intent=payment, url=None)
            if later:
                self._emit("checkout.session.completed", session)
            else:
                self.clear(payment, event="completed")
            return payment

    def clear(self, payment, succeeds=True, event="async_payment_succeeded"):
        with self._lock:
            sessions = self.all("checkout.session")
            (session,) = [one for one in sessions if one["payment_intent"] == payment]
            self.objects[payment]["status"] = "succeeded" if succeeds else "requires_payment_method"
            if succeeds:
                invoice = self._new("in", "invoice", status="paid", total=session["amount_total"])
                invoice["hosted_invoice_url"] = f"{self.url}/invoice/{invoice['id']}"
                session.update(payment_status="paid", invoice=invoice["id"])
            self._emit(f"checkout.session.{event if succeeds else 'async_payment_failed'}", session)

    def expire(self, checkout_url):
        with self._lock:
            session = self.objects[checkout_url.rpartition("/")[2]]
            session.update(status="expired", url=None)
            self._emit("checkout.session.expired", session)

    def refund(self, payment, amount):
        with self._lock:
            own = {"payment_intent": payment, "amount": amount}
            refund = self._new("re", "refund", **own, status="succeeded")
            self._emit("charge.refunded", self._new("ch", "charge", payment_intent=payment))
            return refund

    def dispute(self, payment, status="needs_response"):
        with self._lock:
            own = {"payment_intent": payment, "amount": self.objects[payment]["amount"]}
            dispute = self._new("dp", "dispute", **own, status=status)
            self._emit("charge.dispute.created", dispute)
            return dispute

    def end(self, subject, status):
        """A dispute is closed, or a refund fails."""
        with self._lock:
            subject["status"] = status
            is_refund = subject["object"] == "refund"
            self._emit("refund.failed" if is_refund else "charge.dispute.closed", subject)

    # The API.

    def answer(self, call):
        if call.path.startswith("/pay/"):
            return self._checkout_page(call)
        if call.headers["Authorization"] != f"Bearer {KEY}":
            return Refused("Invalid API Key provided.", 401).answer
        line = f"{call.method} {call.path.removeprefix('/v1/')}"
        found = [(m, *route) for pattern, *route in ROUTES if (m := re.fullmatch(pattern, line))]
        if not found:
            self.breaches.append(f"No such call: {line}")
            return Refused("Unrecognized request URL.", 404).answer
        match, type_name, method = found[0]
        with self._lock:
            mishaps = self.mishaps.get(method.removeprefix("_"))
            if (mishap := mishaps.pop() if mishaps else None) == "down":
                return Answer(503, {"error": {"type": "api_error"}})
            pairs = [*call.query.items(), *parse_qsl(call.body.decode())]
            key = call.headers["Idempotency-Key"] or object()
            if key not in self._replies:
                self._replies[key] = (line, pairs), self._serve(method, match, type_name, pairs)
            first, reply = self._replies[key]
            if first != (line, pairs):
                return Refused("This key had other parameters.", 400, "idempotency_error").answer
            return None if mishap == "lost" else reply

    def _serve(self, method, match, type_name, pairs):
        try:
            result = getattr(self, method)(parameters_of(type_name, pairs), *match.groups())
            for one in result["data"] if result["object"] == "list" else [result]:
                conform(one, CLASSES[one["object"]], {}, one["object"])
        except Refused as refused:
            return refused.answer
        except Mismatch as mismatch:
            self.breaches.append(str(mismatch))
            return Refused(str(mismatch)).answer
        return Answer(200, json.loads(json.dumps(result)))

    def _checkout_page(self, call):
        if call.method == "GET":
            form = '<link rel="icon" href="data:,"><form method="post"><button>Pay</button></form>'
            return Answer(200, form, {"Content-Type": "text/html"})
        self.pay(call.path)
        return Answer(303, headers={"Location": self._asked[call.path[5:]]["success_url"]})

    def _new(self, prefix, kind, /, **fields):
        name = f"{prefix}_{next(self._numbers)}"
        self.objects[name] = {"id": name, "object": kind, "created": int(time.time()), **fields}
        return self.objects[name]

    def _emit(self, kind, subject):
        conform(subject, CLASSES[subject["object"]], {}, kind)
        self.events.append(self._new("evt", "event", type=kind, data={"object": dict(subject)}))

    def _payment(self, amount, method_id, status):
        own = {"amount": amount, "payment_method": method_id, "status": status}
        return self._new("pi", "payment_intent", **own)["id"]

    def _get(self, _, name, status=None):
        if name not in self.objects:
            raise Refused(f"No such object: '{name}'", 404, code="resource_missing")
        if status and self.objects[name]["status"] != status:
            raise Refused(f"{name} is not {status}.")
        return self.objects[name]

    def _list(self, asked, kind):
        rows = self.all(kind)[::-1]
        if "starting_after" in asked:
            rows = rows[rows.index(self.objects[asked["starting_after"]]) + 1 :]
        equal = {n: asked[n] for n in ("payment_intent", "invoice", "status") if n in asked}
        rows = [
            one
            for one in rows
            if equal.items() <= one.items()
            and one["created"] >= asked.get("created", {}).get("gte", 0)
            and ("types" not in asked or one["type"] in asked["types"])
        ]
        page = {"data": rows[: self.page_size], "has_more": len(rows) > self.page_size}
        return {"object": "list", "url": f"/v1/{kind}s", **page}

    def _check_customer(self, asked):
        if "customer" in asked and asked["customer"] not in self.customers:
            raise Refused("No such customer.", code="resource_missing", param="customer")

    def _with_tax(self, amount, asked):
        return amount + amount * TAX_PERCENT // 100 * asked["automatic_tax"]["enabled"]

    def _create_session(self, asked):
        self._check_customer(asked)
        (item,) = asked["line_items"]
        subtotal = item["quantity"] * item["price_data"]["unit_amount"]
        if subtotal < 50:
            raise Refused("The total must be at least 50 cents.", code="amount_too_small")
        session = self._new("cs", "checkout.session", status="open", payment_status="unpaid")
        self._asked[session["id"]] = asked
        session.update(
            dict.fromkeys(["payment_intent", "invoice"]),
            url=f"{self.url}/pay/{session['id']}",
            customer=asked.get("customer"),
            metadata=asked["metadata"],
            currency=item["price_data"]["currency"],
            amount_total=self._with_tax(subtotal, asked),
        )
        return session

    def _expire(self, _, name):
        self.expire(self._get(_, name, "open")["id"])
        return self.objects[name]

    def _detach(self, _, name):
        self._get(_, name)["customer"] = None
        return self.objects[name]

    def _create_invoice(self, asked):
        self._check_customer(asked)
        invoice = self._new("in", "invoice", status="draft", subtotal=0, total=0, attempt_count=0)
        self._asked[invoice["id"]] = asked
        invoice.update(customer=asked["customer"], metadata=asked["metadata"])
        return invoice

    def _add_item(self, asked):
        invoice = self._get(asked, asked["invoice"], "draft")
        invoice["subtotal"] += asked["amount"]
        invoice["total"] = self._with_tax(invoice["subtotal"], self._asked[invoice["id"]])
        return {
            "id": f"ii_{next(self._numbers)}",
            "object": "invoiceitem",
            "amount": asked["amount"],
        }

    def _finalize(self, _, name):
        invoice = self._get(_, name, "draft")
        invoice.update(status="open", hosted_invoice_url=f"{self.url}/invoice/{name}")
        return invoice

    def _pay_invoice(self, _, name):
        invoice = self._get(_, name, "open")
        card = self._get(_, self._asked[name]["default_payment_method"])
        if card["customer"] != invoice["customer"]:
            raise Refused("The payment method is not attached to this customer.")
        invoice["attempt_count"] += 1
        if self.declines:
            raise Refused("Your card was declined.", 402, "card_error", code="card_declined")
        payment = self._payment(invoice["total"], card["id"], "succeeded")
        made = {"type": "payment_intent", "payment_intent": payment}
        self._new("inpay", "invoice_payment", invoice=name, status="paid", payment=made)
        invoice["status"] = "paid"
        self._emit("invoice.paid", invoice)
        return invoice

    def _void(self, _, name):
        self._get(_, name, "open")["status"] = "void"
        return self.objects[name]
