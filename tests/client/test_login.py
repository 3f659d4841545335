import html
import shlex
import stat
import sys
from urllib.parse import urlencode

import pytest
from joserfc import jwt

from support.fakes import always, by_name, codes, fake
from support.harness import DEADLINE, ROOT, posix_only, wait_until
from support.oauth import KEY, SECRET, Browser, Guard, Login, expired_login, free_port, log_in
from support.wire import Wire

pytestmark = posix_only


def stored(cli):
    return sorted((cli.home / "mcpctl" / "logins").glob("*/*"))


def token_of(cli, name="docs", **options):
    result = cli("token", name, **options)
    assert result.err == ""
    return result.out.removesuffix("\n")


@pytest.fixture
def browser():
    """A command that takes a file and a URL, approves the login, and writes the last page to the file."""
    return [sys.executable, str(ROOT / "tests" / "support" / "browse.py")]


@pytest.fixture
def page(cli, browser):
    """Makes `browser` mcpctl's $BROWSER, and gives the file for its last page."""
    page = cli.root / "page.txt"
    cli.env["BROWSER"] = shlex.join([*browser, str(page)])
    return page


@pytest.mark.usefixtures("docs")
def test_connecting_asks_for_a_login_and_opens_no_browser(cli, page):
    status = cli.status("docs", code=1)
    assert (status["state"], status["error"]["message"]) == (
        "auth-required",
        "login needed: run `mcpctl login docs`",
    )
    assert not page.exists()


def test_a_login_in_the_browser_gives_a_token_for_the_server(cli, docs, provider, page):
    cli.status("docs", code=1)
    result = cli("login", "docs")
    wait_until(page.exists, "the browser")
    assert 'mcpctl is logged in to "docs"' in html.unescape(page.read_text("utf-8"))
    assert f"{provider.issuer}/auth?" in result.err
    assert "Codewhale" not in result.err
    assert cli("list", "--json").json["servers"][0]["auth"] == "oauth"
    assert provider.introspect(token_of(cli))["aud"] == docs.url


@pytest.mark.usefixtures("docs")
def test_verbose_shows_the_requests_to_the_provider(cli, provider):
    said, host = log_in(cli, "docs", "--verbose").result.err, provider.issuer.removeprefix("http://")
    assert f"docs: GET {host}/.well-known/oauth-authorization-server: 200" in said
    assert f"docs: POST {host}/reg: 201" in said
    assert f"docs: POST {host}/token: 200" in said
    assert token_of(cli) not in said


@pytest.mark.usefixtures("docs")
def test_a_token_is_never_shown_and_its_files_are_private(cli):
    result = log_in(cli, "docs").result
    token = token_of(cli)
    assert token not in cli("tools", "--verbose").text + result.text + stored(cli)[1].read_text("utf-8")
    assert [stat.S_IMODE(path.stat().st_mode) for path in stored(cli)] == [0o600] * 3


@pytest.mark.usefixtures("docs")
def test_a_logout_revokes_and_deletes_the_login(cli, provider):
    log_in(cli, "docs")
    token = token_of(cli)
    assert "revoked it at the provider" in cli("logout", "docs").out
    assert (provider.introspect(token)["active"], stored(cli)) == (False, [])
    assert cli("logout", "docs", "--json").json["deleted"] is False


def test_a_pasted_redirect_and_the_missing_keyring_said_once(cli, docs):
    for first in (True, False):
        with Login(cli, "docs", "--no-browser") as login:
            assert (login.asked["code_challenge_method"], login.asked["resource"]) == ("S256", docs.url)
            redirect = Browser(remote=True).approve(login.url).url
            result = login.finish(stdin=f"\nnot a URL\n {redirect} \r\n")
        assert ("No OS keyring" in result.err) is first
    assert cli.status("docs")["state"] == "connected"


def test_the_device_flow_and_its_refresh(cli, docs, provider):
    provider.control(lifetime=1, slow_down=True)
    assert "confirm the code" in log_in(cli, "docs", "--device").result.err
    assert provider.control(lifetime=600)["slow_down"] is False
    wait_until(lambda: token_of(cli) and "refresh_token" in provider.control()["grants"], "a refresh")
    assert cli.status("docs")["state"] == "connected"


def test_grants_need_no_login_and_store_no_token(cli, web, guard, provider):
    cli.write(cli.home / "key.pem", KEY.as_pem(private=True))
    flags = {
        "secret": "client_credentials --oauth-client-id ci --oauth-client-secret-env-var SECRET",
        "wrong": "client_credentials --oauth-client-id ci --oauth-client-secret-env-var WRONG",
        "unset": "client_credentials --oauth-client-id ci --oauth-client-secret-env-var UNSET",
        "key": f"client_credentials --oauth-client-id signed --oauth-private-key-file {cli.home / 'key.pem'}",
        "workload": "jwt_bearer --oauth-client-id workload --oauth-assertion-env-var ID_TOKEN",
    }
    for name, more in flags.items():
        cli("add", name, "--url", web(guard).url, "--oauth-grant", *more.split())
    env = {
        "SECRET": SECRET,
        "WRONG": "wrong-s3cret",
        "ID_TOKEN": jwt.encode({"alg": "RS256"}, {"sub": "job"}, KEY),
    }
    result = cli("connect", "--json", "--verbose", env=env, code=1)
    assert codes(result) == dict.fromkeys(flags) | {"wrong": "oauth-failed", "unset": "unset-variable"}
    assert "s3cret" not in result.text + cli.config.read_text("utf-8")
    assert provider.introspect(token_of(cli, "key"))["client_id"] == "signed"
    assert stored(cli) == []


def test_a_registered_client_has_a_fixed_callback_and_a_pinned_issuer(cli, web, start_provider):
    with start_provider(registration=False) as first, start_provider() as second:
        guard = Guard(first)
        url, port = web(guard).url, free_port()
        cli("add", "docs", "--url", url)
        hint = f"`mcpctl set docs oauth.client_id=ID oauth.issuer={first.issuer} "
        assert hint in cli("login", "docs", code=1).err

        client = ["--oauth-client-id", "registered", "--oauth-client-secret-env-var", "SECRET"]
        cli("add", "docs", "--force", "--url", url, *client, "--callback-port", port)
        cli.env["SECRET"] = SECRET
        assert log_in(cli, "docs").asked["redirect_uri"] == f"http://127.0.0.1:{port}/callback"
        assert SECRET.encode() not in b"".join(path.read_bytes() for path in stored(cli))
        cli.write(cli.home / "config.toml", f'mcp_oauth_callback_url = "http://localhost:{port}/own/path"')
        assert log_in(cli, "docs").asked["redirect_uri"] == f"http://localhost:{port}/own/path"
        assert cli("logout", "docs", "--json").json["revoked"] is True

        guard.provider = second
        assert f"`mcpctl set docs oauth.issuer={second.issuer}`" in cli("login", "docs", code=1).err
        assert second.control()["grants"] == []


def test_scopes_come_from_the_flag_the_config_the_challenge_then_the_metadata(cli, web, provider):
    challenging, silent = web(Guard(provider)).url, web(Guard(provider, "")).url
    cli.servers(
        config={"url": challenging, "scopes": ["write"]},
        challenge={"url": challenging},
        metadata={"url": silent},
    )
    cases = {
        "config --scope admin": "admin",
        "config": "write",
        "challenge": "read",
        "metadata": "read write",
    }
    for arguments, scopes in cases.items():
        with Login(cli, *arguments.split()) as login:
            assert login.asked["scope"] == f"{scopes} offline_access"
    cli.servers(other={"url": silent, "oauth_resource": "https://api.example.com/"})
    with Login(cli, "other") as login:
        assert login.asked["resource"] == "https://api.example.com/"


def test_insufficient_scope_prints_a_login_line_that_works(cli, docs, guard):
    log_in(cli, "docs")
    guard.scopes = "admin"
    status = cli.status("docs", code=1)
    assert (status["state"], status["error"]["code"]) == ("auth-required", "insufficient-scope")
    line = status["error"]["message"].split("`")[1]
    assert line == "mcpctl login docs --scope read,admin"
    log_in(cli, *line.split()[2:])
    assert cli.status("docs")["state"] == "connected"


def call_back(login, **query):
    return Browser().open(f"{login.asked['redirect_uri']}?{urlencode(query)}")


@pytest.mark.usefixtures("docs")
def test_a_forged_callback_is_ignored_and_a_refusal_is_shown_as_plain_text(cli, provider):
    with Login(cli, "docs") as login:
        assert call_back(login, code="x", state="forged", iss=provider.issuer).status == 400
        refusal = {"error": "access_denied", "error_description": "<script>no</script>\x1b[2J"}
        page = call_back(login, state=login.asked["state"], iss=provider.issuer, **refusal)
        assert "Login failed" in page.text
        assert "&lt;script&gt;no" in page.text
        assert "\x1b" not in login.finish(code=1).text
    assert stored(cli) == []


@pytest.mark.usefixtures("docs")
def test_a_callback_from_another_issuer_stores_nothing(cli):
    with Login(cli, "docs") as login:
        call_back(login, code="x", state=login.asked["state"], iss="https://other.example")
        assert "iss" in login.finish(code=1).err
    assert stored(cli) == []


@pytest.mark.usefixtures("docs")
def test_a_login_that_times_out_stores_nothing(cli):
    assert "[timeout]" in cli("login", "docs", "--timeout", 1, code=1).err
    assert stored(cli) == []


def test_eight_commands_on_an_expired_token_share_one_refresh(cli, docs, provider):
    expired_login(cli, provider)
    processes = [cli.start("tools") for _ in range(8)]
    outputs = [process.communicate(timeout=DEADLINE) for process in processes]
    assert [out for out, _ in outputs] == [b"mcp_docs_echo()  Does echo.\n"] * 8, outputs
    assert provider.control()["grants"] == ["refresh_token"]


def test_an_outage_loses_no_login_but_logout_still_deletes(cli, docs, provider):
    expired_login(cli, provider)
    provider.control(down=True)
    for _ in range(2):
        assert cli.status("docs", code=1)["error"]["code"] == "provider-unavailable"
    provider.control(down=False)
    assert cli.status("docs")["state"] == "connected"
    provider.control(down=True)
    assert "It was not revoked: the OAuth provider failed" in cli("logout", "docs").out
    assert stored(cli) == []


def test_logging_in_again_works_whatever_was_left(cli, docs):
    log_in(cli, "docs")
    folder = stored(cli)[0].parent
    for damaged, code in (("oauth.sqlite3", "login-store"), ("status.json", "auth-required")):
        for name in (damaged, "token.json"):
            (folder / name).write_bytes(b"rubbish" * 100)
        assert cli.status("docs", code=1)["error"]["code"] == code
        log_in(cli, "docs")
    assert cli.status("docs")["state"] == "connected"


def test_the_copy_of_the_access_token_follows_the_login(cli, docs, provider):
    expired_login(cli, provider)
    (copy,) = (path for path in stored(cli) if path.name == "token.json")
    # A provider that rounds to seconds may end a token before mcpctl's clock does, so let the server say.
    cli("connect", "docs")
    token = token_of(cli)
    assert token in copy.read_text("utf-8")
    for rubbish in (b"{", b"[]", copy.read_bytes().replace(token.encode(), b"revoked-meanwhile")):
        copy.write_bytes(rubbish)
        assert cli.status("docs")["state"] == "connected"
        assert token in copy.read_text("utf-8")
    assert provider.control()["grants"] == ["refresh_token"]

    cli.servers(docs={"url": docs.url, "oauth_resource": "https://other.example.com/"})
    docs.seen.clear()
    assert cli.status("docs", code=1)["state"] == "auth-required"
    assert not any(seen.headers["Authorization"] for seen in docs.seen)


def test_a_login_belongs_to_one_name_and_url(cli, docs, web, guard, provider):
    log_in(cli, "docs")
    token, moved = token_of(cli), web(guard)
    cli.servers(docs={"url": moved.url}, alias={"url": docs.url})
    assert codes(cli("connect", "--json", code=1)) == {"docs": "auth-required", "alias": "auth-required"}
    assert {seen.headers["Authorization"] for seen in moved.seen} == {None}
    assert cli("logout", "docs", "--json").json["revoked"] is True
    assert provider.introspect(token)["active"] is False

    log_in(cli, "docs")
    profile = cli("remove", "docs", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    imported = {line.rpartition("|")[2].strip() for line in profile.splitlines()}
    assert imported & {"typer", "mcp", "keyring"} == {"typer"}
    assert stored(cli) == []


@pytest.mark.parametrize("sse", [None, 405])
def test_precedence_on_the_wire_for_every_combination(cli, web, guard, sse):
    settings = {
        "header": {"headers": {"AUTHORIZATION": "Bearer fixed-header"}},
        "variable": {"bearer_token_env_var": "TOKEN"},
    }
    server = web(guard, sse=sse)
    for logged_in in (False, True):
        cli.servers(docs={"url": server.url})
        own = f"Bearer {log_in(cli, 'docs') and token_of(cli)}" if logged_in else None
        for chosen in (["header", "variable"], ["header"], ["variable"], []):
            cli.servers(
                docs={"url": server.url} | {k: v for name in chosen for k, v in settings[name].items()}
            )
            server.seen.clear()
            cli("connect", env={"TOKEN": "fixed-variable"}, code=0 if chosen or logged_in else 1)
            expected = f"Bearer fixed-{chosen[0]}" if chosen else own
            assert {seen.headers["Authorization"] for seen in server.seen} == {expected}
    cli.servers(docs={"url": server.url, **settings["variable"]})
    assert by_name(cli("connect", "--json", code=1))["docs"]["error"]["code"] == "unset-variable"


def test_a_login_to_a_wrong_url_gets_the_error_of_a_connection(cli, web):
    cli.servers(docs={"url": web(always(404)).url})
    assert cli("login", "docs", "--json", code=1).json["error"]["code"] == "http-404"


def test_login_says_when_it_would_be_pointless(cli, web):
    url = web().url
    cli.servers(local=fake(), bearer={"url": url, "bearer_token_env_var": "T"}, open={"url": url})
    assert "local server" in cli("login", "local", code=1).err
    assert "the token in T, which wins" in cli("login", "bearer", code=1).err
    assert "publishes no OAuth metadata" in cli("login", "open", code=1).err
    assert "login needed" in cli("token", "open", code=1).err


def test_a_proxys_first_call_after_an_outage_of_the_provider_works(cli, docs, provider, guard):
    log_in(cli, "docs")
    with Wire(cli.start("proxy", "docs")) as client:
        guard.rejected.add(provider.control(down=True)["last_token"])
        assert client.call("echo")["error"]["data"]["code"] == "provider-unavailable"
        provider.control(down=False)
        assert client.text("echo") == "{}"
