from accounts import brands
from accounts.models import AgencyHost
from tests.dashboard.walk import ITS_RESELLER, PUBLIC, RESELLERS, SIGNED_IN, Route

LOGO = b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 2"><circle cx="1" cy="1" r="1" fill="teal"/></svg>'  # noqa: E501

ROUTES = [
    Route("customers", RESELLERS),
    Route("customer-new", RESELLERS),
    Route("customer-usage", RESELLERS),
    Route("customer-usage", RESELLERS, query="format=ndjson"),
    Route("branding", RESELLERS),
    Route("host-name", RESELLERS),
    Route("host-prove", ITS_RESELLER, post={}),
    Route("host-remove", ITS_RESELLER, post={}),
    Route("logo", PUBLIC),
    Route("customer", ITS_RESELLER),
    Route("customer", ITS_RESELLER, post={"amount": "5", "key": "once"}),
    Route("customer-edit", ITS_RESELLER),
    Route("customer-edit", ITS_RESELLER, post={"name": "Corrected"}),
    Route("customer-log", ITS_RESELLER),
    Route("customer-change", ITS_RESELLER, post={"change": "suspend"}),
    Route("invite", ITS_RESELLER, post={}),
    Route("switch", ITS_RESELLER, post={}),
    Route("switch-back", SIGNED_IN, post={}),
]


def furnish(account):
    brands.set_brand(account.reseller, '"><script>Northlight</script>', LOGO)
    host, _ = AgencyHost.objects.get_or_create(
        reseller=account.reseller, name="app.northlight.test"
    )
    return {
        "host_id": host.pk,
        "customer_id": account.pk,
        "public_id": brands.brand_of(account).public_id,
    }
