"""Write a static shop-like site for crawl benchmarks and print its page count.

Each page has about 40 KB of HTML and 100 links. Every page is reachable from
/index.html, no link is broken, and the same arguments give the same bytes.
"""

import argparse
import posixpath
import random
from pathlib import Path

WORDS = [
    "alder",
    "brass",
    "canvas",
    "café",
    "cotton",
    "daily",
    "durable",
    "finish",
    "garden",
    "handmade",
    "kettle",
    "lamp",
    "linen",
    "matte",
    "natural",
    "oak",
    "outdoor",
    "pocket",
    "recycled",
    "shelf",
    "soft",
    "steel",
    "travel",
    "walnut",
    "woven",
    "£",
    "&amp;",
]
PER_LISTING = 24
SCRIPT = "document.querySelector('#cart').innerHTML = '<b>' + state.length + '</b>';"


class Site:
    def __init__(self, pages: int, base: str, seed: int) -> None:
        self.base = base.rstrip("/")
        self.rng = random.Random(seed)
        self.info = [f"/info/topic-{n}.html" for n in range(20)]
        rest = pages - 1 - len(self.info)
        listings = -(-rest // (PER_LISTING + 1))
        self.listings = [f"/shop/page-{n + 1}.html" for n in range(listings)]
        self.products = [f"/product/range-{n % 50}/item-{n}.html" for n in range(rest - listings)]
        self.paths = ["/index.html", *self.info, *self.listings, *self.products]
        departments = self.listings[:: max(1, listings // 30)][:30]
        self.nav = self.menu(["/index.html", *departments])
        self.footer = self.menu(self.info)

    def text(self, words: int) -> str:
        return " ".join(self.rng.choices(WORDS, k=words))

    def menu(self, paths: list[str]) -> str:
        items = (f'<li class="menu-item"><a href="{p}">{self.text(2)}</a></li>' for p in paths)
        return '<ul class="menu">' + "\n".join(items) + "</ul>"

    def link(self, source: str, target: str) -> str:
        """Link to the target in one of three spellings, sometimes with a fragment."""
        relative = posixpath.relpath(target, posixpath.dirname(source))
        href = self.rng.choices([target, relative, self.base + target], [5, 3, 2])[0]
        fragment = "#reviews" if self.rng.random() < 0.05 else ""
        return f'<a class="link" href="{href}{fragment}">{self.text(3)}</a>'

    def card(self, source: str, target: str) -> str:
        price = self.rng.randrange(500, 20_000) / 100
        return (
            f'<article class="card card--product" data-sku="{self.rng.getrandbits(32):08x}">'
            f'<div class="card__body"><h3 class="card__title">{self.link(source, target)}</h3>'
            f'<p class="card__text">{self.text(20)} <em>{self.text(2)}</em></p>'
            f'<div class="card__foot"><span class="price"><span>£</span>{price:.2f}</span>'
            '<button type="button" class="btn btn--small" aria-label="Add to cart">Add</button>'
            "</div></div></article>\n"
        )

    def page(self, path: str) -> str:
        is_listing = path in self.listings
        at = self.listings.index(path) if is_listing else self.rng.randrange(len(self.listings))
        shown = self.products[at * PER_LISTING : (at + 1) * PER_LISTING] if is_listing else []
        shown += self.rng.sample(self.products, 40 - len(shown))
        cards = "".join(self.card(path, target) for target in shown)
        pager = " ".join(self.link(path, p) for p in self.listings[max(0, at - 4) : at + 5])
        reviews = "".join(
            f'<li class="review"><blockquote><p>{self.text(70)}</p></blockquote>'
            f"<footer><strong>{self.text(2)}</strong></footer></li>\n"
            for _ in range(20)
        )
        state = ",".join(f'{{"id":{n},"label":"{self.text(4)}"}}' for n in range(60))
        return (
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
            f'<title>{self.text(5)}</title><meta name="description" content="{self.text(20)}">'
            f"</head>\n<body><header><nav>{self.nav}</nav><div id=cart></div></header>\n"
            f"<main><h1>{self.text(4)}</h1><p>{self.text(120)}</p>"
            f'<section class="grid">{cards}</section><nav class="pager">{pager}</nav>\n'
            f'<section id="reviews"><ol>{reviews}</ol></section></main>\n'
            f"<footer>{self.footer}</footer>\n"
            f"<script>const state = [{state}];\n{SCRIPT}</script></body></html>\n"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the site")
    parser.add_argument("--base", required=True, help="origin the site will be served from")
    parser.add_argument("--pages", type=int, default=5000, help="at least 100 (default: 5000)")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.pages < 100:
        parser.error("--pages must be at least 100")
    site = Site(args.pages, args.base, args.seed)
    for path in site.paths:
        file = args.folder / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(site.page(path).encode())
    print(len(site.paths))


if __name__ == "__main__":
    main()
