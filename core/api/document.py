from functools import cache

import orjson
from django.conf import settings


@cache
def openapi() -> bytes:
    from drf_spectacular.generators import SchemaGenerator

    generator = SchemaGenerator(urlconf=settings.API_URLCONF)  # type: ignore[no-untyped-call]
    return orjson.dumps(generator.get_schema(public=True), default=str)  # type: ignore[no-untyped-call]
