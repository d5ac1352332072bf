"""Links that work a site instead of leading to a page: replying, signing in, filling a cart."""

import re

_PATH = re.compile(
    # Cloudflare's own endpoints, then WordPress's.
    r"^/cdn-cgi/"
    r"|/(?:wp-admin|wp-json)(?:/|$)|/(?:wp-login|wp-signup|wp-trackback|wp-cron|xmlrpc)\.php$"
    r"|/comment/reply/(?:node/)?[0-9]"
    # Shopify's, then Magento's, whose `uenc` holds the address to come back to.
    r"|/cart/(?:add|change|clear|update|delete|remove)(?:/|\.js$|$)|/customer_authentication/"
    r"|/wishlist/index/add/|/product_compare/|/uenc/|/account/login/referer/"
    r"|^(?:/(?:accounts?|users?|customer|auth|my-account))*/(?:log|sign)[-_]?out/?$"
)
_PARAMETER = re.compile(
    r"(?:^|&)(?:"
    r"(?:replytocom|like_comment|_wpnonce|rest_route|add[-_]to[-_](?:cart|wishlist|compare)"
    r"|remove_item|undo_item|wc-ajax|form_key)="
    r"|(?:share=(?:facebook|twitter|x|linkedin|email|pinterest|reddit|tumblr|pocket|telegram"
    r"|mastodon|bluesky|jetpack-whatsapp)"
    r"|(?:ve)?action=(?:edit|history|log(?:in|out)|add_?to_?cart|buy_now)"
    r"|route=(?:checkout/cart|account/wishlist|product/compare)(?:/|%2F|\.)add)(?:&|$))",
    re.IGNORECASE,
)
_ORDER = re.compile(
    r"(?:^|&)(?:orderby|sort_by|product_list_(?:order|dir|mode|limit))=", re.IGNORECASE
)
_SIGN_IN = re.compile(r"/(?:log|sign)[-_]?in(?:/|\.\w+)?$")
_WAY_BACK = re.compile(r"(?:^|&)(?:next|destination|back|re(?:turn|direct)\w*)=", re.IGNORECASE)


def is_machinery(url: str, holder: str) -> bool:
    """`holder` is the page that links to it."""
    address, _, query = url.partition("?")
    if _PATH.search("/" + address.split("/", 3)[3]):
        return True
    if address.removesuffix("/") == f"{holder.removesuffix('/')}/trackback":
        return True
    return bool(query) and bool(
        _PARAMETER.search(query)
        or (_ORDER.search(query) and address == holder.partition("?")[0])  # The same list, sorted.
        or (_SIGN_IN.search(address) and _WAY_BACK.search(query))  # One for each page of the site.
    )
