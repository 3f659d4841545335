"""The provider's clients, an MCP server that checks its tokens, and a user who logs in."""

import html
import re
import socket
import urllib.error
import urllib.request
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

from joserfc.jwk import RSAKey

from support.harness import DEADLINE, Result, wait_until
from support.provider import Provider

SECRET = "a-client-s3cret"
KEY = RSAKey.generate_key(2048)
_NO_BROWSER = {"redirect_uris": [], "response_types": []}
CLIENTS = [
    {"client_id": "ci", "client_secret": SECRET, "grant_types": ["client_credentials"], **_NO_BROWSER},
    {
        "client_id": "signed",
        "token_endpoint_auth_method": "private_key_jwt",
        "jwks": {"keys": [KEY.as_dict(private=False)]},
        "grant_types": ["client_credentials"],
        **_NO_BROWSER,
    },
    {
        "client_id": "workload",
        "token_endpoint_auth_method": "none",
        "grant_types": ["urn:ietf:params:oauth:grant-type:jwt-bearer"],
        **_NO_BROWSER,
    },
    {
        "client_id": "registered",
        "client_secret": SECRET,
        "application_type": "native",
        "grant_types": ["authorization_code", "refresh_token"],
        "redirect_uris": ["http://127.0.0.1/callback", "http://localhost/own/path"],
    },
]


def provider_at(registration=True):
    """A new provider that knows `CLIENTS`, for a `with` block."""
    return Provider(CLIENTS, KEY, registration)


class Guard:
    """Makes a `Web` a resource server: it wants a live token for its own URL, with these scopes."""

    def __init__(self, provider, scopes="read"):
        self.provider, self.scopes = provider, scopes
        self.rejected = set()

    def __call__(self, handler, seen):
        server = handler.server
        if seen.path.startswith("/.well-known/oauth-protected-resource"):
            metadata = {
                "authorization_servers": [self.provider.issuer],
                "scopes_supported": ["read", "write"],
            }
            return handler.answer(200, {"resource": server.url, **metadata})
        token = seen.headers.get("Authorization", "").removeprefix("Bearer ")
        if token.startswith("fixed-"):
            return False
        claims = self.provider.introspect(token) if token and token not in self.rejected else {}
        challenge = f'Bearer resource_metadata="{server.origin}/.well-known/oauth-protected-resource"'
        challenge += f', scope="{self.scopes}"' if self.scopes else ""
        if not claims.get("active") or claims.get("aud") != server.url:
            return handler.answer(401, WWW_Authenticate=challenge)
        if not set(self.scopes.split()) <= set(claims.get("scope", "").split()):
            return handler.answer(403, WWW_Authenticate=f'{challenge}, error="insufficient_scope"')
        return False


@dataclass
class Page:
    url: str
    status: int
    text: str


class Browser:
    """Keeps cookies, follows redirects and submits forms. With `remote` it cannot reach the callback."""

    def __init__(self, remote=False):
        class Redirects(urllib.request.HTTPRedirectHandler):
            def redirect_request(self, *args):
                return None if remote and "/callback?" in args[-1] else super().redirect_request(*args)

        direct = urllib.request.ProxyHandler({})
        self._opener = urllib.request.build_opener(direct, urllib.request.HTTPCookieProcessor(), Redirects)

    def open(self, url, form=None, authorization=None, accept="text/html"):
        headers = {"Accept": accept} | ({"Authorization": authorization} if authorization else {})
        request = urllib.request.Request(url, form and urlencode(form).encode(), headers)
        try:
            response = self._opener.open(request, timeout=DEADLINE)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return Page(
                response.headers.get("Location", response.url), response.status, response.read().decode()
            )

    def approve(self, url):
        page = self.open(url)
        for _ in range(8):
            if not (form := re.search(r'<form[^>]* action="([^"]*)"', page.text)):
                break
            hidden = re.findall(r'<input type="hidden" name="([^"]*)" value="([^"]*)"', page.text)
            fields = {"login": "user", "password": "any", **dict(hidden)}
            page = self.open(urljoin(page.url, html.unescape(form[1])), fields)
        return page


class Login:
    """A running `mcpctl login`, from the moment that it has printed its URL."""

    def __init__(self, cli, *args, env=None):
        self.process = cli.start("login", *args, env=env, bufsize=0)
        self._said = ""
        while not (line := self.process.stderr.readline().decode()).startswith("  http"):
            assert line, self._said
            self._said += line
        self.url = line.strip()
        self.asked = dict(parse_qsl(urlsplit(self.url).query))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self.process:
            self.process.kill()

    def finish(self, code=0, stdin=""):
        out, err = self.process.communicate(stdin.encode(), timeout=DEADLINE)
        result = Result(self.process.returncode, out.decode(), self._said + err.decode())
        assert result.code == code, result.text
        return result


def log_in(cli, *args, env=None):
    with Login(cli, *args, env=env) as login:
        page = Browser().approve(login.url)
        assert page.status == 200, page.text
        login.result = login.finish()
    return login


def expired_login(cli, provider):
    provider.control(lifetime=1)
    log_in(cli, "docs")
    provider.control(lifetime=600, grants=[])
    wait_for_expiry(provider)


def wait_for_expiry(provider):
    token = provider.control()["last_token"]
    wait_until(lambda: not provider.introspect(token)["active"], "the token to expire")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]
