"""The strict provider and a server that it protects, with the deviations that real ones are reported to have."""

import json
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from support.harness import DEADLINE, Result
from support.oauth import CLIENTS, KEY, Browser
from support.provider import Provider, Refusal, Reply, require

# Each is a public client, registered for one spelling of this machine.
PUBLIC_CLIENTS = [
    {
        "client_id": host,
        "token_endpoint_auth_method": "none",
        "application_type": "native",
        "grant_types": ["authorization_code", "refresh_token"],
        "redirect_uris": [f"http://{host}/callback"],
    }
    for host in ("127.0.0.1", "localhost")
]
RESOURCE_METADATA = "/.well-known/oauth-protected-resource"


@dataclass
class Quirks:
    """In the three issuers, ORIGIN stands for the provider's own."""

    listed_issuer: str = "ORIGIN"
    metadata_issuer: str | None = None
    redirect_issuer: str | None = None
    # Changes to the provider's metadata. None removes a field.
    metadata: dict = field(default_factory=dict)
    # Added to the metadata as it is, so that it need not be UTF-8.
    raw_metadata: bytes = b""
    # Takes a registration request, and returns whether to refuse it.
    refuses_registration: object = lambda request: False
    # It registers every client for "none", but issues a secret and wants it by this method.
    wants_secret_by: str | None = None
    # Where `resource` is refused: "page", "redirect", "device", or a grant type.
    refuses_resource_at: tuple = ()
    resource_error: tuple = ("invalid_target", "not here")
    # A refresh token needs this parameter of the authorization request to hold this word.
    refresh_needs: tuple | None = None
    # Takes a token answer, and returns what is sent.
    reshape: object = lambda answer: answer

    # The rest are the MCP server's.
    resource: str | None = None
    scope: str = "read"
    # An HTTP status, "result" for a challenge in a tool's result, or "bare-403" for none once a token is sent.
    challenge: int | str = 401
    guards_only_calls: bool = False
    resource_metadata_path: str = RESOURCE_METADATA


class QuirkyProvider(Provider):
    def __init__(self, quirks):
        super().__init__(CLIENTS + PUBLIC_CLIENTS, KEY)
        self.quirks = quirks
        # Where its endpoints are said to be. A test with a proxy changes it.
        self.origin = self.web.origin
        self.authorizations, self.token_forms = [], []

    def issuer_named(self, template):
        return (template or self.quirks.listed_issuer).replace("ORIGIN", self.origin)

    def expire_tokens(self):
        for token in self.access_tokens.values():
            token.spent = True

    def serve(self, handler, seen):
        if "/.well-known/" not in seen.path:
            return super().serve(handler, seen)
        self.issuer = self.origin
        document = self.metadata(None).body | {"issuer": self.issuer_named(self.quirks.metadata_issuer)}
        document = {
            name: value for name, value in (document | self.quirks.metadata).items() if value is not None
        }
        return handler.answer(200, json.dumps(document).encode()[:-1] + self.quirks.raw_metadata + b"}")

    def register(self, request):
        require(not self.quirks.refuses_registration(request.params), "invalid_client_metadata", "refused")
        if not self.quirks.wants_secret_by:
            return super().register(request)
        request.params["token_endpoint_auth_method"] = self.quirks.wants_secret_by
        return Reply(super().register(request).body | {"token_endpoint_auth_method": "none"}, 201)

    def check_resource(self, step, request):
        is_refused = step in self.quirks.refuses_resource_at and "resource" in request.params
        require(not is_refused, *self.quirks.resource_error)

    def authorize(self, request):
        self.check_resource("page", request)
        try:
            self.check_resource("redirect", request)
        except Refusal as refusal:
            return self.redirect(request.params, refusal.body)
        return super().authorize(request)

    def redirect(self, asked, answer):
        self.authorizations.append(asked)
        self.issuer = self.issuer_named(self.quirks.redirect_issuer or self.quirks.metadata_issuer)
        return super().redirect(asked, answer)

    def authorize_device(self, request):
        self.check_resource("device", request)
        return super().authorize_device(request)

    def token(self, request):
        self.token_forms.append(dict(request.params))
        kind = request.params["grant_type"]
        self.check_resource(kind, request)
        if kind == "refresh_token" and kind in self.quirks.refuses_resource_at:
            request.params["resource"] = self.refresh_tokens[request.params["refresh_token"]].grant.resource
        answer = super().token(request).body
        if self.quirks.refresh_needs and kind == "authorization_code":
            name, word = self.quirks.refresh_needs
            if word not in self.authorizations[-1].get(name, "").split():
                del answer["refresh_token"]
        return Reply(self.quirks.reshape(answer))

    def guard(self, handler, seen):
        """Makes a `Web` the MCP server. A token that was asked for without `resource` has no audience."""
        quirks, origin = self.quirks, f"http://{seen.headers['Host']}"
        resource = quirks.resource or f"{origin}/mcp"
        if urlsplit(seen.path).path == quirks.resource_metadata_path:
            return handler.answer(
                200, {"resource": resource, "authorization_servers": [self.issuer_named(None)]}
            )
        if "/.well-known/" in seen.path:
            return handler.answer(404)
        token = seen.headers.get("Authorization", "").removeprefix("Bearer ")
        claims = self.introspect(token)
        if claims["active"] and claims["aud"] in (resource, None):
            return False
        if quirks.guards_only_calls and seen.step != "tools/call":
            return False
        header = f'Bearer resource_metadata="{origin}{quirks.resource_metadata_path}", scope="{quirks.scope}"'
        if quirks.challenge == "result":
            result = {"isError": True, "content": [], "_meta": {"mcp/www_authenticate": [header]}}
            return handler.answer(200, {"jsonrpc": "2.0", "id": seen.message["id"], "result": result})
        if quirks.challenge == "bare-403":
            return handler.answer(403) if token else handler.answer(401, WWW_Authenticate=header)
        return handler.answer(quirks.challenge, WWW_Authenticate=header)


def log_in_to_all(cli, *args, code=0, reachable=lambda url: url):
    """Runs `login --all --json`, and approves each URL that it prints. `reachable` may rewrite the URL."""
    said = ""
    with cli.start("login", "--all", "--json", "--timeout", DEADLINE, *args, bufsize=0) as process:
        try:
            while line := process.stderr.readline().decode():
                said += line
                if line.startswith("  http"):
                    url = reachable(line.strip())
                    assert url.startswith("http://127.0.0.1:"), url
                    Browser().approve(url)
            out = process.communicate(timeout=DEADLINE)[0]
        finally:
            process.kill()
    result = Result(process.returncode, out.decode(), said)
    assert result.code == code, result.text
    return result
