"""`with_trafilatura.py PEER ARGUMENTS` runs a Scrapy peer that extracts Markdown as well."""

import runpy
import sys
from collections.abc import Iterator
from typing import Any

import trafilatura

peer = runpy.run_path(sys.argv.pop(1))
follow_links = peer["Peer"].parse


def parse(spider: Any, response: Any, **more: Any) -> Iterator[Any]:
    yield from follow_links(spider, response, **more)
    # It gets the tree that Scrapy has parsed already.
    trafilatura.extract(response.selector.root, output_format="markdown")


peer["Peer"].parse = parse
peer["main"]()
