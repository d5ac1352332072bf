from datetime import datetime

import orjson
from django.http import HttpResponseBase
from django.urls import path
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import find, visible
from accounts.api.authentication import KeyedView
from core.api.listings import Listing
from core.api.operations import Section
from core.api.shapes import Credits, Json, Shape, given, shown
from webhooks import endpoints
from webhooks.models import Endpoint, EventType, MessageStatus
from webhooks.signing import secret_of

operation = Section("Webhooks")


class Webhook(Shape):
    id: int
    url: str = given(max=2048, required=True)
    description: str = given(max=200, blank=True)
    events: list[str] = given(
        "Empty means every event.", choices=[e.value for e in endpoints.SUBSCRIBABLE], max=50
    )
    include_customers: bool = given("A reseller also receives its customers' events.")
    enabled: bool = given("A 410 or 3 days of failures turn this off.")
    last_attempt_at: datetime | None
    failing_since: datetime | None
    created_at: datetime


class WebhookWithSecret(Webhook):
    secret: str = shown("For a Standard Webhooks verifier.", source=secret_of)


class WebhookAttempt(Shape):
    started_at: datetime
    milliseconds: int
    http_status: int | None
    detail: str = shown("The answer, or why none came.")


class WebhookMessage(Shape):
    id: int
    webhook_id: str = shown("The `webhook-id` header.")
    event: str
    status: MessageStatus
    payload: Json = shown(source="body", spell=orjson.loads)
    attempts: list[WebhookAttempt] = shown(source=lambda message: message.attempts.all())
    next_attempt_at: datetime | None = shown(source="due_at")
    created_at: datetime


class MessageFilter(Shape):
    status: MessageStatus = given(lookup="status")
    event: EventType = given(lookup="event")


class WebhookSettings(Shape):
    low_balance_threshold: Credits = given(
        "`balance.low` is sent when the balance falls below this. 0 turns it off.", required=True
    )


class EndpointsView(KeyedView):
    @needs(Scope.MANAGE)
    @operation("list_webhooks", Listing("webhooks", Webhook))
    def get(self, request: Request) -> HttpResponseBase:
        """List webhook endpoints."""
        return self.listed(visible(self.principal, Endpoint))

    @needs(Scope.MANAGE)
    @operation("create_webhook", WebhookWithSecret, 201, body=Webhook)
    def post(self, request: Request) -> HttpResponseBase:
        """Add a webhook endpoint."""
        return self.answer(endpoints.create_endpoint(self.principal.account(), **self.given()))


class EndpointView(KeyedView):
    @needs(Scope.MANAGE)
    @operation("get_webhook", WebhookWithSecret)
    def get(self, request: Request, endpoint_id: int) -> HttpResponseBase:
        """Read a webhook endpoint and its secret."""
        return self.answer(find(self.principal, Endpoint, pk=endpoint_id))

    @needs(Scope.MANAGE)
    @operation("change_webhook", Webhook, body=Webhook)
    def patch(self, request: Request, endpoint_id: int) -> HttpResponseBase:
        """Change, disable or enable a webhook endpoint."""
        changes = self.given()
        endpoint = find(self.principal, Endpoint, pk=endpoint_id)
        endpoints.change_endpoint(endpoint, **changes)
        return self.answer(endpoint)

    @needs(Scope.MANAGE)
    @operation("delete_webhook", Webhook)
    def delete(self, request: Request, endpoint_id: int) -> HttpResponseBase:
        """Delete a webhook endpoint."""
        endpoint = find(self.principal, Endpoint, pk=endpoint_id)
        endpoints.delete_endpoint(endpoint)
        return self.answer(endpoint)


class SecretView(KeyedView):
    @needs(Scope.MANAGE)
    @operation("rotate_webhook_secret", WebhookWithSecret)
    def post(self, request: Request, endpoint_id: int) -> HttpResponseBase:
        """Make a new secret; the old one signs too for 24 hours."""
        endpoint = find(self.principal, Endpoint, pk=endpoint_id)
        endpoints.rotate_secret(endpoint)
        return self.answer(endpoint)


class TestView(KeyedView):
    @needs(Scope.MANAGE)
    @operation("test_webhook", WebhookMessage, 202, 422)
    def post(self, request: Request, endpoint_id: int) -> HttpResponseBase:
        """Send a test event."""
        message = endpoints.send_test(find(self.principal, Endpoint, pk=endpoint_id))
        return self.answer(message)


class MessagesView(KeyedView):
    @needs(Scope.MANAGE)
    @operation("list_webhook_messages", Listing("messages", WebhookMessage, MessageFilter))
    def get(self, request: Request, endpoint_id: int) -> HttpResponseBase:
        """Read the delivery log."""
        endpoint = find(self.principal, Endpoint, pk=endpoint_id)
        return self.listed(endpoints.log_of(endpoint))


class ResendView(KeyedView):
    @needs(Scope.MANAGE)
    @operation("resend_webhook_message", WebhookMessage, 202, 422)
    def post(self, request: Request, endpoint_id: int, message_id: int) -> HttpResponseBase:
        """Send a message again."""
        endpoint = find(self.principal, Endpoint, pk=endpoint_id)
        message = endpoints.find_message(endpoint, message_id)
        endpoints.resend(message)
        return self.answer(message)


class SettingsView(KeyedView):
    @needs(Scope.MANAGE)
    @operation("get_webhook_settings", WebhookSettings)
    def get(self, request: Request) -> HttpResponseBase:
        """Read the low-balance threshold."""
        return self.answer(self.principal.account())

    @needs(Scope.MANAGE)
    @operation("change_webhook_settings", WebhookSettings, body=WebhookSettings)
    def put(self, request: Request) -> HttpResponseBase:
        """Set the low-balance threshold."""
        threshold = self.given()["low_balance_threshold"]
        endpoints.set_low_balance_threshold(self.principal.account(), threshold)
        return self.answer(self.principal.account())


urlpatterns = [
    path("webhooks", EndpointsView.as_view()),
    path("webhooks/settings", SettingsView.as_view()),
    path("webhooks/<id:endpoint_id>", EndpointView.as_view()),
    path("webhooks/<id:endpoint_id>/rotate-secret", SecretView.as_view()),
    path("webhooks/<id:endpoint_id>/test", TestView.as_view()),
    path("webhooks/<id:endpoint_id>/messages", MessagesView.as_view()),
    path("webhooks/<id:endpoint_id>/messages/<id:message_id>/resend", ResendView.as_view()),
]
