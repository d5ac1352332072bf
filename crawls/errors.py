"""The Crawl API's own refusals."""

from core.errors import NotFound, Refusal


class InvalidRequest(Refusal):
    status, code = 400, "invalid_request"


class UnknownParameter(Refusal):
    status, code = 400, "unknown_parameter"


class InvalidCursor(Refusal):
    status, code = 400, "invalid_cursor"


class InvalidQuery(Refusal):
    status, code = 400, "invalid_parameter"


class CrawlNotFound(NotFound):
    code = "crawl_not_found"


class ContentNotFound(NotFound):
    code = "content_not_found"


class CrawlNotFinished(Refusal):
    status, code = 409, "crawl_not_finished"


class CostChanged(Refusal):
    """Above the request's `max_cost`."""

    status, code = 409, "cost_changed"


class InvalidParameter(Refusal):
    code = "invalid_parameter"

    def __init__(self, field: str, rule: str) -> None:
        super().__init__(f"{field} {rule}.", field=field)


class InvalidStartUrl(Refusal):
    code = "invalid_start_url"

    def __init__(self, cause: str) -> None:
        super().__init__(f"The start URL must be a public web address. {cause}", field="url")


class KeyReused(Refusal):
    code = "idempotency_key_reused"


class TooManyCrawls(Refusal):
    status, code = 429, "too_many_crawls"
    headers = {"Retry-After": "30"}
