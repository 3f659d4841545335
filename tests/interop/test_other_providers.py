"""Login, refresh and logout against three more providers that other people wrote."""

import json
from contextlib import contextmanager
from html.parser import HTMLParser
from urllib.parse import urlencode

import pytest

from support import real
from support.harness import wait_until
from support.oauth import Browser, Login

# A token must outlast one command on a busy machine, and the test waits for one to expire.
LIFETIME = "8"


def ask(origin, path, **query):
    return json.loads(Browser().open(f"{origin}/{path}?{urlencode(query)}").text)


def django(resource, lifetime=LIFETIME):
    command = real.python_script("providers/django_toolkit.py", "python-providers")
    return real.listening(command, RESOURCE=resource, LIFETIME=lifetime)


def better_auth(resource):
    command = real.node_script("providers/better_auth.cjs", "better-auth", oldest=22, folder="node-providers")
    return real.listening(command, RESOURCE=resource, LIFETIME=LIFETIME, BETTER_AUTH_TELEMETRY="0")


@contextmanager
def guarded_by(web, start, issuer_path=""):
    """A server of ours, which has the provider check each token."""

    def guard(handler, seen):
        if seen.path.startswith("/.well-known/oauth-protected-resource"):
            metadata = {"authorization_servers": [origin + issuer_path], "scopes_supported": ["read"]}
            return handler.answer(200, {"resource": server.url, **metadata})
        if ask(origin, "check", token=seen.headers.get("Authorization", "").removeprefix("Bearer "))[
            "active"
        ]:
            return False
        return handler.answer(401, WWW_Authenticate="Bearer")

    server = web(guard)
    with start(server.url) as origin:
        yield server.url, origin


@contextmanager
def fastmcp_proxy(web):
    command = real.python_script("providers/fastmcp_proxy.py", "python-providers")
    quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off"}
    with (
        django(resource="", lifetime="600") as upstream,
        real.listening(command, UPSTREAM=upstream, LIFETIME=LIFETIME, **quiet) as origin,
    ):
        yield f"{origin}/mcp", upstream


# Each gives the server's URL, and the origin that counts the live logins.
PROVIDERS = {
    "django-oauth-toolkit": lambda web: guarded_by(web, django),
    "better-auth": lambda web: guarded_by(web, better_auth, "/api/auth"),
    "fastmcp": fastmcp_proxy,
}


class Consent(HTMLParser):
    """The fields that a consent page sends when its first named button, which agrees, is pressed."""

    def __init__(self, text):
        super().__init__()
        self.fields = {}
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        if tag in ("input", "button") and "name" in (field := dict(attrs)):
            self.fields.setdefault(field["name"], field.get("value", ""))


def log_in(cli):
    with Login(cli, "docs") as login:
        browser = Browser()
        page = browser.open(login.url)
        for _ in range(2):
            if fields := Consent(page.text).fields:
                page = browser.open(page.url, fields)
        assert "is logged in" in page.text, page
        login.finish()


def is_refused(url, token):
    return Browser().open(url, {"any": "body"}, f"Bearer {token}").status == 401


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_login_is_refreshed_and_a_logout_revokes_it(cli, web, name):
    with PROVIDERS[name](web) as (url, provider):
        cli.servers(docs={"url": url})
        assert cli.status("docs", code=1)["state"] == "auth-required"
        log_in(cli)
        assert cli.status("docs")["state"] == "connected"

        first = cli("token", "docs").out.strip()
        wait_until(lambda: is_refused(url, first), "the token to expire")
        assert cli.status("docs")["state"] == "connected"
        assert cli("token", "docs").out.strip() != first
        assert ask(provider, "logins") == {"live": 1}

        assert "revoked it at the provider" in cli("logout", "docs").out
        assert ask(provider, "logins") == {"live": 0}
        assert cli.status("docs", code=1)["state"] == "auth-required"
