"""A server's demand for credentials, and the failure that it becomes. Nothing here imports the SDK."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from mcpctl.base import hints
from mcpctl.base.text import Json
from mcpctl.client.auth import credentials
from mcpctl.client.auth.credentials import Endpoint
from mcpctl.config.model import Server
from mcpctl.config.schema import BEARER_KEY
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol import message_shapes, rpc_errors

if TYPE_CHECKING:
    import httpx2

_MAX_HEADER_LENGTH = 16 * 1024
# A scheme such as `Bearer`, or a parameter such as `scope="read write"`.
_HEADER_PART = re.compile(r'([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?')
_SCHEMES_OF_OTHERS = ("basic", "digest", "negotiate", "ntlm", "dpop")
_TOKEN_ERRORS = ("invalid_token", "insufficient_scope")
# 401, and what Laravel, IIS and ArcGIS send in its place.
_LOGIN_STATUSES = (401, 419, 440, 498)
# The whole message, so that a tool's words about another service's token, or a link to open, are not lost.
_ASKS_FOR_TOKEN = re.compile(
    r"unauth(ori[sz]ed|enticated)|not authenticated|authentication (is )?required"
    r"|(invalid|expired|invalid or expired)[ _](access |bearer )?token"
    r"|(the )?(access |bearer |security )?(token|jwt)( has| is)?[ _]expired",
    re.IGNORECASE,
)
# "Token for Salesforce has expired" may be about mcpctl's token, or about one that the tool uses.
_MAY_ASK_FOR_TOKEN = re.compile(
    r"(the )?(access |bearer |security )?(token|jwt)[\w ]{0,30}[ _]expired", re.IGNORECASE
)
# With these, the request has reached its handler.
_HANDLERS_CODES = (0, rpc_errors.INVALID_PARAMS, rpc_errors.INTERNAL_ERROR)
_LOGIN_PATH = re.compile(r"/(log[-_]?[io]n|sign[-_]?in|sso|saml2?|oauth2/start|my\.policy)([/.;]|$)", re.I)


class Challenge(NamedTuple):
    """The parameters of a `WWW-Authenticate: Bearer` header."""

    params: Mapping[str, str]
    # Whether a tool that has run could have failed in the same way.
    is_guess: bool = False

    @classmethod
    def parse(cls, header: str) -> "Challenge":
        params: dict[str, str] = {}
        is_bearer = True
        for part in _HEADER_PART.finditer(header[:_MAX_HEADER_LENGTH]):
            name, quoted, bare = part[1].lower(), part[2], part[3]
            if quoted is None and bare is None:
                is_bearer = name == "bearer" or (is_bearer and name not in _SCHEMES_OF_OTHERS)
            elif is_bearer or name == "resource_metadata":
                params.setdefault(name, bare if quoted is None else re.sub(r"\\(.)", r"\1", quoted))
        return cls(params)

    @classmethod
    def of(cls, response: "httpx2.Response") -> "Challenge | None":
        """None unless the response asks for credentials, or for more scopes."""
        if response.is_success:
            return None
        # Amazon's API Gateway renames the header.
        headers, status = response.headers, response.status_code
        header = headers.get("www-authenticate") or headers.get("x-amzn-remapped-www-authenticate", "")
        challenge = cls.parse(header)
        if status in _LOGIN_STATUSES or challenge.params.get("error") in _TOKEN_ERRORS:
            return challenge
        # RFC 6750 asks for 401, but gates and servers send their challenge with any status.
        if re.search("bearer|resource_metadata|cloudflare-access", header, re.IGNORECASE):
            # Some put it on every response, also on the failure of a call that has run.
            is_other_fault = status in (404, 429) or status >= 500
            has_token = "authorization" in response.request.headers
            if status != 405 and not (is_other_fault and has_token):
                return challenge._replace(is_guess=has_token)
        if response.next_request:
            return challenge if _is_login_page(response.next_request.url, response.request.url) else None
        with suppress(ValueError, RecursionError):
            return cls.in_error(json.loads(response.content)) if response.is_client_error else None
        return None

    @classmethod
    def in_error(cls, error: Any) -> "Challenge | None":
        """For a JSON-RPC error, or a body that holds an error. Only its code or its words can tell."""
        error = inner if isinstance(inner := message_shapes.field(error, "error"), dict) else error
        if not isinstance(error, dict) or error.get("code") in _HANDLERS_CODES:
            return None
        said = [str(error.get(key)).strip(" .!") for key in ("error", "code", "message", "detail")]
        if named := next((words for words in said if words in _TOKEN_ERRORS), None):
            return cls({"error": named})
        if error.get("code") == 401 or any(map(_ASKS_FOR_TOKEN.fullmatch, said)):
            return cls({})
        return cls({}, is_guess=True) if any(map(_MAY_ASK_FOR_TOKEN.fullmatch, said)) else None

    @classmethod
    def in_result(cls, result: Json) -> "Challenge | None":
        """Some servers answer a call with a failed result that holds the header, as OpenAI's Apps SDK asks."""
        headers = message_shapes.field(result, "_meta", "mcp/www_authenticate")
        if not headers or result.get("isError") is not True:
            return None
        return cls.parse(", ".join(map(str, headers if isinstance(headers, list) else [headers])).strip("'"))

    @property
    def scopes(self) -> list[str]:
        return self.params.get("scope", "").split()

    @property
    def wants_more_scopes(self) -> bool:
        return self.params.get("error") == "insufficient_scope"


def _is_login_page(url: "httpx2.URL", asked: "httpx2.URL") -> bool:
    if "SAMLRequest" in url.params or ("client_id" in url.params and "response_type" in url.params):
        return True
    if url.path.rstrip("/").endswith(("/mcp", "/sse")):
        return False
    # Whatever a gate calls its page, it tells the page where to send the browser afterwards.
    added = set(url.params.values()) - set(asked.params.values())
    leads_back = any(re.sub(r"^https?://[^/]*|\?.*", "", value) == asked.path for value in added)
    return leads_back or _LOGIN_PATH.search(url.path) is not None


class LoginNeededError(McpctlError):
    def __init__(self, code: Code, message: str, hint: str | None, challenge: Challenge | None) -> None:
        super().__init__(code, message, hint)
        self.challenge = challenge


class TokenNeededError(McpctlError):
    """The server asks for credentials, and publishes no OAuth metadata."""


def login_needed(
    name: str, challenge: Challenge | None = None, *, why: str | None = None, held: Iterable[str] = ()
) -> LoginNeededError:
    """`held` lists the current login's scopes. The suggested command asks for them again."""
    if challenge and challenge.wants_more_scopes:
        scopes = ",".join(filter(hints.is_plain_word, dict.fromkeys([*held, *challenge.scopes])))
        line = hints.command("login", name, *(["--scope", scopes] if scopes else []))
        return LoginNeededError(Code.INSUFFICIENT_SCOPE, f"more scopes needed: run {line}", None, challenge)
    return LoginNeededError(
        Code.AUTH_REQUIRED, f"login needed: run {hints.command('login', name)}", why, challenge
    )


def token_needed(server: Server) -> McpctlError:
    """For a server that asks for credentials, and offers no OAuth."""
    return TokenNeededError(
        Code.AUTH_REQUIRED, "the server wants a token, and offers no login", fixed_token_hint(server)
    )


def gate_login_needed(server: Server, host: str) -> McpctlError:
    """For a gate that redirects to its login page, and offers no OAuth."""
    message = f"an access gate wants a login at {message_shapes.excerpt(host)}, which only a browser can use"
    hint = server.advise("send the gate's token in the header that it names", "env_headers.HEADER=VAR")
    return TokenNeededError(Code.AUTH_REQUIRED, message, hint)


def fixed_token_hint(server: Server) -> str:
    variable = f"{re.sub(r'[^A-Za-z0-9]+', '_', server.name).strip('_').upper()}_TOKEN".lstrip("0123456789")
    store, use = (
        hints.command("secret", "set", variable),
        server.set_command(f"{BEARER_KEY}={variable}"),
    )
    return f"put its token in the variable {variable}, or store it with {store}; then run {use}"


def rejection(server: Server, endpoint: Endpoint, challenge: Challenge) -> McpctlError:
    """The failure for a challenge that no new token could answer."""
    if endpoint.auth != "oauth":
        return _credentials_rejected(credentials.describe(server.remote, endpoint.auth), challenge)
    if server.remote.oauth.grant or (server.remote.oauth.idp_issuer and endpoint.login):
        if challenge.wants_more_scopes:
            scopes = dict.fromkeys([*server.remote.scopes, *filter(hints.is_plain_word, challenge.scopes)])
            line = server.set_command(f"scopes={json.dumps(list(scopes))}")
            hint = f"allow them for the client at the provider, and run {line}"
            return McpctlError(
                Code.OAUTH_FAILED, "the provider did not grant the scopes that the server needs", hint
            )
        hint = (
            f"if the server expects another audience, name it with {server.set_command('oauth_resource=URL')}"
        )
        return McpctlError(Code.OAUTH_FAILED, "the server rejected a new access token", hint)
    if endpoint.login:
        why = "the server rejected the stored login"
        return login_needed(server.name, challenge, why=why, held=endpoint.login.status.scopes)
    if "resource_metadata" in challenge.params:
        return login_needed(server.name, challenge)
    return login_needed(
        server.name, challenge, why=f"or, if it takes a fixed token, {fixed_token_hint(server)}"
    )


def _credentials_rejected(what: str, challenge: Challenge) -> McpctlError:
    if challenge.wants_more_scopes:
        scopes = message_shapes.excerpt(" ".join(challenge.scopes)) or "that the server needs"
        return McpctlError(
            Code.INSUFFICIENT_SCOPE, f"HTTP 403: {what} lacks a scope", f"get one with the scopes {scopes}"
        )
    hint = "check that it is current and meant for this server"
    return McpctlError(Code.CREDENTIALS_REJECTED, f"the server rejected {what}", hint)
