import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawls.engine.frontier import Frontier, Row
from crawls.engine.visits import Page
from crawls.models import Crawl, Outcome, Plan

pytestmark = pytest.mark.once
URLS = [f"https://example.com/{n}" for n in range(12)]
GRAPHS = st.fixed_dictionaries({url: st.lists(st.sampled_from(URLS), max_size=3) for url in URLS})


def distances(graph, limit):
    found, level = {URLS[0]: 0}, [URLS[0]]
    for depth in range(1, limit + 1):
        level = {target for url in level for target in graph[url]} - found.keys()
        found |= dict.fromkeys(level, depth)
    return found


@given(GRAPHS, st.integers(1, 6), st.randoms(use_true_random=False))
def test_any_order_of_answers_retries_and_crashes_gives_the_shortest_depths(graph, depth, random):
    rows, visited = [Row(0, URLS[0], 0, None, Plan.OPEN, False)], []

    def resume():
        counters = {"links_stored": len(rows), "notes": {"start_page": URLS[0]}}
        crawl = Crawl(depth=depth, max_items=99, max_pages=99, **counters)
        return Frontier(
            crawl, [(row, Outcome.LOADED if row.number in visited else None) for row in rows]
        ), []

    frontier, open_pages = resume()
    mishaps = 10
    while open_pages := open_pages + list(iter(frontier.take, None)):
        entry = open_pages.pop(random.randrange(len(open_pages)))
        mishap = mishaps and random.choice([None, None, "retry", "crash"])
        mishaps -= bool(mishap)
        if mishap == "retry":
            frontier.put_back(entry)
        elif mishap == "crash":
            frontier, open_pages = resume()
        else:
            frontier.report(Page(entry, Outcome.LOADED, links=graph[entry.url]))
            changes = frontier.take_changes()
            rows += changes.rows
            visited += (page.entry.number for page in changes.pages)

    assert sorted((row.url, row.depth) for row in rows) == sorted(distances(graph, depth).items())
    assert sorted(visited) == [row.number for row in rows if row.depth < depth]
