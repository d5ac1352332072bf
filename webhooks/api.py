from typing import Any

import orjson
from django.http import HttpResponseBase
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from accounts.api.authentication import KeyedView
from core.api.body import json_object
from core.api.fields import CreditsField, WordField
from core.api.lists import LIST_PARAMETERS, Listing
from core.api.responses import success
from core.api.schema import Shape, answers
from core.api.views import validated, validated_changes
from core.money import as_number
from webhooks import endpoints
from webhooks.models import Endpoint, EventType, Message, MessageStatus
from webhooks.signing import secret_of

TAGS = ["Webhooks"]


class NewWebhookSerializer(Shape):
    url = serializers.CharField(max_length=2048)
    description = serializers.CharField(required=False, allow_blank=True, max_length=200)
    events = serializers.ListField(
        child=WordField([event.value for event in endpoints.SUBSCRIBABLE]),
        required=False,
        max_length=50,
        help_text="Empty or left out means every event.",
    )
    include_customers = serializers.BooleanField(
        required=False, help_text="A reseller also receives its customers' events."
    )
    enabled = serializers.BooleanField(required=False)


class WebhookChangeSerializer(NewWebhookSerializer):
    url = serializers.CharField(max_length=2048, required=False)


class WebhookSerializer(Shape):
    id = serializers.IntegerField()
    url = serializers.CharField()
    description = serializers.CharField(allow_blank=True)
    events = serializers.ListField(child=serializers.CharField(), help_text="Empty means all.")
    include_customers = serializers.BooleanField()
    enabled = serializers.BooleanField(help_text="A 410 or 3 days of failures turn this off.")
    last_attempt_at = serializers.DateTimeField(allow_null=True)
    failing_since = serializers.DateTimeField(allow_null=True)
    created_at = serializers.DateTimeField()


class WebhookWithSecretSerializer(WebhookSerializer):
    secret = serializers.CharField(help_text="For a Standard Webhooks verifier.")


class WebhookAttemptSerializer(Shape):
    started_at = serializers.DateTimeField()
    milliseconds = serializers.IntegerField()
    http_status = serializers.IntegerField(allow_null=True)
    detail = serializers.CharField(allow_blank=True, help_text="The answer, or why none came.")


class WebhookMessageSerializer(Shape):
    id = serializers.IntegerField()
    webhook_id = serializers.CharField(help_text="The `webhook-id` header.")
    event = serializers.CharField()
    status = serializers.ChoiceField(MessageStatus.values)
    payload = serializers.DictField()
    attempts = WebhookAttemptSerializer(many=True)
    next_attempt_at = serializers.DateTimeField(allow_null=True)
    created_at = serializers.DateTimeField()


class MessageFilterSerializer(Shape):
    status = WordField(MessageStatus.values, required=False)
    event = WordField(EventType.values, required=False)


class WebhookSettingsSerializer(Shape):
    low_balance_threshold = CreditsField(
        help_text="`balance.low` is sent when the balance falls below this. 0 turns it off."
    )


def present_endpoint(endpoint: Endpoint) -> dict[str, Any]:
    return {name: getattr(endpoint, name) for name in WebhookSerializer._declared_fields}


def with_secret(endpoint: Endpoint) -> dict[str, Any]:
    return {**present_endpoint(endpoint), "secret": secret_of(endpoint)}


def present_message(message: Message) -> dict[str, Any]:
    return {
        "id": message.pk,
        "webhook_id": message.webhook_id,
        "event": message.event,
        "status": message.status,
        "payload": orjson.loads(message.body),
        "attempts": [
            {name: getattr(attempt, name) for name in WebhookAttemptSerializer._declared_fields}
            for attempt in message.attempts.all()
        ],
        "next_attempt_at": message.due_at,
        "created_at": message.created_at,
    }


ENDPOINTS = Listing("webhooks", WebhookSerializer, present_endpoint)
MESSAGES = Listing("messages", WebhookMessageSerializer, present_message)


class EndpointsView(KeyedView):
    @extend_schema(
        operation_id="list_webhooks",
        summary="List webhook endpoints",
        tags=TAGS,
        parameters=LIST_PARAMETERS,
        responses=ENDPOINTS.answers(),
    )
    def get(self, request: Request) -> HttpResponseBase:
        return ENDPOINTS.respond(request, endpoints.endpoints_of(self.caller.id))

    @extend_schema(
        operation_id="create_webhook",
        summary="Add a webhook endpoint",
        tags=TAGS,
        request=NewWebhookSerializer,
        responses=answers({201: WebhookWithSecretSerializer}, 400, 413, 422),
    )
    def post(self, request: Request) -> HttpResponseBase:
        fields = validated(NewWebhookSerializer, json_object(request))
        return success(with_secret(endpoints.create_endpoint(self.caller.account(), **fields)), 201)


class EndpointView(KeyedView):
    @extend_schema(
        operation_id="get_webhook",
        summary="Read a webhook endpoint and its secret",
        tags=TAGS,
        responses=answers({200: WebhookWithSecretSerializer}, 404),
    )
    def get(self, request: Request, endpoint_id: int) -> HttpResponseBase:
        return success(with_secret(endpoints.find_endpoint(self.caller.id, endpoint_id)))

    @extend_schema(
        operation_id="change_webhook",
        summary="Change, disable or enable a webhook endpoint",
        tags=TAGS,
        request=WebhookChangeSerializer,
        responses=answers({200: WebhookSerializer}, 400, 404, 413, 422),
    )
    def patch(self, request: Request, endpoint_id: int) -> HttpResponseBase:
        changes = validated_changes(WebhookChangeSerializer, json_object(request))
        endpoint = endpoints.find_endpoint(self.caller.id, endpoint_id)
        endpoints.change_endpoint(endpoint, **changes)
        return success(present_endpoint(endpoint))

    @extend_schema(
        operation_id="delete_webhook",
        summary="Delete a webhook endpoint",
        tags=TAGS,
        responses=answers({200: WebhookSerializer}, 404),
    )
    def delete(self, request: Request, endpoint_id: int) -> HttpResponseBase:
        endpoint = endpoints.find_endpoint(self.caller.id, endpoint_id)
        endpoints.delete_endpoint(endpoint)
        return success(present_endpoint(endpoint))


class SecretView(KeyedView):
    @extend_schema(
        operation_id="rotate_webhook_secret",
        summary="Make a new secret; the old one signs too for 24 hours",
        tags=TAGS,
        request=None,
        responses=answers({200: WebhookWithSecretSerializer}, 404),
    )
    def post(self, request: Request, endpoint_id: int) -> HttpResponseBase:
        endpoint = endpoints.find_endpoint(self.caller.id, endpoint_id)
        endpoints.rotate_secret(endpoint)
        return success(with_secret(endpoint))


class TestView(KeyedView):
    @extend_schema(
        operation_id="test_webhook",
        summary="Send a test event",
        tags=TAGS,
        request=None,
        responses=answers({202: WebhookMessageSerializer}, 404, 422),
    )
    def post(self, request: Request, endpoint_id: int) -> HttpResponseBase:
        message = endpoints.send_test(endpoints.find_endpoint(self.caller.id, endpoint_id))
        return success(present_message(message), 202)


class MessagesView(KeyedView):
    @extend_schema(
        operation_id="list_webhook_messages",
        summary="Read the delivery log",
        tags=TAGS,
        parameters=[MessageFilterSerializer, *LIST_PARAMETERS],
        responses=MESSAGES.answers(404),
    )
    def get(self, request: Request, endpoint_id: int) -> HttpResponseBase:
        endpoint = endpoints.find_endpoint(self.caller.id, endpoint_id)
        wanted = validated(MessageFilterSerializer, request.query_params)
        return MESSAGES.respond(request, endpoints.log_of(endpoint).filter(**wanted))


class ResendView(KeyedView):
    @extend_schema(
        operation_id="resend_webhook_message",
        summary="Send a message again",
        tags=TAGS,
        request=None,
        responses=answers({202: WebhookMessageSerializer}, 404, 422),
    )
    def post(self, request: Request, endpoint_id: int, message_id: int) -> HttpResponseBase:
        endpoint = endpoints.find_endpoint(self.caller.id, endpoint_id)
        message = endpoints.find_message(endpoint, message_id)
        endpoints.resend(message)
        return success(present_message(message), 202)


class SettingsView(KeyedView):
    @extend_schema(
        operation_id="get_webhook_settings",
        summary="Read the low-balance threshold",
        tags=TAGS,
        responses=answers({200: WebhookSettingsSerializer}),
    )
    def get(self, request: Request) -> HttpResponseBase:
        threshold = self.caller.account().low_balance_threshold
        return success({"low_balance_threshold": as_number(threshold)})

    @extend_schema(
        operation_id="change_webhook_settings",
        summary="Set the low-balance threshold",
        tags=TAGS,
        request=WebhookSettingsSerializer,
        responses=answers({200: WebhookSettingsSerializer}, 400, 413, 422),
    )
    def put(self, request: Request) -> HttpResponseBase:
        fields = validated(WebhookSettingsSerializer, json_object(request))
        endpoints.set_low_balance_threshold(self.caller.account(), fields["low_balance_threshold"])
        return self.get(request)


urlpatterns = [
    path("webhooks", EndpointsView.as_view()),
    path("webhooks/settings", SettingsView.as_view()),
    path("webhooks/<id:endpoint_id>", EndpointView.as_view()),
    path("webhooks/<id:endpoint_id>/rotate-secret", SecretView.as_view()),
    path("webhooks/<id:endpoint_id>/test", TestView.as_view()),
    path("webhooks/<id:endpoint_id>/messages", MessagesView.as_view()),
    path("webhooks/<id:endpoint_id>/messages/<id:message_id>/resend", ResendView.as_view()),
]
