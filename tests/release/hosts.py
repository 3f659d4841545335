"""MCP servers, OAuth providers, a registry and Codewhale windows, all on one loopback port.

A login is filed under its server's URL, so a recorded one needs a URL that never changes. The port is
therefore an HTTPS proxy, which answers for the `.test` hosts itself and forwards nothing.
"""

import ssl
from base64 import b64decode
from urllib.parse import parse_qsl

import trustme

from support.fakes import Web
from support.registry import Registry, item, package

SERVERS = "https://mcp.example.test"
ISSUER = "https://id.example.test"
OTHER_ISSUER = "https://other-id.example.test"
REGISTRY = "https://registry.example.test"
CLIENT_ID, CLIENT_SECRET = "client-1", "client-secret-1"
WINDOW_TOKENS = {"CODEWHALE_RUNTIME_TOKEN": "default-window-token", "APP_TOKEN": "app-window-token"}

CENTURY = 100 * 365 * 24 * 3600
RESOURCE_METADATA = "/.well-known/oauth-protected-resource"

TRACKER = "com.example/tracker"


def tracker(version, *inputs):
    variables = [{"name": name, "isRequired": True, "isSecret": name == "TOKEN"} for name in inputs]
    return item(TRACKER, version, packages=[package("tracker-mcp", version, environmentVariables=variables)])


class Hosts(Web):
    """The server `/NAME` takes `first-access-NAME`, from a login, and `second-access-NAME`, from a refresh.

    A token lasts a century. But if NAME ends in "expired", its first token lasts one second and is always
    refused, so the tests also pass on a machine whose clock is behind that of the recording.

    The server `/late` asks for a login only when a tool is called.
    """

    def __init__(self, workspace):
        self.workspace = workspace
        self.issuers = {}  # by server, where it is not ISSUER
        self.accepted = {}  # each server's access tokens
        self.forms = []  # what the providers were sent, as (path, form)
        self.registry = Registry(
            [tracker("1.0.0", "TEAM", "TOKEN"), tracker("1.1.0", "TEAM", "TOKEN", "REGION")]
        )
        self.ca = trustme.CA()
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        names = [url.removeprefix("https://") for url in (SERVERS, ISSUER, OTHER_ISSUER, REGISTRY)]
        self.ca.issue_cert(*names).configure_cert(self.tls)
        super().__init__(self.route)

    def close(self):
        self.registry.close()
        super().close()

    def sent(self, path):
        return [form for to, form in self.forms if to == path]

    def route(self, handler, seen):
        if seen.verb == "CONNECT":
            handler.send_response(200)
            handler.end_headers()
            with self.tls.wrap_socket(handler.connection, server_side=True) as tunnel:
                type(handler)(tunnel, handler.client_address, self)
            return True
        origin = f"https://{seen.headers['Host']}"
        token = seen.headers.get("Authorization", "").removeprefix("Bearer ")
        if origin == SERVERS:
            return self.guard_server(handler, seen, token)
        if origin == REGISTRY:
            return self.registry.intercept(handler, seen)
        if origin in (ISSUER, OTHER_ISSUER):
            return handler.answer(*self.provide(origin, seen, dict(parse_qsl(handler.body.decode()))))
        if seen.path == "/v1/workspace/status" and token in WINDOW_TOKENS.values():
            # The folder tells which token was sent.
            return handler.answer(200, {"workspace": str(self.workspace / token.partition("-")[0])})
        return handler.answer(401)

    def guard_server(self, handler, seen, token):
        path = seen.path
        name = path.rpartition("/")[2]
        if path.startswith(RESOURCE_METADATA):
            issuer = self.issuers.get(name, ISSUER)
            return handler.answer(200, {"resource": f"{SERVERS}/{name}", "authorization_servers": [issuer]})
        if name == "missing":
            return handler.answer(404)
        if name == "late" and seen.step != "tools/call":
            return False
        if token != f"second-access-{name}" and (token != f"first-access-{name}" or name.endswith("expired")):
            challenge = f'Bearer resource_metadata="{SERVERS}{RESOURCE_METADATA}{path}"'
            challenge += ', scope="calls"' if name == "late" else ""
            return handler.answer(401, WWW_Authenticate=challenge)
        self.accepted.setdefault(name, set()).add(token)
        return False

    def provide(self, issuer, seen, form):
        if seen.verb == "GET":
            return 200, {
                "issuer": issuer,
                "authorization_endpoint": f"{issuer}/authorize",
                "token_endpoint": f"{issuer}/token",
                "registration_endpoint": f"{issuer}/register",
                "revocation_endpoint": f"{issuer}/revoke",
                "response_types_supported": ["code"],
                "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials"],
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["client_secret_basic"],
            }
        if seen.path == "/register":
            client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
            return 201, seen.message | client | {"token_endpoint_auth_method": "client_secret_basic"}
        self.forms.append((seen.path, form))
        client = b64decode(seen.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if client != f"{CLIENT_ID}:{CLIENT_SECRET}":
            return 401, {"error": "invalid_client"}
        if seen.path == "/revoke":
            issued = form["token"].startswith(("first-", "second-"))
            return (200, {}) if issued else (400, {"error": "invalid_request"})
        return grant(form)


def grant(form):
    name = form["resource"].rpartition("/")[2]
    refreshing = form["grant_type"] == "refresh_token"
    if refreshing and form["refresh_token"] != f"first-refresh-{name}":
        return 400, {"error": "invalid_grant"}
    which = "second" if refreshing else "first"
    return 200, {
        "token_type": "Bearer",
        "access_token": f"{which}-access-{name}",
        "refresh_token": f"{which}-refresh-{name}",
        "expires_in": 1 if name.endswith("expired") and not refreshing else CENTURY,
    }
