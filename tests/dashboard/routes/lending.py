from providers.adapter import CoveredSite, CredentialCheck
from providers.connections import checks
from providers.connections.lending import loans
from providers.connections.setup import add_provider
from providers.models import Credential, Provider
from tests.dashboard.walk import HOSTILE, ITS_RESELLER, RESELLERS, Route
from tests.support.stores import free_port

ROUTES = [
    Route("lending", RESELLERS),
    Route("lending", RESELLERS, query="overlaps=on"),
    Route("lending-take-back", RESELLERS, post={"ids": "1"}),
    Route("lend", ITS_RESELLER),
    Route("lend", ITS_RESELLER, post={"hosts": "free.example"}),
    Route("lending-replace-copies", ITS_RESELLER, post={}),
]


def furnish(account):
    agency = account.reseller
    provider = Provider.objects.filter(kind="google", for_customers=True).first()
    provider = provider or add_provider("google", {"endpoint": f"http://127.0.0.1:{free_port()}"})
    credential = Credential.objects.create(account=agency, provider=provider, name=HOSTILE)
    host = f"lent-{credential.pk}.example"
    covered = [CoveredSite("lent", f"https://{host}/"), CoveredSite("free", "free.example")]
    checks.record(credential, CredentialCheck(True, "It works, and covers 2 sites.", covered))
    loans.lend(credential, [loans.Wish(host, account.pk)], agency)
    return {"lent_id": credential.pk}
