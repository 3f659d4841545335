"""A strict OAuth 2.1 provider on loopback, with one method for each endpoint and each grant.

`make interop` runs the same tests against oidc-provider (tests/interop/peers/provider.cjs), which has the
same paths, clients and controls.
"""

import base64
import hashlib
import json
import secrets
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

from joserfc import jws, jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from support.fakes import Web

DEVICE_CODE = "urn:ietf:params:oauth:grant-type:device_code"
JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer"
JWT_ASSERTION = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
AUTH_METHODS = ["client_secret_basic", "client_secret_post", "private_key_jwt", "none"]
RESOURCE_SCOPES = ["read", "write", "admin"]
CODE_SECONDS = 600
# What RFC 7591 assumes where a client's metadata says nothing.
CLIENT_DEFAULTS = {
    "token_endpoint_auth_method": "client_secret_basic",
    "grant_types": ["authorization_code"],
    "redirect_uris": [],
}


class Refusal(Exception):
    def __init__(self, error, description, status=400):
        self.status, self.body = status, {"error": error, "error_description": description}


def require(condition, error, description, status=400):
    if not condition:
        raise Refusal(error, description, status)


@dataclass
class Request:
    """`params` is the query of a GET, and the form or JSON object of a POST."""

    params: dict
    headers: object


@dataclass
class Reply:
    """A dict is sent as JSON, and text as HTML."""

    body: dict | str = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Grant:
    """What a client was allowed. Revoking it ends every token that came from it."""

    client_id: str
    resource: str | None
    scope: str
    revoked: bool = False


@dataclass
class Issued:
    """A code or a token. `asked` is the request that a code answers."""

    grant: Grant
    expires: float
    asked: dict = field(default_factory=dict)
    spent: bool = False
    approved: bool = False
    interval: float = 1
    last_poll: float = 0

    @property
    def active(self):
        return not self.spent and not self.grant.revoked and time.time() < self.expires


class Provider:
    def __init__(self, clients, workload_key, registration=True):
        self.clients = {client["client_id"]: CLIENT_DEFAULTS | client for client in clients}
        self.workload_key, self.registration = workload_key, registration
        self.state = {
            "lifetime": 600,  # of a new access token, in seconds
            "down": False,  # every endpoint answers 503
            "slow_down": False,  # the next poll of the device flow is told to slow down
            "rotate": True,  # a refresh token works once
            "delay_ms": 0,  # between issuing a token and sending it
            "token_requests": 0,
            "grants": [],  # the type of each grant that succeeded
        }
        self.codes, self.device_codes, self.access_tokens, self.refresh_tokens = {}, {}, {}, {}
        self.awaiting_user, self.used_assertions = {}, set()
        self.endpoints = {
            ("GET", "/.well-known/oauth-authorization-server"): self.metadata,
            ("GET", "/.well-known/openid-configuration"): self.metadata,
            ("POST", "/reg"): self.register,
            ("GET", "/auth"): self.authorize,
            ("POST", "/auth/consent"): self.consent,
            ("POST", "/device/auth"): self.authorize_device,
            ("GET", "/device"): self.device_page,
            ("POST", "/device"): self.confirm_device,
            ("POST", "/token"): self.token,
            ("POST", "/token/revocation"): self.revoke,
        }
        self.grant_types = {
            "authorization_code": self.code_grant,
            "refresh_token": self.refresh_grant,
            "client_credentials": self.client_grant,
            DEVICE_CODE: self.device_grant,
            JWT_BEARER: self.workload_grant,
        }
        self._lock, self._closed = threading.Lock(), threading.Event()
        self.web = Web(self.serve)
        self.issuer = self.web.origin

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._closed.set()
        self.web.close()

    def control(self, **changes):
        """Change some of `state`, and return a copy of it all."""
        with self._lock:
            assert changes.keys() <= self.state.keys(), changes
            self.state |= changes
            return self.state | {"grants": list(self.state["grants"])}

    def introspect(self, token):
        with self._lock:
            issued = self.access_tokens.get(token) or self.refresh_tokens.get(token)
            if not (issued and issued.active):
                return {"active": False}
            claims = {"active": True, "client_id": issued.grant.client_id, "scope": issued.grant.scope}
            return claims | ({"aud": issued.grant.resource} if token in self.access_tokens else {})

    def serve(self, handler, seen):
        url = urlsplit(seen.path)
        pairs = parse_qsl(url.query if seen.verb == "GET" else handler.body.decode())
        with self._lock:
            delay = self.state["delay_ms"] / 1000 if url.path == "/token" else 0
            try:
                require(not self.state["down"], "temporarily_unavailable", "the provider is down", 503)
                endpoint = self.endpoints.get((seen.verb, url.path))
                require(endpoint, "invalid_request", "no such endpoint", 404)
                require(seen.message or len(dict(pairs)) == len(pairs), "invalid_request", "a repeated name")
                reply = endpoint(Request(seen.message or dict(pairs), seen.headers))
            except Refusal as refusal:
                reply = Reply(refusal.body, refusal.status)
        # The delay comes after the work, like a slow network: the old refresh token is already spent.
        self._closed.wait(delay)
        media_type = "application/json" if isinstance(reply.body, dict) else "text/html"
        return handler.answer(reply.status, reply.body, media_type, Cache_Control="no-store", **reply.headers)

    # The endpoints

    def metadata(self, request):
        document = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/auth",
            "device_authorization_endpoint": f"{self.issuer}/device/auth",
            "token_endpoint": f"{self.issuer}/token",
            "revocation_endpoint": f"{self.issuer}/token/revocation",
            "scopes_supported": ["offline_access", *RESOURCE_SCOPES],
            "response_types_supported": ["code"],
            "grant_types_supported": list(self.grant_types),
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": AUTH_METHODS,
            "token_endpoint_auth_signing_alg_values_supported": ["RS256"],
            "authorization_response_iss_parameter_supported": True,
        }
        if self.registration:
            document["registration_endpoint"] = f"{self.issuer}/reg"
        return Reply(document)

    def register(self, request):
        require(self.registration, "invalid_request", "no such endpoint", 404)
        client = CLIENT_DEFAULTS | request.params | {"client_id": secrets.token_urlsafe()}
        method, grants = client["token_endpoint_auth_method"], set(client["grant_types"])
        require(method in AUTH_METHODS, "invalid_client_metadata", "unknown authentication method")
        require(grants <= self.grant_types.keys(), "invalid_client_metadata", "unknown grant type")
        if "authorization_code" in grants:
            require(client["redirect_uris"], "invalid_redirect_uri", "the code flow needs a redirect URI")
        if method.startswith("client_secret"):
            client |= {"client_secret": secrets.token_urlsafe(), "client_secret_expires_at": 0}
        self.clients[client["client_id"]] = client
        return Reply(client, 201)

    def authorize(self, request):
        asked = request.params
        client = self.clients.get(asked.get("client_id"))
        require(client, "invalid_client", "unknown client")
        require(may_redirect(client, asked.get("redirect_uri", "")), "invalid_redirect_uri", "not registered")
        # Only now is the redirect URI known to be the client's, so that an error may go to it.
        try:
            require(asked.get("response_type") == "code", "unsupported_response_type", "only code is")
            require("authorization_code" in client["grant_types"], "unauthorized_client", "no code flow")
            require(asked.get("code_challenge_method") == "S256", "invalid_request", "PKCE needs S256")
            require(len(asked.get("code_challenge", "")) == 43, "invalid_request", "not a SHA-256 challenge")
            code = Issued(new_grant(client, asked), time.time() + CODE_SECONDS, asked)
        except Refusal as refusal:
            return self.redirect(asked, refusal.body)
        return form_page("/auth/consent", interaction=file_under_new_key(self.awaiting_user, code))

    def consent(self, request):
        code = self.awaiting_user.pop(request.params.get("interaction"), None)
        require(code, "invalid_request", "unknown interaction")
        return self.redirect(code.asked, {"code": file_under_new_key(self.codes, code)})

    def authorize_device(self, request):
        client = self.authenticate(request)
        require(DEVICE_CODE in client["grant_types"], "unauthorized_client", "no device flow")
        code = Issued(new_grant(client, request.params), time.time() + CODE_SECONDS)
        user_code = secrets.token_hex(4).upper()
        self.awaiting_user[user_code] = code
        return Reply(
            {
                "device_code": file_under_new_key(self.device_codes, code),
                "user_code": user_code,
                "verification_uri": f"{self.issuer}/device",
                "verification_uri_complete": f"{self.issuer}/device?user_code={user_code}",
                "expires_in": CODE_SECONDS,
                "interval": code.interval,
            }
        )

    def device_page(self, request):
        require(request.params.get("user_code") in self.awaiting_user, "invalid_request", "unknown code")
        return form_page("/device", user_code=request.params["user_code"])

    def confirm_device(self, request):
        code = self.awaiting_user.pop(request.params.get("user_code"), None)
        require(code, "invalid_request", "unknown code")
        code.approved = True
        return Reply("<p>The device is logged in.</p>")

    def token(self, request):
        self.state["token_requests"] += 1
        client, kind = self.authenticate(request), request.params.get("grant_type")
        require(kind in self.grant_types, "unsupported_grant_type", "unknown grant type")
        require(kind in client["grant_types"], "invalid_request", "this client may not use this grant type")
        grant = self.grant_types[kind](client, request.params)
        lifetime = self.state["lifetime"]
        access_token = file_under_new_key(self.access_tokens, Issued(grant, time.time() + lifetime))
        answer = {
            "access_token": access_token,
            "token_type": "Bearer",
            "expires_in": lifetime,
            "scope": grant.scope,
        }
        if kind == "refresh_token" and not self.state["rotate"]:
            answer["refresh_token"] = request.params["refresh_token"]
        elif "refresh_token" in client["grant_types"] and kind not in ("client_credentials", JWT_BEARER):
            answer["refresh_token"] = file_under_new_key(self.refresh_tokens, Issued(grant, float("inf")))
        self.state |= {"grants": [*self.state["grants"], kind], "last_token": access_token}
        return Reply(answer)

    def revoke(self, request):
        client, token = self.authenticate(request), request.params.get("token")
        require(token, "invalid_request", "no token")
        if issued := self.access_tokens.get(token) or self.refresh_tokens.get(token):
            require(
                issued.grant.client_id == client["client_id"], "invalid_request", "another client's token"
            )
            issued.spent = True
            issued.grant.revoked |= token in self.refresh_tokens
        return Reply()

    # The grants. Each checks a token request, and returns what the new token allows.

    def code_grant(self, client, params):
        code = redeemable(self.codes, "code", client, params)
        digest = hashlib.sha256(params.get("code_verifier", "").encode()).digest()
        challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        require(challenge == code.asked["code_challenge"], "invalid_grant", "wrong PKCE verifier")
        require(
            params.get("redirect_uri") == code.asked["redirect_uri"], "invalid_grant", "wrong redirect URI"
        )
        code.spent = True
        return code.grant

    def refresh_grant(self, client, params):
        token = redeemable(self.refresh_tokens, "refresh_token", client, params)
        granted = {*token.grant.scope.split(), "offline_access"}
        require(granted.issuperset(params.get("scope", "").split()), "invalid_scope", "more than was granted")
        token.spent = self.state["rotate"]
        return token.grant

    def device_grant(self, client, params):
        code = redeemable(self.device_codes, "device_code", client, params)
        too_soon = time.monotonic() < code.last_poll + code.interval
        code.last_poll = time.monotonic()
        if too_soon or self.state["slow_down"]:
            self.state["slow_down"] = False
            code.interval += 5
            raise Refusal("slow_down", "poll less often")
        require(code.approved, "authorization_pending", "the user has not confirmed the code")
        code.spent = True
        return code.grant

    def client_grant(self, client, params):
        return new_grant(client, params)

    def workload_grant(self, client, params):
        require(claims_of(params.get("assertion", ""), self.workload_key), "invalid_grant", "bad assertion")
        return new_grant(client, params)

    # What the endpoints share

    def redirect(self, asked, answer):
        state = {"state": asked["state"]} if "state" in asked else {}
        query = urlencode(answer | state | {"iss": self.issuer})
        separator = "&" if "?" in asked["redirect_uri"] else "?"
        return Reply(status=303, headers={"Location": f"{asked['redirect_uri']}{separator}{query}"})

    def authenticate(self, request):
        """The client that sent the request. It must use the one method that it is registered with."""
        params, header = request.params, request.headers.get("Authorization", "")
        client_id, secret = params.get("client_id"), params.get("client_secret")
        used = ["client_secret_post"] if secret else []
        if header.startswith("Basic "):
            used.append("client_secret_basic")
            client_id, _, secret = map(unquote_plus, base64.b64decode(header[6:]).decode().partition(":"))
        if assertion := params.get("client_assertion"):
            used.append("private_key_jwt")
            client_id = client_id or unverified_subject(assertion)
        client = self.clients.get(client_id)
        require(client, "invalid_client", "unknown client", 401)
        method = client["token_endpoint_auth_method"]
        require((used or ["none"]) == [method], "invalid_client", f"this client uses {method}", 401)
        require(secret == client.get("client_secret"), "invalid_client", "wrong secret", 401)
        if assertion:
            require(self.accept_assertion(client, params), "invalid_client", "bad client assertion", 401)
        return client

    def accept_assertion(self, client, params):
        claims = claims_of(params["client_assertion"], KeySet.import_key_set(client["jwks"]).keys[0])
        unused = "jti" in claims and claims["jti"] not in self.used_assertions
        self.used_assertions.add(claims.get("jti"))
        return (
            unused
            and params.get("client_assertion_type") == JWT_ASSERTION
            and claims.get("iss") == claims.get("sub") == client["client_id"]
            and claims.get("aud") in (self.issuer, f"{self.issuer}/token")
            and claims.get("exp", 0) > time.time()
        )


def file_under_new_key(table, issued):
    table[key := secrets.token_urlsafe()] = issued
    return key


def new_grant(client, params):
    """Without a `resource`, the tokens have no audience, so no server takes them."""
    if resource := params.get("resource"):
        parts = urlsplit(resource)
        require(parts.scheme and not parts.fragment, "invalid_target", "not an absolute URI")
    scopes = [scope for scope in params.get("scope", "").split() if scope in RESOURCE_SCOPES]
    return Grant(client["client_id"], resource, " ".join(scopes))


def redeemable(table, name, client, params):
    """The code or refresh token in the parameter `name`. Using one twice revokes its whole grant."""
    issued = table.get(params.get(name))
    require(issued and issued.grant.client_id == client["client_id"], "invalid_grant", f"unknown {name}")
    issued.grant.revoked |= issued.spent
    require(issued.active, "invalid_grant", f"the {name} is spent, expired or revoked")
    require(params.get("resource") == issued.grant.resource, "invalid_target", "not the granted resource")
    return issued


def may_redirect(client, uri):
    """An exact match, except that a native client may pick any port on loopback (RFC 8252)."""
    parts = urlsplit(uri)
    if client.get("application_type") == "native" and parts.hostname in ("127.0.0.1", "localhost"):
        known = map(urlsplit, client["redirect_uris"])
        return any(
            each._replace(netloc=each.hostname) == parts._replace(netloc=parts.hostname) for each in known
        )
    return uri in client["redirect_uris"]


def claims_of(token, key):
    """Empty unless this key signed the JWT."""
    try:
        return jwt.decode(token, key, ["RS256"]).claims
    except (JoseError, ValueError):
        return {}


def unverified_subject(token):
    try:
        return json.loads(jws.extract_compact(token.encode()).payload).get("sub")
    except (JoseError, ValueError):
        return None


def form_page(action, **hidden):
    inputs = "".join(f'<input type="hidden" name="{name}" value="{value}">' for name, value in hidden.items())
    return Reply(f'<form method="post" action="{action}">{inputs}<button>Continue</button></form>')
