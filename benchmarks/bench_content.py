"""How much of real articles' text the main content holds, and how much else, beside trafilatura.

CRAWLME_BENCH_ARTICLES names a checkout of github.com/scrapinghub/article-extraction-benchmark, or
any folder with its `ground-truth.json` and `html/`. The score is that benchmark's: F1 over runs of
four words, with precision and recall each averaged over pages.
"""

import gzip
import json
import os
import re
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from benchmarks.harness import print_table
from fetching.html.document import Html


class Article(NamedTuple):
    html: bytes
    text: str


def articles_in(folder: Path) -> list[Article]:
    labels = json.loads((folder / "ground-truth.json").read_text())
    return [
        Article(
            gzip.decompress((folder / "html" / f"{name}.html.gz").read_bytes()),
            label["articleBody"],
        )
        for name, label in sorted(labels.items())
    ]


def by_crawlme(article: Article) -> str:
    return Html(article.html, "https://example.com/", "utf-8").main_content().to_text()


def by_trafilatura(article: Article) -> str:
    import trafilatura

    return trafilatura.extract(article.html.decode(), include_comments=False) or ""


def _runs(text: str) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[start : start + 4]) for start in range(max(1, len(words) - 3)))


def precision_and_recall(found: str, labelled: str) -> tuple[float, float]:
    ours, theirs = _runs(found), _runs(labelled)
    shared = (ours & theirs).total()
    return shared / ours.total(), shared / theirs.total()


def row(name: str, extract: Callable[[Article], str], articles: list[Article]) -> list[str]:
    extract(articles[0])
    began = time.process_time()
    texts = [extract(article) for article in articles]
    milliseconds = (time.process_time() - began) / len(articles) * 1000
    scores = map(precision_and_recall, texts, (article.text for article in articles))
    precision, recall = map(mean, zip(*scores, strict=True))
    f1 = 2 * precision * recall / (precision + recall)
    return [name, f"{f1:.3f}", f"{precision:.3f}", f"{recall:.3f}", f"{milliseconds:.1f}"]


def main(scale: float) -> None:
    if not (folder := os.environ.get("CRAWLME_BENCH_ARTICLES")):
        print("Main content is not measured: set CRAWLME_BENCH_ARTICLES to the articles' folder.")
        return
    articles = articles_in(Path(folder))
    rows = [row("CrawlMe", by_crawlme, articles), row("trafilatura", by_trafilatura, articles)]
    header = ["Extractor", "F1", "Precision", "Recall", "CPU ms a page"]
    print_table(f"Main content of {len(articles)} articles", header, rows)
