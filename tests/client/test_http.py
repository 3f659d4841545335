import gzip
import itertools
import socket
import ssl
import threading

import pytest
import trustme

from support.fakes import always, by_name, codes
from support.servers.fake import tool

HANDSHAKE = ["server/discover", "initialize"]


def test_every_protocol_revision(cli, web):
    versions = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]
    servers = {version: web(protocol=version) for version in versions}
    cli.servers(**{name: {"url": server.url} for name, server in servers.items()})
    statuses = cli("connect", "--json").json["servers"]
    assert [(s["protocol"], s["transport"], s["tools"]) for s in statuses] == [
        (v, "http", 1) for v in versions
    ]
    assert servers["2026-07-28"].steps == ["server/discover", "tools/list"]
    old = [step for step in servers["2025-06-18"].steps if step != "GET"]
    assert old == [*HANDSHAKE, "notifications/initialized", "tools/list", "DELETE"]


def test_sse_is_tried_only_after_the_statuses_that_mean_it(cli, web):
    fall_back, final = [400, 404, 405, 406, 415, 501], [401, 403, 429, 500, 502, 503]
    servers = {status: web(sse=status) for status in fall_back + final}
    explicit = web(sse=500)
    entries = {str(status): {"url": server.url} for status, server in servers.items()}
    cli.servers(explicit={"url": explicit.url, "transport": "sse"}, **entries)
    statuses = by_name(cli("connect", "--json", code=1))
    for status in fall_back:
        # A 400 may also mean that the revision is too new, so the three older ones are offered first.
        expected = [*HANDSHAKE, *["initialize"] * (3 if status == 400 else 0), "GET"]
        assert servers[status].steps[: len(expected)] == expected
        assert statuses[str(status)]["transport"] == "sse"
        assert statuses[str(status)]["note"] == f"fell back from Streamable HTTP: {status}"
    for status in final:
        # After a bare 401, mcpctl looks for OAuth metadata.
        paths = [seen.path for seen in servers[status].seen if seen.verb == "GET"]
        assert all(status == 401 and path.startswith("/.well-known/oauth-") for path in paths)
        assert statuses[str(status)]["error"]["code"] == (
            "auth-required" if status == 401 else f"http-{status}"
        )
    assert statuses["401"]["state"] == "auth-required"
    assert (statuses["explicit"]["state"], explicit.steps[0]) == ("connected", "GET")


def test_a_modern_error_rules_out_sse_and_a_passing_fault_does_not_decide_the_era(cli, web):
    future = web(protocol="2099-01-01")
    flaky = web(lambda handler, seen: len(flaky.seen) == 1 and handler.answer(503), protocol="2026-07-28")
    cli.servers(future={"url": future.url}, flaky={"url": flaky.url})
    assert codes(cli("connect", "--json", code=1)) == {"future": "unsupported-protocol", "flaky": None}
    assert "GET" not in future.steps


def test_each_failure_has_its_own_code_cause_and_next_step(cli, web):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        never = threading.Event()
        endless = itertools.repeat(b"x" * 2**20)
        bomb = gzip.compress(b" " * (65 * 2**20), 1)
        cases = {
            "refused": (
                f"http://127.0.0.1:{closed.getsockname()[1]}",
                "connection-refused",
                "nothing is listening",
            ),
            # A label that cannot be put into a query, so that no name server is asked.
            "dns": ("http://-.invalid/", "dns", "was not found"),
            "not-tls": (web().url.replace("http", "https"), "tls", "TLS handshake"),
            "html": (web(always(200, "<html>", "text/html")).url, "html-page", "web page"),
            "text": (web(always(200, "hi", "text/plain")).url, "not-mcp", "text/plain"),
            "json": (web(always(200, {"hello": 1})).url, "protocol-error", "not valid JSON-RPC"),
            "both": (
                web(lambda h, s: h.answer(404 if s.verb == "POST" else 500, "nope")).url,
                "http-404",
                "nope",
            ),
            "dropped": (web(lambda handler, seen: True).url, "disconnected", "broke"),
            "big-json": (web(always(200, endless)).url, "too-large", "64 MiB"),
            "big-event": (web(always(200, endless, "text/event-stream")).url, "too-large", "64 MiB"),
            "bomb": (web(always(200, bomb, Content_Encoding="gzip")).url, "too-large", "64 MiB"),
            "scheme": ("ftp://example.com", "bad-url", "http://"),
            "unset": ("https://${NOT_SET}/mcp", "unset-variable", "NOT_SET"),
        }
        hang = {"url": web(lambda handler, seen: never.wait()).url, "connect_timeout": 1}
        cli.servers(hang=hang, **{name: {"url": url} for name, (url, _, _) in cases.items()})
        statuses = by_name(cli("connect", "--json", code=1))
        never.set()
    assert statuses["hang"]["error"]["code"] == "timeout"
    for name, (_, code, cause) in cases.items():
        error = statuses[name]["error"]
        assert (name, error["code"]) == (name, code)
        assert cause in error["message"]
        assert error["hint"]


def test_sse_failures_are_reported_rather_than_waited_out(cli, web):
    elsewhere = web()
    servers = {
        "post": web(lambda handler, seen: seen.verb == "POST" and handler.answer(500), sse=405),
        "origin": web(sse=405, endpoint=elsewhere.url),
        "empty": web(always(200, "", "text/event-stream")),
        "page": web(always(200, "<html>", "text/html")),
        "login": web(always(401)),
    }
    cli.servers(**{name: {"url": server.url, "transport": "sse"} for name, server in servers.items()})
    assert codes(cli("connect", "--json", code=1)) == {
        "post": "http-500",
        "origin": "cross-origin",
        "empty": "protocol-error",
        "page": "html-page",
        "login": "auth-required",
    }
    assert elsewhere.seen == []


def test_a_reply_of_several_megabytes_in_one_event_is_fine(cli, web):
    cli.servers(s={"url": web(stream=True, tools=[tool("t", description="x " * 2**21)]).url})
    assert cli.status("s")["tools"] == 1


@pytest.mark.parametrize("sse", [None, 405])
def test_a_header_beats_the_bearer_variable_and_an_unset_one_sends_nothing(cli, web, sse):
    settings = {
        "header": {"headers": {"authorization": "Bearer ${A}"}, "bearer_token_env_var": "NOT_SET"},
        "env-header": {"headers": {"Authorization": "x"}, "env_headers": {"AUTHORIZATION": "A"}},
        "variable": {"bearer_token_env_var": "B"},
        "none": {},
        "unset": {"bearer_token_env_var": "NOT_SET"},
        "newline": {"headers": {"X": "a\r\nInjected: 1"}},
    }
    servers = {name: web(sse=sse) for name in settings}
    cli.servers(**{name: {"url": servers[name].url, **settings[name]} for name in settings})
    result = cli("connect", "--json", code=1, env={"A": "aaaa", "B": " bbbb\n"})
    sent = {name: {seen.headers["Authorization"] for seen in server.seen} for name, server in servers.items()}
    assert sent == {
        "header": {"Bearer aaaa"},
        "env-header": {"aaaa"},
        "variable": {"Bearer bbbb"},
        "none": {None},
        "unset": set(),
        "newline": set(),
    }
    assert (codes(result)["unset"], codes(result)["newline"]) == ("unset-variable", "bad-header")


def test_a_rejected_token_names_its_variable(cli, web):
    cli.servers(s={"url": web(always(401)).url, "bearer_token_env_var": "MY_TOKEN"})
    status = cli.status("s", code=1, env={"MY_TOKEN": "wrong"})
    assert status["state"] == "auth-required"
    assert "the token in MY_TOKEN" in status["error"]["message"]


def test_redirects_are_followed_only_within_the_origin(cli, web):
    elsewhere = web()
    slash = web(lambda handler, seen: seen.path == "/mcp" and handler.answer(307, Location="/mcp/"))
    servers = {
        "slash": slash,
        "away": web(always(307, Location=elsewhere.url)),
        "loop": web(always(308, Location="/mcp")),
        "moved": web(always(301, Location="/new")),
    }
    cli.servers(
        **{name: {"url": server.url, "bearer_token_env_var": "T"} for name, server in servers.items()}
    )
    result = cli("connect", "--json", code=1, env={"T": "tttt"})
    assert codes(result) == {"slash": None, "away": "redirect", "loop": "redirect", "moved": "redirect"}
    assert elsewhere.url in by_name(result)["away"]["error"]["hint"]
    assert elsewhere.seen == []
    assert {seen.headers["Authorization"] for seen in slash.seen} == {"Bearer tttt"}


def test_a_proxy_is_used_except_for_loopback_and_never_sees_credentials(cli, web):
    proxy, local = web(lambda handler, seen: seen.verb == "CONNECT" and handler.answer(403)), web()
    cli.servers(
        proxied={"url": "http://mcp.test/mcp"},
        tunnel={"url": "https://mcp.test/mcp"},
        token={"url": "http://mcp.test/token", "bearer_token_env_var": "T"},
        query={"url": "http://mcp.test/query?api_key=abcdef"},
        local={"url": local.url, "bearer_token_env_var": "T"},
    )
    env = {"HTTP_PROXY": proxy.origin, "HTTPS_PROXY": proxy.origin, "T": "tttt"}
    assert codes(cli("connect", "--json", code=1, env=env)) == {
        "proxied": None,
        "tunnel": "proxy",
        "token": "insecure-credentials",
        "query": "insecure-credentials",
        "local": None,
    }
    assert {seen.path for seen in proxy.seen} == {"http://mcp.test/mcp", "mcp.test:443"}


def test_a_private_ca_is_trusted_only_when_named(cli, web):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    pem = cli.write(cli.root / "ca.pem", authority.cert_pem.bytes())
    cli.servers(s={"url": web(tls=context).url})
    error = cli.status("s", code=1)["error"]
    assert (error["code"], "--ca-file" in error["hint"]) == ("tls", True)
    assert cli.status("s", "--ca-file", pem)["state"] == "connected"
    assert cli.status("s", env={"SSL_CERT_FILE": str(pem)})["state"] == "connected"


def test_an_expired_session_is_opened_again_once(cli, web):
    def forget(times):
        return lambda handler, seen: (
            seen.step == "tools/list"
            and handler.server.steps.count("tools/list") <= times
            and handler.answer(404)
        )

    once, forever = web(forget(1)), web(forget(99))
    cli.servers(once={"url": once.url}, forever={"url": forever.url})
    assert codes(cli("connect", "--json", code=1)) == {"once": None, "forever": "session-expired"}
    assert once.steps.count("initialize") == forever.steps.count("initialize") == 2


def test_numbers_that_json_lacks_and_a_strange_charset(cli, web):
    result = {"content": [], "structuredContent": {"a": float("nan"), "b": float("inf")}}
    strange = web(always(500, "down", "text/plain; charset=rot13"))
    cli.servers(odd={"url": web(results={"tools/call": result}).url}, strange={"url": strange.url})
    assert cli("call", "odd", "echo", "--json").json["structuredContent"] == {"a": None, "b": None}
    assert cli.status("strange", code=1)["error"]["message"] == "HTTP 500 Internal Server Error: down"
    cli("call", "odd", "echo", "--timeout", "nan", code=2)
