"""A page offers nothing that would refuse whoever reads it.

Templates are written for an owner. What a lesser role may not use is taken out here, by what each
route declares, so that no template has to repeat that. The routes still guard themselves.
"""

from collections.abc import Callable
from functools import cache
from urllib.parse import urlsplit

import turbohtml
from django.http import HttpResponse


def withhold(response: HttpResponse, own_path: str, may_use: Callable[[str, str], bool]) -> None:
    allowed = cache(may_use)
    document = turbohtml.parse(response.text)
    for link in document.select('a[href^="/"]'):
        if allowed(urlsplit(str(link.attr("href"))).path, "GET"):
            continue
        if link.matches(".button, .tabs > a"):
            link.decompose()
        else:
            link.unwrap()
    for form in document.select('form[method="post"]'):
        if allowed(urlsplit(form.attr("action") or own_path).path, "POST"):
            continue
        # A form can hold facts as well, so it stays, to be read.
        for control in form.select("input, select, textarea"):
            control.attrs["disabled"] = ""
        for button in form.select('button:not([type="button"])'):
            button.decompose()
        if not form.text.strip():
            form.decompose()
    response.content = document.serialize()
