import io
import zipfile

import xlsxwriter

from imports import chunks
from imports.models import Chunk
from imports.sources import uploads
from imports.tasks import READING_FILES, READING_SITEMAPS


def read_files():
    READING_FILES.run_due()
    READING_SITEMAPS.run_due()


def previewed(account, content, filename="export.csv", **options):
    """The import of a file, once a worker has read it."""
    content = content.encode() if isinstance(content, str) else content
    job, _ = uploads.receive(account.pk, [content], filename, **options)
    read_files()
    job.refresh_from_db()
    return job


def staged_urls(job):
    return [
        url for _, data in chunks.read(job.pk, Chunk.Kind.URLS) for url in data.decode().split()
    ]


def numbered(count, site="https://shop.example.com"):
    return "".join(f"{site}/item/{number}\n" for number in range(count))


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(fill):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "strings_to_urls": False}) as book:
        fill(book)
    return buffer.getvalue()
