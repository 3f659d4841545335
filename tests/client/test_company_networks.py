"""Certificates, proxies and access gates."""

import asyncio
import base64
import json
import socketserver
import ssl
import sys
import threading
import urllib.request
from datetime import UTC, datetime

import httpx2
import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from mcpctl.client.transports import proxies
from support.fakes import always, by_name, codes, either, on
from support.oauth import expired_login, log_in
from support.provider import Refusal, Reply
from support.wire import Wire

EXPIRED = {"not_before": datetime(2020, 1, 1, tzinfo=UTC), "not_after": datetime(2021, 1, 1, tzinfo=UTC)}
PASSWORD = "open-sesame-42"
GRANT = {"grant": "client_credentials", "client_id": "ci", "client_secret_env_var": "SECRET"}


class Company:
    def __init__(self, cli):
        self.cli, self.ca = cli, trustme.CA()
        self.ca_file = self.file("ca", self.ca.cert_pem.bytes())

    def file(self, name, content):
        return str(self.cli.write(self.cli.root / f"{name}.pem", content))

    def context(self, asks=True, newest=ssl.TLSVersion.TLSv1_3, **dates):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.ca.issue_cert("127.0.0.1", **dates).configure_cert(context)
        self.ca.configure_trust(context)
        context.verify_mode, context.maximum_version = ssl.CERT_REQUIRED if asks else ssl.CERT_NONE, newest
        return context

    def settings(self, name="me", issuer=None, password=None, **options):
        issued = (issuer or self.ca).issue_cert("me.test", **options)
        key = issued.private_key_pem.bytes()
        if password:
            key = serialization.load_pem_private_key(key, None).private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.PKCS8,
                serialization.BestAvailableEncryption(password.encode()),
            )
        return {
            "ca_file": self.ca_file,
            "client_cert": self.file(name, issued.cert_chain_pems[0].bytes()),
            "client_key": self.file(f"{name}-key", key),
        }


@pytest.fixture
def company(cli):
    return Company(cli)


def oauth(issuer=None, gate=None, refusal=None):
    """A server that is its own provider unless `issuer` is one. It takes only the tokens in `valid`."""

    def serve(handler, seen):
        origin = handler.server.origin
        if gate and seen.headers["X-Gate"] != gate:
            return handler.answer(403)
        if "oauth-protected-resource" in seen.path:
            return handler.answer(
                200, {"resource": f"{origin}/mcp", "authorization_servers": [issuer or origin]}
            )
        if ".well-known" in seen.path:
            endpoints = {"token_endpoint": f"{origin}/token", "authorization_endpoint": f"{origin}/auth"}
            return handler.answer(200, {"issuer": origin, "response_types_supported": ["code"], **endpoints})
        if seen.path == "/token":
            count = sum(each.path == "/token" for each in handler.server.seen)
            return handler.answer(200, {"access_token": f"token-{count}", "token_type": "Bearer"})
        if not seen.headers["Authorization"]:
            return handler.answer(401, WWW_Authenticate="Bearer")
        is_stale = seen.step == "tools/list" and seen.headers["Authorization"] == "Bearer token-1"
        return refusal and is_stale and refusal(handler, seen)

    return serve


def rpc_refusal(code, message):
    error = {"jsonrpc": "2.0", "error": {"code": code, "message": message}}
    return lambda handler, seen: handler.answer(200, error | {"id": seen.message["id"]})


def test_certificates_hold_on_each_transport_and_for_no_other_server(cli, web, company):
    tls, url = company.settings(), web(tls=company.context()).url
    cli.servers(
        http={"url": url, "tls": tls},
        sse={"url": web(tls=company.context(), sse=405).url, "tls": tls},
        other={"url": url},
        only_ca={"url": url, "tls": {"ca_file": company.ca_file}},
    )
    found = codes(cli("connect", "--json", code=1))
    assert found == {"http": None, "sse": None, "other": "tls", "only_ca": "tls"}


def test_the_proxy_reaches_a_server_with_its_certificates(cli, web, company):
    server = web(tls=company.context())
    cli.servers(s={"url": server.url, "tls": company.settings()})
    with Wire(cli.start("proxy", "s")) as client:
        assert client.names() == ["echo"]
        assert "through" in client.text("echo", text="through")
    assert len(server.requests("tools/call")) == 1


def test_each_certificate_fault_has_its_own_message(cli, web, company):
    url, good, only_ca = web(tls=company.context()).url, company.settings(), {"ca_file": company.ca_file}
    locked = company.settings("locked", password=PASSWORD)
    rsa_key = company.settings("rsa", key_type=trustme.KeyType.RSA)["client_key"]
    nginx = always(400, "<title>400 No required SSL certificate was sent</title>", "text/html")
    cases = [
        (url, only_ca, "asks for a client certificate"),
        (web(tls=company.context(newest=ssl.TLSVersion.TLSv1_2)).url, only_ca, "asks for a client"),
        (web(nginx, tls=company.context(asks=False)).url, only_ca, "asks for a client"),
        (web(tls=company.context(**EXPIRED)).url, good, "has expired"),
        (url, company.settings("old", **EXPIRED), "expired on 2021-01-01"),
        (url, company.settings("foreign", trustme.CA()), "rejected the client certificate"),
        (url, good | {"client_key": company.settings("other")["client_key"]}, "does not match"),
        (url, good | {"client_key": rsa_key}, "does not match"),
        (url, good | {"client_key": company.ca_file}, "holds no private key"),
        (url, good | {"client_cert": rsa_key}, "holds no certificate"),
        (url, good | {"client_cert": "missing.pem"}, "does not exist"),
        (url, locked, "needs a password"),
        (url, locked | {"client_key_password_env_var": "WRONG"}, "password in WRONG does not open"),
    ]
    cli.servers(**{f"s{n}": {"url": url, "tls": tls} for n, (url, tls, _) in enumerate(cases)})
    found = by_name(cli("connect", "--json", code=1, env={"WRONG": "not-the-password"}))
    for n, (_, _, words) in enumerate(cases):
        assert words in found[f"s{n}"]["error"]["message"], n


@pytest.mark.parametrize("newest", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_server_that_hangs_up_without_an_alert_is_still_understood(cli, company, newest):
    """Python's asyncio does so, and with it uvicorn."""

    async def connect():
        listening = asyncio.start_server(print, "127.0.0.1", 0, ssl=company.context(newest=newest))
        async with await listening as server:
            url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}/mcp"
            cli.servers(
                none={"url": url, "tls": {"ca_file": company.ca_file}},
                foreign={"url": url, "tls": company.settings("foreign", trustme.CA())},
            )
            return by_name(await asyncio.to_thread(cli, "connect", "--json", code=1))

    found = asyncio.run(connect())
    assert found["none"]["error"]["code"] == found["foreign"]["error"]["code"] == "tls"
    assert "asks for a client certificate" in found["none"]["error"]["message"]
    assert "tls.client_cert=FILE" in found["none"]["error"]["hint"]
    assert "rejected the client certificate" in found["foreign"]["error"]["message"]


def test_a_server_that_hangs_up_on_the_request_is_not_said_to_want_a_certificate(cli, web, company):
    def hang_up(handler, seen):
        handler.close_connection = True
        return True

    server = web(hang_up, tls=company.context(asks=False))
    cli.servers(s={"url": server.url, "tls": {"ca_file": company.ca_file}})
    assert cli.status("s", code=1)["error"]["code"] == "disconnected"
    assert set(server.steps) <= {"server/discover", "initialize"}


def test_an_untrusted_proxy_is_not_blamed_on_the_server(cli, web, company):
    cli.servers(s={"url": "https://mcp.test/mcp"})
    error = cli.status("s", code=1, env={"https_proxy": web(tls=company.context(asks=False)).origin})["error"]
    assert "handshake with the proxy 127.0.0.1 failed" in error["message"]


def test_add_takes_certificates_and_the_password_comes_from_the_store(cli, web, company):
    tls = company.settings(password=PASSWORD) | {"client_key_password_env_var": "KEY_PASSWORD"}
    flags = [f"--tls-{key.replace('_', '-')}={value}" for key, value in tls.items()]
    cli("add", "s", "--url", web(tls=company.context()).url, *flags)
    cli("secret", "set", "KEY_PASSWORD", stdin=PASSWORD)
    assert cli.status("s")["state"] == "connected"


def test_another_ca_ends_a_grant(cli, web, company):
    entry = {"url": web(tls=company.context(asks=False)).url, "bearer_token_env_var": "TOKEN"}
    cli.servers(s=entry)
    cli("secret", "set", "TOKEN", stdin=PASSWORD)
    cli.servers(s=entry | {"tls": {"ca_file": company.ca_file}})
    assert cli.status("s", code=1)["error"]["code"] == "secret-not-allowed"


def test_other_clients_get_a_proxy_entry_and_codewhale_a_warning(cli, company):
    cli.servers(s={"url": "https://mcp.test/mcp", "tls": company.settings()})
    cli("sync", "cursor")
    assert (
        "proxy" in json.loads((cli.home.parent / ".cursor/mcp.json").read_text())["mcpServers"]["s"]["args"]
    )
    assert any('ignores "tls"' in each["message"] for each in cli("validate", "--json").json["diagnostics"])


def test_a_ca_need_not_be_a_root(cli, web, company):
    company.ca = company.ca.create_child_ca()
    tls = {"ca_file": company.file("child", company.ca.cert_pem.bytes())}
    cli.servers(s={"url": web(tls=company.context(asks=False)).url, "tls": tls})
    assert cli.status("s")["state"] == "connected"


def test_a_ca_needs_no_key_usage(cli, web, company):
    """Python 3.13 and later refuse such a CA by default."""
    key = serialization.load_pem_private_key(company.ca.private_key_pem.bytes(), None)
    full = x509.load_pem_x509_certificate(company.ca.cert_pem.bytes())
    dates = full.not_valid_before_utc, full.not_valid_after_utc
    bare = x509.CertificateBuilder(full.issuer, full.subject, key.public_key(), 1, *dates)
    bare = bare.add_extension(x509.BasicConstraints(True, None), False).sign(key, hashes.SHA256())
    ca_file = company.file("bare", bare.public_bytes(serialization.Encoding.PEM))
    cli.servers(s={"url": web(tls=company.context(asks=False)).url})
    assert cli.status("s", "--ca-file", ca_file)["state"] == "connected"
    assert cli.status("s", env={"SSL_CERT_FILE": ca_file})["state"] == "connected"


def test_the_provider_gets_the_certificate_but_only_the_same_origin_the_headers(cli, web, company):
    provider = web(oauth(), tls=company.context())
    entry = {"oauth": GRANT, "env_headers": {"X-Gate": "GATE"}, "tls": company.settings()}
    cli.servers(
        same={"url": web(oauth(gate="pass-1234"), tls=company.context()).url, **entry},
        apart={"url": web(oauth(provider.origin, "pass-1234"), tls=company.context()).url, **entry},
    )
    cli("connect", env={"SECRET": PASSWORD, "GATE": "pass-1234"})
    assert {seen.headers["X-Gate"] for seen in provider.seen} == {None}


@pytest.mark.parametrize("status", [401, 403])
def test_a_proxy_refreshes_its_token_with_a_gates_rotated_key(cli, web, status):
    key_file, expired = cli.write(cli.root / "gate", "gate-one-123456"), set()

    def gate(handler, seen):
        if seen.headers["X-Gate"] != key_file.read_text("utf-8"):
            return handler.answer(status, "<html>No entry</html>", "text/html")
        return seen.headers["Authorization"] in expired and handler.answer(401, WWW_Authenticate="Bearer")

    server = web(either(gate, oauth()))
    cli.servers(s={"url": server.url, "oauth": GRANT, "env_headers": {"X-Gate": "GATE"}})
    cli("secret", "set", "GATE", "--", sys.executable, "-c", f"print(open({str(key_file)!r}).read())")
    with Wire(cli.start("proxy", "s", env={"SECRET": PASSWORD})) as client:
        assert client.text("echo") == "{}"
        cli.write(key_file, "gate-two-654321")
        assert client.text("echo") == "{}"
        expired.add(server.requests("tools/call")[-1].headers["Authorization"])
        assert client.text("echo") == "{}"


def test_a_gate_that_hides_the_metadata_is_named(cli, web):
    cli.servers(s={"url": web(oauth(gate="pass-1234")).url, "oauth": GRANT})
    error = cli.status("s", code=1, env={"SECRET": PASSWORD})["error"]
    assert "HTTP 403" in error["message"]
    assert "env_headers.HEADER=VAR" in error["hint"]


def test_a_secret_reaches_a_provider_that_does_not_unescape_the_header(cli, web):
    secret = "open+sesame/42="
    wanted = "Basic " + base64.b64encode(f"ci:{secret}".encode()).decode()

    def check(handler, seen):
        return seen.path == "/token" and seen.headers["Authorization"] != wanted and handler.answer(403)

    cli.servers(s={"url": web(either(check, oauth())).url, "oauth": GRANT})
    assert cli.status("s", env={"SECRET": secret})["state"] == "connected"


def test_a_demand_for_a_login_renews_the_token_in_any_status(cli, web):
    refusals = [
        always(302, Location="https://gate.test/x", WWW_Authenticate="Cloudflare-Access"),
        always(302, Location="https://gate.test/x?client_id=a&response_type=code"),
        always(307, Location="/oauth2/sign_in"),
        always(500, WWW_Authenticate='Bearer error="invalid_token"'),
        always(403, x_amzn_remapped_www_authenticate="Bearer"),
        always(400, {"error": "invalid_token"}),
        always(302, Location="https://gate.test/?rd=https%3A%2F%2Fmcp.test%2Fmcp"),
        always(303, Location="/Account/Login.aspx"),
        always(440),
        always(400, {"error": {"code": "invalid_token"}}),
        always(403, {"message": "The security token included in the request is expired"}),
        always(200, {"error": "invalid_token"}),
        rpc_refusal(-32001, "Unauthorized"),
        rpc_refusal(401, "who are you?"),
    ]
    servers = [web(oauth(refusal=refusal)) for refusal in refusals]
    cli.servers(**{f"s{n}": {"url": each.url, "oauth": GRANT} for n, each in enumerate(servers)})
    cli("connect", env={"SECRET": PASSWORD})
    assert {each.requests("tools/list")[-1].headers["Authorization"] for each in servers} == {
        "Bearer token-2"
    }


@pytest.mark.parametrize(
    ("code", "message", "failure", "calls"),
    [
        (-32000, "Token has expired.", "oauth-failed", 2),
        (-32603, "Token has expired.", "server-error", 1),
        (-32000, "Jira says: token expired", "server-error", 1),
    ],
)
def test_a_call_is_sent_again_once_and_only_if_the_token_was_refused(cli, web, code, message, failure, calls):
    server = web(either(oauth(), on("tools/call", rpc_refusal(code, message))))
    cli.servers(s={"url": server.url, "oauth": GRANT})
    result = cli("call", "s", "echo", "text=a", "--yes", "--json", code=1, env={"SECRET": PASSWORD})
    assert (result.json["error"]["code"], len(server.requests("tools/call"))) == (failure, calls)


@pytest.mark.usefixtures("docs")
def test_each_of_many_rejected_tokens_is_refreshed(cli, provider, guard):
    log_in(cli, "docs")
    for _ in range(5):
        guard.rejected.add(provider.control()["last_token"])
        assert cli.status("docs")["state"] == "connected"


@pytest.mark.usefixtures("docs")
@pytest.mark.parametrize(
    ("status", "error", "code"),
    [
        (200, "invalid_grant", "auth-required"),
        (403, "login_required", "auth-required"),
        (500, "invalid_grant", "auth-required"),
        (500, "server_error", "provider-unavailable"),
    ],
)
def test_a_refused_refresh_is_told_from_an_outage_in_any_status(cli, provider, status, error, code):
    def refuse(client, params):
        raise Refusal(error, "not now", status)

    expired_login(cli, provider)
    provider.grant_types["refresh_token"] = refuse
    assert cli.status("docs", code=1)["error"]["code"] == code


@pytest.mark.usefixtures("docs")
@pytest.mark.parametrize(
    "reply",
    [
        Reply(status=302, headers={"Location": "/maintenance.html"}),
        Reply(status=307, headers={"Location": "/moved"}),
        Reply("<html>Back soon</html>", 400),
    ],
    ids=lambda reply: str(reply.status),
)
def test_a_web_page_in_place_of_a_refresh_is_an_outage(cli, provider, guard, reply):
    log_in(cli, "docs")
    guard.rejected.add(provider.control()["last_token"])
    provider.endpoints["POST", "/token"] = lambda _request: reply
    provider.endpoints["POST", "/moved"] = lambda _request: Reply("<html>Back soon</html>", 405)
    assert cli.status("docs", code=1)["error"]["code"] == "provider-unavailable"


def test_an_sse_server_is_found_whatever_it_does_with_a_post(cli, web):
    def hang_up(handler, seen):
        handler.close_connection = True
        return True

    def open_stream(handler, seen):
        return handler.stream("event: endpoint\ndata: /messages\n\n", keep_open=True)

    def sse_server(act):
        return web(
            lambda handler, seen: "/messages" not in seen.path and seen.message and act(handler, seen), 405
        )

    unnamed = [always(202), always(422), always(200, "<html>", "text/html"), open_stream]
    urls = [sse_server(act).url for act in unnamed]
    urls += [f"{sse_server(act).origin}/sse" for act in (always(200), always(403), hang_up)]
    cli.servers(**{f"s{n}": {"url": url} for n, url in enumerate(urls)})
    assert {each["transport"] for each in by_name(cli("connect", "--json")).values()} == {"sse"}


def test_a_server_that_has_left_sse_gets_the_line_that_follows_it(cli, web):
    cli.servers(s={"url": web().url, "transport": "sse"})
    assert "mcpctl set s transport=http" in cli.status("s", code=1)["error"]["hint"]


def test_a_gate_without_oauth_is_named(cli, web):
    cli.servers(s={"url": web(always(302, Location="https://gate.test/login")).url})
    assert "access gate wants a login at gate.test" in cli.status("s", code=1)["error"]["message"]


def test_gnomes_socks_proxy_is_spoken_to_as_socks5(cli, web):
    server, asked = web(), []

    class Socks(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(16)
            self.request.sendall(b"\5\0")
            asked.append(self.request.recv(300)[5:-2])
            self.request.sendall(b"\5\0\0\1" + bytes(6))
            server.finish_request(self.request, self.client_address)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as socks:
        threading.Thread(target=socks.serve_forever, args=(0.01,), daemon=True).start()
        cli.servers(far={"url": "http://mcp.test/mcp"}, near={"url": server.url})
        try:
            cli("connect", env={"all_proxy": f"socks://127.0.0.1:{socks.server_address[1]}/"})
        finally:
            socks.shutdown()
    assert set(asked) == {b"mcp.test"}


def test_a_proxy_that_wants_a_password_says_where_it_goes(cli, web):
    cli.servers(s={"url": "https://mcp.test/mcp"})
    assert (
        "user and password"
        in cli.status("s", code=1, env={"https_proxy": web(always(407)).origin})["error"]["hint"]
    )


def proxy_for(monkeypatch, url, settings, of_system=False):
    monkeypatch.setattr(urllib.request, "getproxies", lambda: settings)
    monkeypatch.setattr(urllib.request, "getproxies_environment", lambda: {} if of_system else settings)
    return proxies.for_url(httpx2.URL(url))


@pytest.mark.parametrize(
    ("kind", "written", "meant"),
    [
        ("https", "p.test:3128", "http://p.test:3128"),
        ("https", "HTTP://p.test 3128", "http://p.test:3128"),
        ("https", "socks4://p.test:9", "socks5://p.test:9"),
        ("https", "http://me:1/2#3@p.test:9", "http://me:1%2F2%233@p.test:9"),
        ("https", '"http://p.test:9"', "http://p.test:9"),
        ("https", "http://:0/", None),
        ("all", "socks5h://p.test", "socks5://p.test:1080"),
        ("socks", "http://p.test:9", "socks5://p.test:9"),
    ],
)
def test_spellings_of_a_proxy(monkeypatch, kind, written, meant):
    assert proxy_for(monkeypatch, "https://mcp.test", {kind: written}) == meant


@pytest.mark.parametrize(
    ("entry", "covered", "other"),
    [
        ("10.0.0.0/8", "10.1.2.3", "11.1.2.3"),
        ("10.*", "10.1.2.3", "110.1.2.3"),
        ("fd00::/8", "[fd00::1]", "[fe00::1]"),
        ("a.test; *.corp.test", "x.corp.test", "xcorp.test"),
        ("corp.test:8443", "x.corp.test:8443", "x.corp.test"),
        ("10.1/16", "10.1.2.3", "10.2.2.3"),
        ("['localhost', '*.corp.test']", "x.corp.test", "xcorp.test"),
        ("a.test|*.corp.test", "x.corp.test", "xcorp.test"),
        ("<local>", "wiki", "wiki.test"),
    ],
)
def test_forms_of_no_proxy(monkeypatch, entry, covered, other):
    settings = {"all": "p.test:1", "no": entry}
    assert proxy_for(monkeypatch, f"https://{covered}", settings) is None
    assert proxy_for(monkeypatch, f"https://{other}", settings) == "http://p.test:1"


def test_the_systems_bypass_list_holds(monkeypatch):
    monkeypatch.setattr(urllib.request, "proxy_bypass", lambda host: host == "wiki.test")
    assert proxy_for(monkeypatch, "https://wiki.test", {"https": "p.test:1"}, of_system=True) is None
    assert proxy_for(monkeypatch, "https://mcp.test", {"https": "p.test:1"}, of_system=True)


@pytest.fixture
def replace_certificate(cli, web, company):
    """Configures a server that answers a call with the name in the client's certificate."""

    def say_who(handler, seen):
        ((_, name),) = handler.connection.getpeercert()["subjectAltName"]
        result = {"content": [{"type": "text", "text": name}]}
        return handler.answer(200, {"jsonrpc": "2.0", "id": seen.message["id"], "result": result})

    def issue(name):
        return company.file("me", company.ca.issue_cert(name).private_key_and_cert_chain_pem.bytes())

    tls = {"ca_file": company.ca_file, "client_cert": issue("alice.test")}
    cli.servers(s={"url": web(on("tools/call", say_who), tls=company.context()).url, "tls": tls})
    return issue


@pytest.mark.parametrize("shared", ["false", "true"])
def test_a_running_proxy_takes_up_a_replaced_certificate(cli, replace_certificate, shared):
    cli("set", "s", f"shared={shared}")
    with Wire(cli.start("proxy", "s")) as client:
        assert client.text("echo") == "alice.test"
        replace_certificate("bob.test")
        assert client.text("echo") == "bob.test"


def test_a_kept_server_is_not_used_with_a_replaced_certificate(cli, replace_certificate):
    cli("start", "s")
    replace_certificate("bob.test")
    assert "certificates" in cli("call", "s", "echo", code=1).err
    cli("start", "s")
    assert cli("call", "s", "echo").out == "bob.test\n"
