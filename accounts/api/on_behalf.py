"""No parameter chooses the account that a request acts in, so one that tries must not pass."""

from collections.abc import Mapping
from typing import Any

from rest_framework.request import Request

from core.api.body import json_object
from core.errors import Refusal

PARAMETERS = ("account_id", "customer_id", "accountId", "customerId")
SUBMIT_FOR_CUSTOMER = "A reseller submits for a customer with POST /customers/{id}/submissions."
USE_THEIR_KEY = "For a customer, use the customer's key."


def own_body(
    request: Request, account_id: int, advice: str = USE_THEIR_KEY, *, optional: bool = False
) -> dict[str, Any]:
    """The JSON body, once it is clear that the request means no other account than this."""
    body = json_object(request, optional=optional)
    refuse_other_account(body, account_id, advice)
    if request.META.get("QUERY_STRING"):
        refuse_other_account(request.query_params, account_id, advice)
    return body


def refuse_other_account(
    given: Mapping[str, Any], account_id: int, advice: str = USE_THEIR_KEY
) -> None:
    for name in PARAMETERS:
        if name in given and given[name] not in (None, "", account_id, str(account_id)):
            message = f"{name} cannot choose the account, so nothing was done. {advice}"
            raise Refusal(message, field=name)
