"""The command line."""

import argparse

from crawlme_client.transport import VERSION

EPILOG = """\
Set CRAWLME_URL and CRAWLME_API_KEY first.

exit codes:
  0  done, also when every URL was a duplicate
  1  some URLs or pages failed or are held back, or no entry was a URL
  2  the command line or the settings are wrong
  3  the service refused
  4  it costs more than --max-cost, or than the account can pay
  5  no clear answer came; repeat it as the message says
  6  --timeout ran out; the work goes on
"""


def credits(text: str) -> float:
    if not 0 <= (number := float(text)) < float("inf"):
        raise ValueError(text)
    return number


def seconds(text: str) -> float:
    return credits(text)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        "crawlme-client",
        description="Gets URLs into search engines through a CrawlMe service.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    top.add_argument("--json", action="store_true", help="print JSON instead of sentences")
    top.set_defaults(idempotency_key=None)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        one = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        one.add_argument(
            "--json", action="store_true", default=argparse.SUPPRESS, help="print JSON"
        )
        return one

    _submit(command("submit", "submit URLs, a file or a sitemap"))
    status = command("status", "show how submitted URLs or a crawl stand")
    status.add_argument(
        "ids", nargs="+", metavar="ID", help="batch ids, or one import:ID, or one crawl's id"
    )
    _waiting(status)
    _crawl(command("crawl", "find a site's pages"))
    scrape = command("scrape", "print one page, as Markdown by default")
    scrape.add_argument("url")
    _spending(scrape)
    _reading(scrape)
    _pages(command("pages", "list a site's pages, with their index status"))
    command("balance", "show the credits that are left")
    summary = "serve these jobs to an AI agent, over standard input and output"
    commands.add_parser("mcp", help=summary, description=summary).add_argument(
        "--max-cost", type=credits, metavar="CREDITS", help="for all calls until it is restarted"
    )
    return top


def _submit(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="URLs, or one file, one sitemap's address or -")
    kind = command.add_mutually_exclusive_group().add_argument
    kind("--sitemap", action="store_true", help="INPUT is a sitemap, a feed or a bare site")
    kind("--changed", action="store_true", help="as --sitemap, but only what is new or changed")
    kind("--pages", action="store_true", help="INPUT is pages, even if it looks like a sitemap")
    _spending(command)
    _waiting(command)
    add("--name", help="for the batches")
    add("--engine", action="append", help="a search engine that must be told; repeatable")
    add("--check-pages", action="store_true", help="refund pages that cannot be indexed")
    add("--spread-days", type=int, metavar="N", help="send even shares over N days")
    add("--delete", action="store_true", help="for URLs: tell the engines that they are gone")
    add("--column", action="append", help="for a file: a number, a name or all; repeatable")
    add("--release", action="store_true", help="for --changed: send far more than usual, too")
    add("--keep-unindexable", action="store_true", help="for a file or sitemap: leave none out")


def _crawl(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("url", metavar="URL", help="where to start, or the id of an earlier crawl")
    _spending(command)
    _waiting(command)
    _reading(command)
    add("--max-pages", type=int, default=10, metavar="N", help="pages to pay for (default: 10)")
    add("--max-items", type=int, metavar="N", help="URLs to return (default: as --max-pages)")
    add("--depth", type=int, metavar="N", help="link steps to follow")
    add("--include", action="append", metavar="TEXT", help="only URLs with it; repeatable")
    add("--exclude", action="append", metavar="TEXT", help="no URLs with it; repeatable")
    add("--follow", action="append", metavar="TEXT", help="also pass through these; repeatable")
    add("--sitemap", action="store_true", help="also take what the site's sitemaps list")
    add("--submit", action="store_true", help="when it has ended, submit its indexable pages")


def _pages(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("site", help="its address or its id")
    add("--status", choices=["indexed", "not_indexed", "unknown"])
    add("--cause", help="why it cannot be indexed, such as noindex, or none")


def _spending(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--dry-run", action="store_true", help="show the cost, and charge nothing")
    add("--max-cost", type=credits, metavar="CREDITS", help="never spend more than this")
    add("--idempotency-key", metavar="KEY", help="a repeat with the same key is not paid again")


def _waiting(command: argparse.ArgumentParser) -> None:
    command.add_argument("--wait", action="store_true", help="wait until the work has ended")
    command.add_argument(
        "--timeout", type=seconds, metavar="SECONDS", help="wait at most this long"
    )


def _reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--format", choices=["markdown", "html"], help="of a page's content")
    add("--main-content", action="store_true", help="leave out navigation and the like")
    add("--render", choices=["auto", "always", "never"], help="whether a browser runs its scripts")
