"""Telling whether an upload is a whole image."""

import io
import re

from lxml import etree

from core.errors import Refusal

MAX_BYTES = 512 * 1024
MAX_SIDE = 4096
SVG = "image/svg+xml"
SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/webp": rb"RIFF....WEBP",
    SVG: rb"(?:\xef\xbb\xbf)?\s*(?:<[?!].{0,4000})?<svg\b",
}
DAMAGED = "This image is cut off or damaged. Save it again, and upload the new file."


def media_type(logo: bytes) -> str:
    """Refuses what a browser could not show."""
    if len(logo) > MAX_BYTES:
        raise Refusal(f"A logo can be at most {MAX_BYTES // 1024} KB.", field="logo")
    for kind, signature in SIGNATURES.items():
        if re.match(signature, logo, re.DOTALL):
            if not (_is_whole_svg(logo) if kind == SVG else _is_whole_bitmap(logo, kind)):
                raise Refusal(DAMAGED, field="logo")
            return kind
    raise Refusal("This file is not a PNG, JPEG, WebP or SVG image.", field="logo")


def _is_whole_svg(logo: bytes) -> bool:
    try:
        root = etree.fromstring(logo, etree.XMLParser())
    except etree.XMLSyntaxError:
        return False
    return bool(root.tag == "{http://www.w3.org/2000/svg}svg")


def _is_whole_bitmap(logo: bytes, kind: str) -> bool:
    from PIL import Image  # Late, since few processes ever need it.

    formats = [kind.removeprefix("image/")]
    too_large = Refusal(f"A logo can be at most {MAX_SIDE:,} pixels wide and high.", field="logo")
    try:
        with Image.open(io.BytesIO(logo), formats=formats) as image:
            if max(image.size) > MAX_SIDE:
                raise too_large
            image.verify()
        with Image.open(io.BytesIO(logo), formats=formats) as image:
            image.load()
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError):
        return False
    return True
