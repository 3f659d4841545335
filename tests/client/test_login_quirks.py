"""Logins at providers and servers that differ from the specification."""

import json
import re
import ssl
from contextlib import ExitStack
from urllib.parse import urlencode

import pytest
import trustme

from support.fakes import always, by_name, codes
from support.harness import ROOT, posix_only
from support.oauth import KEY, SECRET, Browser
from support.pasting import commands_in, paste
from support.provider import DEVICE_CODE, Reply, claims_of, require
from support.quirks import Quirks, QuirkyProvider, log_in_to_all
from support.terminal import Terminal

pytestmark = posix_only

NO_PKCE = {"code_challenge_methods_supported": None}
NO_REGISTRATION = {"registration_endpoint": None}
TOKEN_GRANTS = ("authorization_code", "refresh_token")
OWN_CLIENT = {"oauth": {"client_id": "127.0.0.1"}}
LOCALHOST_CLIENT = {"oauth": {"client_id": "localhost"}}
GRANT = {"oauth": {"grant": "client_credentials", "client_id": "ci", "client_secret_env_var": "SECRET"}}


@pytest.fixture
def configure(cli, web):
    """Starts a provider and a server for each `name=Quirks` or `name=(Quirks, entry)`. Returns the providers."""
    cli.env["SECRET"] = SECRET
    with ExitStack() as stack:

        def start(**cases):
            providers, entries = {}, {}
            for name, case in cases.items():
                quirks, entry = case if isinstance(case, tuple) else (case, {})
                providers[name] = stack.enter_context(QuirkyProvider(quirks))
                entries[name] = {"url": web(providers[name].guard).url, **entry}
            cli.servers(**entries)
            return providers

        yield start


def without(name):
    return lambda answer: {key: value for key, value in answer.items() if key != name}


def nested(answer):
    return {"ok": True, "authed_user": {"id": "U1", **answer, "token_type": "user"}}


def errors_of(result):
    return {name: server["error"] for name, server in by_name(result).items() if server["error"]}


def assert_each_refreshes(cli, providers):
    for provider in providers.values():
        provider.expire_tokens()
    assert codes(cli("connect", *providers, "--json")) == dict.fromkeys(providers)
    last_grants = {name: provider.control()["grants"][-1] for name, provider in providers.items()}
    assert last_grants == dict.fromkeys(providers, "refresh_token")


def test_what_is_safe_just_works_at_login_and_at_refresh(cli, configure, web):
    def refuses_the_address(request):
        return "127.0.0.1" in request["redirect_uris"][0]

    providers = configure(
        nested=Quirks(reshape=nested, wants_secret_by="client_secret_post"),
        form=Quirks(reshape=urlencode, wants_secret_by="client_secret_basic"),
        forbidden=Quirks(
            challenge=403, reshape=without("expires_in"), listed_issuer="ORIGIN/", metadata_issuer="ORIGIN"
        ),
        bare=Quirks(challenge="bare-403", reshape=without("expires_in")),
        localhost=(Quirks(metadata=NO_REGISTRATION), LOCALHOST_CLIENT),
        registers_localhost=Quirks(refuses_registration=refuses_the_address),
        registers_less=Quirks(refuses_registration=lambda request: "scope" in request),
        refresh=Quirks(refuses_resource_at=["refresh_token"], wants_secret_by="client_secret_basic"),
        empty=(Quirks(), {"headers": {"Authorization": "${KEY:-}"}}),
        bearer=(Quirks(), {"headers": {"authorization": "Bearer ${KEY:-}"}}),
    )
    locked, off = web(always(401)), web(always(401))
    others = {
        "open": {"url": web().url},
        "off": {"url": off.url, "enabled": False},
        "fixed": {"url": locked.url, "bearer_token_env_var": "SECRET"},
        "local": {"command": "never-started"},
    }
    cli.servers(**cli.entries(), **others)

    result = log_in_to_all(cli)
    assert {name: server["can_refresh"] for name, server in by_name(result).items()} == dict.fromkeys(
        providers, True
    )
    assert (locked.seen, off.seen) == ([], [])
    for name in ("localhost", "registers_localhost"):
        assert providers[name].authorizations[-1]["redirect_uri"].startswith("http://localhost:")
    assert_each_refreshes(cli, providers)
    assert cli("login", "--all").out == "No server needs a login.\n"
    assert "--all" in cli("login", code=2).err


def test_each_strict_failure_prints_one_line_that_mends_it(cli, configure):
    tenants = {"listed_issuer": "ORIGIN/organizations/v2.0", "metadata_issuer": "ORIGIN/{tenantid}/v2.0"}
    unknown_field = ("invalid_request", 'unknown field "resource"')
    providers = configure(
        several=(
            Quirks(
                **tenants,
                redirect_issuer="ORIGIN/72f9-88bf/v2.0",
                metadata=NO_PKCE,
                resource="api://0000-1111",
            ),
            OWN_CLIENT,
        ),
        # Bytes that are not UTF-8 must not hide the issuer from the check.
        parent=Quirks(listed_issuer="ORIGIN/app", metadata_issuer="ORIGIN", raw_metadata=b', "name": "\xff"'),
        iss=Quirks(redirect_issuer="ORIGIN/login"),
        redirect=Quirks(refuses_resource_at=["redirect", *TOKEN_GRANTS]),
        page=(Quirks(refuses_resource_at=["page", *TOKEN_GRANTS]), LOCALHOST_CLIENT),
        token=Quirks(
            refuses_resource_at=TOKEN_GRANTS,
            resource_error=unknown_field,
            wants_secret_by="client_secret_post",
        ),
        grant=(Quirks(refuses_resource_at=["client_credentials"]), GRANT),
    )
    origins = {name: provider.origin for name, provider in providers.items()}
    expected = dict.fromkeys(providers, ("oauth.send_resource=false",)) | {
        "several": (
            "oauth_resource=api://0000-1111",
            f"oauth.accept_issuer={origins['several']}/{{tenantid}}/v2.0",
            "oauth.assume_pkce=true",
        ),
        "parent": (f"oauth.accept_issuer={origins['parent']}",),
        "iss": (f"oauth.accept_issuer={origins['iss']}/login",),
    }
    failures = errors_of(log_in_to_all(cli, code=1))
    assert f'"{origins["iss"]}/login", not "{origins["iss"]}"' in failures["iss"]["message"]
    assert not any(provider.access_tokens for provider in providers.values())
    for name, assignments in expected.items():
        hint = failures[name]["hint"]
        assert (failures[name]["code"], commands_in(hint)) == ("oauth-failed", [["set", name, *assignments]])
        assert "\nthe risk: " in hint
        paste(cli, hint)

    grant = providers.pop("grant")
    assert by_name(log_in_to_all(cli)).keys() == providers.keys()
    assert grant.control()["grants"] == ["client_credentials"]
    assert_each_refreshes(cli, providers)
    assert "resource" not in providers["redirect"].token_forms[-1]


def test_a_servers_text_enters_no_command_and_some_checks_have_no_setting(cli, configure, web):
    hostile = "https://id.test/$(touch${IFS}x)`mcpctl set a url=b`\x1b[2J"
    providers = configure(
        metadata=Quirks(metadata_issuer=hostile, metadata=NO_PKCE),
        redirect=Quirks(redirect_issuer=hostile),
        variable=Quirks(metadata_issuer="https://id.test/${SECRET}"),
        resource=Quirks(resource=hostile),
        plain_pkce=(
            Quirks(metadata={"code_challenge_methods_supported": ["plain"]}),
            {"oauth": {"assume_pkce": True}},
        ),
        two_issuers=(
            Quirks(metadata_issuer="https://a.test", redirect_issuer="https://b.test"),
            {"oauth": {"accept_issuer": "https://a.test"}},
        ),
    )
    failures = errors_of(log_in_to_all(cli, code=1))
    assert failures.keys() == providers.keys()
    for name, failure in failures.items():
        assert commands_in(failure["message"] + failure["hint"]) == [], name
        assert "no setting" in failure["hint"], name
        assert not providers[name].token_forms, name

    header = 'Bearer error="insufficient_scope", scope="write $(id) a;b `id` --config=x"'
    cli.servers(scopes={"url": web(always(403, WWW_Authenticate=header)).url})
    message = cli.status("scopes", code=1)["error"]["message"]
    assert commands_in(message) == [["login", "scopes", "--scope", "write"]]


def test_a_terminal_is_offered_the_setting_and_the_default_is_no(cli, configure):
    def approve_next_url(terminal):
        terminal.expect("paste that page's URL here.")
        Browser().approve(re.findall(r"^  (http\S+)", terminal.text, re.M)[-1])

    configure(docs=Quirks(metadata=NO_PKCE, redirect_issuer="ORIGIN/login"))
    before = cli.config.read_bytes()
    with Terminal(cli, "login", "docs") as terminal:
        terminal.expect("[y/N]")
        terminal.type("")
        assert terminal.finish() == 1
    assert cli.config.read_bytes() == before

    with Terminal(cli, "login", "docs", "--no-browser") as terminal:
        terminal.expect("[y/N]")
        terminal.type("y")
        approve_next_url(terminal)
        # The wait for a pasted URL must not swallow this answer.
        terminal.expect("[y/N]")
        terminal.wait_until_idle()
        terminal.type("yes")
        approve_next_url(terminal)
        assert terminal.finish() == 0
    assert 'Logged in to "docs"' in terminal.text
    assert cli.entries()["docs"]["oauth"].keys() == {"assume_pkce", "accept_issuer"}


def serve_metadata_by_proxy(cli, web, providers):
    """Starts an HTTPS proxy that forwards nothing. It answers for each provider's listed issuer itself."""
    hosts = {provider.quirks.listed_issuer.split("/")[2]: provider for provider in providers.values()}
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(*hosts).configure_cert(tls)

    def route(handler, seen):
        if seen.verb != "CONNECT":
            return hosts[seen.headers["Host"]].serve(handler, seen)
        handler.send_response(200)
        handler.end_headers()
        with tls.wrap_socket(handler.connection, server_side=True) as tunnel:
            type(handler)(tunnel, handler.client_address, handler.server)
        return True

    ca_file = cli.write(cli.root / "ca.pem", authority.cert_pem.bytes())
    cli.env |= {"HTTPS_PROXY": web(route).origin, "SSL_CERT_FILE": str(ca_file)}


def test_known_providers_need_no_setting_and_vouch_for_no_other_host(cli, configure, web):
    entra = "https://login.microsoftonline.com"
    providers = configure(
        entra=(
            Quirks(
                f"{entra}/organizations/v2.0",
                f"{entra}/{{tenantid}}/v2.0",
                metadata=NO_PKCE | NO_REGISTRATION,
                refuses_resource_at=["redirect", *TOKEN_GRANTS],
            ),
            LOCALHOST_CLIENT,
        ),
        cognito=(Quirks("https://cognito-idp.eu-west-1.amazonaws.com/pool", metadata=NO_PKCE), OWN_CLIENT),
        google=(Quirks("https://accounts.google.com", refresh_needs=("access_type", "offline")), OWN_CLIENT),
        atlassian=Quirks("https://auth.atlassian.com/app", "https://auth.atlassian.com"),
        dropbox=Quirks("https://www.dropbox.com", refresh_needs=("token_access_type", "offline")),
        other_host=Quirks("https://login.microsoftonline.us/a", "https://login.microsoftonline.us.id.test/a"),
        impostor=Quirks("https://login.microsoftonline.com.id.test", f"{entra}/a", metadata=NO_PKCE),
    )
    serve_metadata_by_proxy(cli, web, providers)
    result = log_in_to_all(cli, code=1)

    failures = errors_of(result)
    assert {name: commands_in(failure["hint"])[0][2:] for name, failure in failures.items()} == {
        "other_host": ["oauth.accept_issuer=https://login.microsoftonline.us.id.test/a"],
        "impostor": [f"oauth.accept_issuer={entra}/a", "oauth.assume_pkce=true"],
    }
    told = re.findall(r"This provider is ([\w ]+), so mcpctl", result.err)
    assert sorted(told) == ["Amazon Cognito", "Atlassian", "Dropbox", "Google", *["Microsoft Entra"] * 2]
    assert providers["google"].authorizations[-1]["prompt"] == "consent"
    assert "offline_access" in providers["entra"].authorizations[-1]["scope"]
    assert "prompt" not in providers["entra"].authorizations[-1]
    assert "resource" in providers["dropbox"].authorizations[-1]
    assert_each_refreshes(cli, {name: each for name, each in providers.items() if name not in failures})


def test_a_secret_that_gets_a_bare_403_in_the_form_is_sent_in_the_header(cli, configure):
    own_client = {"oauth": {"client_id": "registered", "client_secret_env_var": "SECRET"}}
    providers = configure(ci=(Quirks(), GRANT), own=(Quirks(), own_client))
    for provider in providers.values():
        provider.endpoints["POST", "/token"] = lambda request, token=provider.token: (
            Reply(status=403) if "client_secret" in request.params else token(request)
        )
    log_in_to_all(cli)
    assert cli.status("ci")["state"] == "connected"
    assert_each_refreshes(cli, {"own": providers["own"]})
    assert cli.status("ci", env={"SECRET": "a-wrong-s3cret"}, code=1)["error"]["code"] == "oauth-failed"


def test_a_refused_assertion_names_the_setting_for_its_audience(cli, configure):
    key_file = cli.write(cli.root / "key.pem", KEY.as_pem(private=True))
    oauth = {"grant": "client_credentials", "client_id": "signed", "private_key_file": str(key_file)}
    provider = configure(ci=(Quirks(), {"oauth": oauth}))["ci"]

    def token(request):
        audience = claims_of(request.params["client_assertion"], KEY)["aud"]
        require(audience == f"{provider.origin}/token", "invalid_client", "no", 401)
        return provider.token(request)

    provider.endpoints["POST", "/token"] = token
    paste(cli, cli.status("ci", code=1)["error"]["hint"])
    assert cli.status("ci")["state"] == "connected"


def test_the_device_flow_sends_the_authorize_params(cli, configure):
    provider = configure(docs=(Quirks(), {"oauth": {"authorize_params": {"audience": "api"}}}))["docs"]
    asked = []
    provider.endpoints["POST", "/device/auth"] = lambda request: (
        asked.append(request.params) or provider.authorize_device(request)
    )
    log_in_to_all(cli, "--device")
    assert asked[0]["audience"] == "api"


def test_a_login_without_a_refresh_token_says_when_it_ends_and_what_to_set(cli, configure):
    providers = configure(
        parameter=Quirks(refresh_needs=("access_type", "offline")),
        scope=Quirks(refresh_needs=("scope", "offline_access"), scope="", reshape=without("expires_in")),
    )
    result = log_in_to_all(cli)
    assert [server["can_refresh"] for server in result.json["servers"]] == [False, False]
    with_time, without_time = [line for line in result.err.splitlines() if "no refresh token" in line]
    assert re.search(r"this login ends at \d{4}-\d\d-\d\d \d\d:\d\d", with_time)
    assert "this login ends when the provider ends it" in without_time
    for provider, warning in zip(providers.values(), (with_time, without_time), strict=True):
        paste(cli, warning)
        provider.expire_tokens()
    assert [server["can_refresh"] for server in log_in_to_all(cli).json["servers"]] == [True, True]


def test_a_challenge_to_a_call_leads_to_a_login_and_to_a_refresh(cli, configure):
    hidden = {"guards_only_calls": True, "resource_metadata_path": "/.well-known/for/echo"}
    providers = configure(header=Quirks(**hidden), result=Quirks(**hidden, challenge="result"))
    for name in providers:
        assert commands_in(cli("call", name, "echo", code=1).err)[0] == ["login", name]
    kept = [json.loads(path.read_bytes()) for path in cli.home.glob("mcpctl/logins/*.challenge.json")]
    assert [(each["version"], each["params"]["scope"]) for each in kept] == [(1, "read")] * 2

    assert by_name(log_in_to_all(cli)).keys() == providers.keys()
    for name, provider in providers.items():
        provider.expire_tokens()
        assert cli("call", name, "echo").out == "{}\n"
        assert provider.control()["grants"] == list(TOKEN_GRANTS)


def test_the_device_flow_bears_the_same_quirks(cli, configure):
    providers = configure(
        secret=Quirks(wants_secret_by="client_secret_basic", reshape=nested, metadata=NO_PKCE),
        resource=Quirks(refuses_resource_at=["device", DEVICE_CODE, "refresh_token"], reshape=urlencode),
    )
    (failure,) = errors_of(log_in_to_all(cli, "--device", code=1)).values()
    assert commands_in(failure["hint"]) == [["set", "resource", "oauth.send_resource=false"]]
    paste(cli, failure["hint"])
    log_in_to_all(cli, "--device")
    assert_each_refreshes(cli, providers)


def test_a_bare_401_without_metadata_asks_for_a_token(cli, web):
    server = web(
        lambda handler, seen: seen.headers["Authorization"] != "Bearer fixed" and handler.answer(401)
    )
    cli.servers(**{"my-notes": {"url": server.url}})
    failure = cli.status("my-notes", code=1)["error"]
    assert (failure["code"], failure["message"]) == (
        "auth-required",
        "the server wants a token, and offers no login",
    )
    assert cli("login", "my-notes", "--json", code=1).json["error"]["hint"] == failure["hint"]
    paste(cli, failure["hint"])
    assert cli.status("my-notes", env={"MY_NOTES_TOKEN": "fixed"})["state"] == "connected"


def test_plain_http_is_allowed_for_the_one_host_that_is_named(cli, configure, web):
    providers = configure(login=Quirks(), elsewhere=Quirks())
    providers["login"].origin, providers["elsewhere"].origin = "http://box.test:9000", "http://id.test"
    hosts = {
        "box.test:8123": lambda handler, seen: False,
        "box.test:8124": providers["login"].guard,
        "box.test:8125": providers["elsewhere"].guard,
        "box.test:9000": providers["login"].serve,
    }
    # The proxy answers for these hosts itself, and forwards nothing.
    proxy = web(lambda handler, seen: hosts.get(seen.headers["Host"], always(502))(handler, seen))
    cli.env["HTTP_PROXY"] = proxy.origin
    allowed, bearer = {"insecure_http_host": "box.test"}, {"bearer_token_env_var": "SECRET"}
    cli.servers(
        token={"url": "http://box.test:8123/mcp", **bearer},
        moved={"url": "http://box.test.id.test/mcp", **bearer, **allowed},
        login={"url": "http://box.test:8124/mcp", **allowed},
        elsewhere={"url": "http://box.test:8125/mcp", **allowed, "oauth": {"issuer": "http://id.test"}},
    )
    failures = errors_of(cli("connect", "token", "moved", "--json", code=1))
    assert ([failure["code"] for failure in failures.values()], proxy.seen) == (
        ["insecure-credentials"] * 2,
        [],
    )
    assert commands_in(failures["token"]["hint"]) == [["set", "token", "insecure_http_host=box.test"]]
    paste(cli, failures["token"]["hint"])

    def reachable(url):
        return url.replace("http://box.test:9000", providers["login"].web.origin)

    result = log_in_to_all(cli, code=1, reachable=reachable)
    assert codes(result) == {"login": None, "elsewhere": "insecure-credentials"}
    assert codes(cli("connect", "token", "login", "--json")) == {"token": None, "login": None}
    assert {seen.headers["Host"] for seen in proxy.seen} == hosts.keys()

    cli("set", "login", "--unset", "insecure_http_host")
    proxy.seen.clear()
    assert (cli.status("login", code=1)["error"]["code"], proxy.seen) == ("insecure-credentials", [])


# Each read is logged, and with KEYRING_GATE it waits until that file exists.
GATED_KEYRING = """
import os, time
from file_keyring import FileKeyring

class Keyring(FileKeyring):
    def get_password(self, service, username):
        with open(f"{self.path}.reads", "a", encoding="utf-8") as reads:
            reads.write(".")
        while not os.path.exists(os.environ.get("KEYRING_GATE", ".")):
            time.sleep(0.01)
        return super().get_password(service, username)
"""


def test_a_keyring_may_wait_for_the_user_and_is_asked_once_for_all_servers(cli, configure):
    providers = configure(one=Quirks(), two=Quirks())
    cli.write(cli.root / "gated.py", GATED_KEYRING)
    cli.env |= {
        "PYTHONPATH": f"{cli.root}:{ROOT / 'tests' / 'release'}",
        "PYTHON_KEYRING_BACKEND": "gated.Keyring",
        "KEYRING_FILE": str(cli.root / "keys"),
    }
    assert [server["encrypted"] for server in log_in_to_all(cli).json["servers"]] == [True, True]
    reads, gate = cli.write(cli.root / "keys.reads", ""), cli.root / "clicked"
    cli.env["KEYRING_GATE"] = str(gate)

    result = cli("connect", "--json", env={"MCPCTL_KEYRING_TIMEOUT": "1"}, code=1)
    assert (codes(result), reads.read_text("utf-8")) == (dict.fromkeys(providers, "keyring-timeout"), ".")
    with Terminal(cli, "connect") as terminal:
        terminal.expect("Waiting up to 120 s for the OS keyring")
        gate.touch()
        assert terminal.finish() == 0


def test_a_relaxing_setting_is_neither_imported_nor_exported(cli):
    oauth = {"assume_pkce": True, "accept_issuer": "https://id.test", "send_resource": False}
    entry = {
        "url": "https://mcp.test/mcp",
        "insecure_http_host": "mcp.test",
        "oauth": {"client_id": "c", **oauth},
    }
    keys = ["insecure_http_host", *(f"oauth.{key}" for key in oauth)]
    for folder, root in ((".codewhale", "servers"), (".cursor", "mcpServers")):
        cli.servers()
        file = cli.write(cli.root / "theirs" / folder / "mcp.json", json.dumps({root: {"docs": entry}}))
        said = cli("import", file).text
        assert not any(key.removeprefix("oauth.") in cli.config.read_text("utf-8") for key in keys)
        assert (list(cli.entries()), "insecure_http_host" in said) == (["docs"], True)

    cli.servers(docs=entry)
    result = cli("export", "claude-code")
    for key in keys:
        assert f'cannot express "{key}"' in result.err
        assert key.removeprefix("oauth.") not in result.out
