"""One login at a company's identity provider, exchanged for each server's token."""

import time

import pytest
from joserfc import jwt

from support.fakes import codes
from support.harness import posix_only
from support.oauth import CLIENTS, KEY, SECRET, Browser, Guard, Login, log_in
from support.provider import DEVICE_CODE, JWT_BEARER, Provider, Reply, claims_of, new_grant, require
from support.quirks import log_in_to_all

pytestmark = posix_only

EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
TOKEN_TYPE = "urn:ietf:params:oauth:token-type:"
DESKTOP = {
    "client_id": "desktop",
    "client_secret": SECRET,
    "application_type": "native",
    "grant_types": ["authorization_code", "refresh_token", DEVICE_CODE, EXCHANGE],
    "redirect_uris": ["http://127.0.0.1/callback"],
}


def signed(**claims):
    return jwt.encode({"alg": "RS256"}, claims, KEY)


class Company(Provider):
    def __init__(self):
        super().__init__([DESKTOP], KEY)
        self.id_token_seconds, self.refreshes_id_token = 600, True
        self.issued_type, self.denied, self.subject_types = "id-jag", [], []

    def token(self, request):
        params = request.params
        if params["grant_type"] == EXCHANGE:
            return self.exchange(self.authenticate(request), params)
        answer = super().token(request).body
        if params["grant_type"] != "refresh_token" or self.refreshes_id_token:
            answer["id_token"] = signed(aud="desktop", exp=int(time.time()) + self.id_token_seconds)
        return Reply(answer)

    def exchange(self, client, params):
        kind, subject = params["subject_token_type"].removeprefix(TOKEN_TYPE), params["subject_token"]
        is_known = claims_of(subject, KEY) if kind == "id_token" else self.refresh_tokens[subject].active
        require(is_known, "invalid_grant", "unknown subject")
        require(params["resource"] not in self.denied, "invalid_target", "not for your group")
        self.subject_types.append(kind)
        grant = signed(aud=params["audience"], resource=params["resource"], scope=params.get("scope", ""))
        issued = TOKEN_TYPE + self.issued_type
        return Reply({"access_token": grant, "issued_token_type": issued, "token_type": "N_A"})


class ServersProvider(Provider):
    def __init__(self):
        super().__init__([CLIENTS[0] | {"grant_types": [JWT_BEARER]}], KEY)

    def workload_grant(self, client, params):
        claims = claims_of(params["assertion"], KEY)
        require(claims.get("aud") == self.issuer, "invalid_grant", "not for this provider")
        return new_grant(client, claims)

    def expire_tokens(self):
        for token in self.access_tokens.values():
            token.spent = True


@pytest.fixture
def company():
    with Company() as started:
        yield started


@pytest.fixture
def own():
    with ServersProvider() as started:
        yield started


@pytest.fixture(autouse=True)
def entries(cli, web, company, own):
    cli.env["SECRET"] = SECRET
    oauth = {"client_id": "ci", "client_secret_env_var": "SECRET", "idp_client_secret_env_var": "SECRET"}
    oauth |= {"idp_issuer": company.issuer, "idp_client_id": "desktop"}
    entries = {name: {"url": web(Guard(own)).url, "oauth": oauth} for name in ("docs", "wiki")}
    cli.servers(**entries)
    return entries


def stored(cli):
    return list((cli.home / "mcpctl" / "logins").glob("*/"))


def test_one_login_serves_every_server_until_logout(cli, company, own):
    assert cli.status("wiki", code=1)["error"]["code"] == "auth-required"
    asked = log_in(cli, "docs").asked
    assert (asked["scope"], asked.get("resource")) == ("openid offline_access", None)
    assert codes(cli("connect", "docs", "wiki", "--json")) == {"docs": None, "wiki": None}
    assert company.control()["grants"] == ["authorization_code"]
    tokens = [cli("token", name).out.strip() for name in ("docs", "wiki")]
    assert len(set(tokens)) == len(company.subject_types) == 2

    done = cli("logout", "wiki", "--json").json
    assert (done["revoked"], done["shared_with"]) == (True, ["docs"])
    assert not any(token.active for token in company.refresh_tokens.values())
    assert not any(own.introspect(token)["active"] for token in tokens)
    assert not stored(cli)
    assert cli.status("docs", code=1)["error"]["code"] == "auth-required"


def test_login_to_all_opens_one_page(cli, company):
    assert len(log_in_to_all(cli).json["servers"]) == 2
    assert company.control()["grants"] == ["authorization_code"]


def test_the_device_flow_logs_in_to_the_company(cli):
    with Login(cli, "docs", "--device") as login:
        Browser().approve(login.url)
        login.finish()
    assert cli.status("wiki")["state"] == "connected"


def test_a_fresh_token_needs_neither_the_sdk_nor_authlib(cli):
    log_in(cli, "docs")
    lines = cli("token", "docs", env={"PYTHONPROFILEIMPORTTIME": "1"}).err.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "mcpctl.client.auth.token_source" in imported
    assert not imported & {"mcp", "authlib"}


@pytest.mark.parametrize("subject", ["id_token", "refresh_token"])
def test_an_old_id_token_is_refreshed(cli, company, own, subject):
    company.id_token_seconds, company.refreshes_id_token = 0, False
    log_in(cli, "docs")
    company.id_token_seconds, company.refreshes_id_token = 600, subject == "id_token"
    company.control(grants=[])
    own.expire_tokens()
    assert cli.status("docs")["state"] == "connected"
    assert (company.control()["grants"], company.subject_types[-1]) == (["refresh_token"], subject)


def test_a_login_that_the_company_ended_is_made_again(cli, company):
    company.id_token_seconds = 0
    log_in(cli, "docs")
    for token in company.refresh_tokens.values():
        token.grant.revoked = True
    assert cli.status("wiki", code=1)["error"]["code"] == "auth-required"
    log_in(cli, "wiki")
    assert cli.status("docs")["state"] == "connected"


def test_a_denied_server_and_an_outage_say_so_and_keep_the_login(cli, company, entries):
    log_in(cli, "docs")
    company.denied.append(entries["wiki"]["url"])
    error = cli("login", "wiki", "--json", code=1).json["error"]
    assert "not for your group" in error["message"]
    assert "administrator" in error["hint"]
    company.control(down=True)
    assert cli.status("wiki", code=1)["error"]["code"] == "provider-unavailable"
    assert cli.status("docs")["state"] == "connected"


def test_only_an_id_jag_goes_to_the_servers_provider(cli, company, own):
    log_in(cli, "docs")
    company.issued_type = "access_token"
    assert "no ID-JAG" in cli("token", "wiki", code=1).err
    assert own.control()["token_requests"] == 1


def test_a_server_that_wants_more_scopes_gets_them_without_a_login(cli, web, own, entries):
    cli.servers(docs=entries["docs"] | {"url": web(Guard(own, "write")).url, "scopes": ["read"]})
    log_in(cli, "docs")
    assert cli.status("docs")["state"] == "connected"


def test_the_login_goes_with_the_last_server_that_names_it(cli):
    log_in(cli, "docs")
    cli("remove", "docs")
    assert cli.status("wiki")["state"] == "connected"
    cli("remove", "wiki")
    assert not stored(cli)


def test_a_refused_client_is_named_by_its_setting(cli, entries):
    entries["wiki"]["oauth"] = entries["wiki"]["oauth"] | {"client_id": "unknown"}
    cli.servers(**entries)
    log_in(cli, "docs")
    assert "check oauth.client_id" in cli.status("wiki", code=1)["error"]["hint"]


@pytest.mark.parametrize("written", ["id.test/a", "https://id.test/a/.well-known/openid-configuration"])
def test_another_form_of_the_issuer_gets_the_line_that_corrects_it(cli, entries, written):
    entries["docs"]["oauth"]["idp_issuer"] = written
    cli.servers(**entries)
    assert "oauth.idp_issuer=https://id.test/a`" in cli("login", "docs", code=1).err
