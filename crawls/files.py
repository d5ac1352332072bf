"""A crawl's results and stored pages as HTTP responses, for the API and the dashboard alike."""

from django.http import HttpResponse, StreamingHttpResponse

from crawls import documents, results
from crawls.models import Crawl, OutputFormat


def download_response(crawl: Crawl, details: bool) -> StreamingHttpResponse:
    headers = {
        "Content-Disposition": f'attachment; filename="{crawl.public_id}.jsonl"',
        "X-Crawl-Status": crawl.status,
    }
    lines = documents.download_lines(crawl, details)
    return StreamingHttpResponse(lines, content_type="application/x-ndjson", headers=headers)


def content_response(crawl: Crawl, number: int, as_file: bool) -> HttpResponse:
    media_type = f"text/{crawl.output_format}; charset=utf-8"
    response = HttpResponse(results.content(crawl, number), content_type=media_type)
    # The page is a stranger's: a browser must not run it, or tell it the address with the key.
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    response["Referrer-Policy"] = "no-referrer"
    if as_file:
        ending = "html" if crawl.output_format == OutputFormat.HTML else "md"
        response["Content-Disposition"] = f'attachment; filename="{crawl}-p_{number}.{ending}"'
    return response
