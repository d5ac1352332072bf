import json

import jsonschema

from core.api.document import openapi
from webhooks.models import Message


def documented_events(kind):
    """The data of each stored event of a kind, which must be just what the document describes."""
    document = json.loads(openapi())
    for schema in document["components"]["schemas"].values():
        schema["additionalProperties"] = False
    body = document["webhooks"][kind]["post"]["requestBody"]["content"]["application/json"]
    events = [json.loads(message.body) for message in Message.objects.filter(event=kind)]
    for event in events:
        jsonschema.validate(event, body["schema"] | {"components": document["components"]})
    return [event["data"] for event in events]
