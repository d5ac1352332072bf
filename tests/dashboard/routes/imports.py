from tests.dashboard.walk import FAMILY, HOSTILE, PAYER, PRIVATE, SIGNED_IN, Route
from tests.imports.support import previewed

ROUTES = [
    Route("imports", SIGNED_IN),
    Route("import-upload", SIGNED_IN),
    Route("import-upload", SIGNED_IN, post={}),
    Route("import", FAMILY),
    Route("import-columns", PAYER, post={"columns": "1"}),
    Route("import-review", PAYER, post={"wish": "keep"}),
    Route("import-confirm", PAYER, post={"spread_days": "7", "max_cost": "100"}),
    Route("import-cancel", FAMILY, post={}),
]


def furnish(account):
    site = f"https://example.com/{PRIVATE}"
    table = f"From\tTo <script>\n{site}/from\t{site}/to\n{site}/from\t<script>{PRIVATE}\n"
    previewed(account, "no URLs", HOSTILE)
    return {"import_id": previewed(account, table, HOSTILE, columns=["all"]).pk}
