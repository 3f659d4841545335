"""The keys of mcp.json, and the type checks of their values."""

import re
from collections.abc import Callable, Mapping
from dataclasses import field
from functools import lru_cache
from typing import Any, Literal

from mcpctl.base import urls
from mcpctl.base.frozen import frozen
from mcpctl.config.variables import may_hold_reference
from mcpctl.errors import Code, Severity, closest
from mcpctl.formats.jsonc import KeyPath
from mcpctl.masking.in_settings import VARIABLE_MAPS

Kind = Literal["text", "flag", "seconds", "port", "list", "map", "object", "other"]
# Severity, code, message, hint, and where in the checked value.
Report = Callable[[Severity, Code, str, str | None, KeyPath], None]

MAX_SECONDS = 10**8
NO_EFFECT = "it has no effect; correct it or remove it"


@frozen
class Key:
    kind: Kind
    description: str
    nullable: bool = False
    keys: "Mapping[str, Key]" = field(default_factory=dict)


ROOT_NAMES = ("servers", "mcpServers")

TIMEOUT_KEYS = {
    "connect_timeout": Key("seconds", "Seconds for the start, the handshake and the first tool list"),
    "execute_timeout": Key("seconds", "Seconds for a tool call or a prompt"),
    "read_timeout": Key("seconds", "Seconds for a list or a resource"),
}

OAUTH_KEYS = {
    "client_id": Key("text", "The id of a client that is registered with the provider", True),
    "issuer": Key("text", "The provider's issuer URL", True),
    "client_metadata_url": Key("text", "The URL of a client ID metadata document", True),
    "client_secret_env_var": Key("text", "The name of the variable that holds the client's secret", True),
    "private_key_file": Key("text", "A PEM key that signs for the client, in place of a secret", True),
    "key_id": Key("text", "The name under which the provider knows that key", True),
    "grant": Key("text", '"client_credentials" or "jwt_bearer": get tokens without a login', True),
    "assertion_env_var": Key("text", "The name of the variable that holds the JWT for jwt_bearer", True),
    "callback_port": Key("port", "The port that a login listens on", True),
    "redirect_uri": Key("text", "The loopback URL that the provider redirects to", True),
    "authorize_params": Key("map", "More parameters for the authorization URL", True),
    "assume_pkce": Key("flag", "Use PKCE (S256) though the provider's metadata lists no method", True),
    "accept_issuer": Key("text", "One issuer that the provider may name in place of the expected one", True),
    "send_resource": Key("flag", 'false leaves the "resource" parameter out', True),
    "assertion_audience": Key("text", 'The "aud" that private_key_file signs, in place of the issuer', True),
    "idp_issuer": Key(
        "text", "The issuer URL of your company's identity provider, for an enterprise login", True
    ),
    "idp_client_id": Key("text", "The id of a client that is registered with that identity provider", True),
    "idp_client_secret_env_var": Key(
        "text", "The name of the variable that holds that client's secret", True
    ),
}

TLS_KEYS = {
    "ca_file": Key("text", "A PEM file of CA certificates to trust as well", True),
    "client_cert": Key("text", "A PEM file with the certificate to show, and perhaps its key", True),
    "client_key": Key("text", "A PEM file with that certificate's key", True),
    "client_key_password_env_var": Key(
        "text", "The name of the variable that holds the key's password", True
    ),
}
TLS_FILES = ("ca_file", "client_cert", "client_key")

SERVER_KEYS = {
    "command": Key("text", "The program of a local server; no shell is involved", True),
    "args": Key("list", "The program's arguments, one an item"),
    "env": Key("map", "Variables added to the program's environment"),
    "env_file": Key("text", "A dotenv file that is read at each start; env wins over it", True),
    "cwd": Key("text", "The folder that the program starts in", True),
    "url": Key("text", "The endpoint of a remote server", True),
    "transport": Key("text", '"sse" skips Streamable HTTP', True),
    "type": Key("text", "Other clients' name for transport", True),
    "headers": Key("map", "HTTP headers"),
    "env_headers": Key("map", "HTTP headers, each with the name of the variable that holds its value"),
    "env_http_headers": Key("map", "Another name for env_headers"),
    "bearer_token_env_var": Key("text", "The name of the variable that holds a bearer token", True),
    "scopes": Key("list", "The OAuth scopes to ask for"),
    "oauth_resource": Key("text", "The OAuth resource to ask for", True),
    "oauth": Key("object", "The OAuth client", True, OAUTH_KEYS),
    "tls": Key("object", "Certificates for this server and its OAuth provider", True, TLS_KEYS),
    "insecure_http_host": Key("text", "The one host that may get credentials over plain HTTP", True),
    "allow_private_network": Key("flag", "Let Codewhale reach a host name with a private address"),
    **{name: Key(key.kind, key.description, True) for name, key in TIMEOUT_KEYS.items()},
    "enabled": Key("flag", "false turns the server off"),
    "disabled": Key("flag", "true turns the server off"),
    "required": Key("flag", "Connect at start, and in a plain `mcpctl validate`"),
    "lazy": Key("flag", "Start the server only when a request needs it. Other clients get a proxy entry"),
    "proxy": Key("flag", "true: other clients always go through `mcpctl proxy`. false: they never do"),
    "keep_alive": Key("flag", "Keep the server running after a call from the shell, as `mcpctl start` does"),
    "lock_tools": Key("flag", "false: the lock covers the server's settings, but not its tools"),
    "shared": Key("flag", "One process serves all proxies, gateways and commands"),
    "enabled_tools": Key("list", "Offer only these tools"),
    "disabled_tools": Key("list", "Never offer these tools"),
    "always_allow_tools": Key("list", "Run these tools without asking"),
    "tags": Key("list", "Words that --tag chooses servers by"),
    "description": Key("other", "A note for people"),
}
# These say nothing about what a server is, and stay when it is replaced.
LABELS = ("description", "tags")

BEARER_KEY = "bearer_token_env_var"
# The settings that hold the name of a credential's variable. The suffix alone makes a key one of them.
VARIABLE_SETTINGS: tuple[KeyPath, ...] = tuple(
    path
    for name, key in SERVER_KEYS.items()
    for path in [(name,), *((name, inner) for inner in key.keys)]
    if path[-1].endswith("_env_var")
)

LOCAL_ONLY = ("args", "env", "env_file", "cwd")
REMOTE_ONLY = (
    "headers",
    "env_headers",
    "bearer_token_env_var",
    "scopes",
    "oauth",
    "oauth_resource",
    "tls",
    "insecure_http_host",
)

# Other clients' names for the tool filters. They are obeyed, as ignoring one would offer a tool that is off.
FILTER_ALIASES = {
    "enabled_tools": ("enabledTools", "includeTools"),
    "disabled_tools": ("disabledTools", "excludeTools"),
}

# Each of these turns a security check off, so only the user may set it, never an import.
RELAXING_KEYS = (
    "insecure_http_host",
    "oauth.assume_pkce",
    "oauth.accept_issuer",
    "oauth.send_resource",
    "oauth.assertion_audience",
)
_PROTOCOL_PARAMS = (
    "response_type", "response_mode", "client_id", "redirect_uri", "scope", "state", "resource",
    "code_challenge", "code_challenge_method", "request", "request_uri",
)  # fmt: skip

ROOT_KEYS = {
    "$schema": Key("other", "The JSON Schema of this file, for editors"),
    "timeouts": Key("object", "The timeouts of servers that set none", keys=TIMEOUT_KEYS),
    "delegated_operations": Key("other", "Codewhale's own; mcpctl leaves it alone"),
    **{name: Key("other", "The servers, by name") for name in ROOT_NAMES},
}

# Other clients' names for our keys, for "did you mean" hints that a spelling match would miss.
_SYNONYMS = {
    "cmd": "command",
    "arguments": "args",
    "environment": "env",
    "serverUrl": "url",
    "httpUrl": "url",
    "timeout": "execute_timeout",
    "includeTools": "enabled_tools",
    "excludeTools": "disabled_tools",
    "autoApprove": "always_allow_tools",
    "alwaysAllow": "always_allow_tools",
    "context_servers": "servers",
    "mcp": "servers",
    "mcp_servers": "mcpServers",
}

_EXPECTED = {
    "text": ("a string", '"…"'),
    "flag": ("true or false", "true"),
    "seconds": ("a positive number of seconds", "30"),
    "port": ("a number from 1 to 65535", "8765"),
    "list": ("a list of strings", '["…", "…"]'),
    "map": ("an object of strings", '{"NAME": "…"}'),
    "object": ("an object", "{…}"),
}
_TYPES: dict[str, type] = {
    "text": str,
    "flag": bool,
    "list": list,
    "map": dict,
    "object": dict,
    "other": object,
}


def names_variable(path: KeyPath) -> bool:
    """Whether the value at this place in an entry is a variable's name, as TOKEN, rather than ${TOKEN}."""
    return path in VARIABLE_SETTINGS or path[0] in VARIABLE_MAPS


def fits(kind: Kind, value: Any) -> bool:
    if kind == "seconds":
        return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= MAX_SECONDS
    if kind == "port":
        return type(value) is int and 0 < value < 65536
    return isinstance(value, _TYPES[kind])


def check(
    data: Mapping[str, Any], keys: Mapping[str, Key], report: Report, at: KeyPath = ()
) -> dict[str, Any]:
    """The usable settings of an object. Everything else in it is reported."""
    usable: dict[str, Any] = {}
    for name, value in data.items():
        path = (*at, name)
        if (key := keys.get(name)) is None:
            _report_unknown(name, value, keys, report, path)
        elif value is None:
            if not key.nullable and key.kind != "other":
                report(
                    "warning",
                    Code.CODEWHALE_COMPAT,
                    f'Codewhale rejects null for "{name}"',
                    "remove it",
                    path,
                )
        elif not fits(key.kind, value):
            wanted, example = _EXPECTED[key.kind]
            report("error", Code.WRONG_TYPE, f'"{name}" must be {wanted}', f'write "{name}": {example}', path)
        elif key.kind == "text" and _has_half_a_character(value, report, path):
            continue
        elif key.kind == "object":
            usable[name] = check(value, key.keys, report, path)
        elif key.kind == "list":
            usable[name] = list(_strings(dict(enumerate(value)), report, path).values())
        elif key.kind == "map":
            usable[name] = _strings(value, report, path)
        else:
            if isinstance(value, float) and key.kind == "seconds":
                message = f'Codewhale rejects a fraction for "{name}"'
                report(
                    "warning", Code.CODEWHALE_COMPAT, message, "write whole seconds, without a point", path
                )
            usable[name] = value
    return usable


# A large file tends to repeat one unknown key, and difflib is slow.
_closest_key = lru_cache(maxsize=1024)(closest)


def suggestion(unknown: str, keys: Mapping[str, Key]) -> str | None:
    return _SYNONYMS[unknown] if _SYNONYMS.get(unknown) in keys else _closest_key(unknown, tuple(keys))


def expected(kind: Kind) -> str:
    """Completes the sentence "The value must be …"."""
    return _EXPECTED[kind][0]


def _report_unknown(name: str, value: Any, keys: Mapping[str, Key], report: Report, path: KeyPath) -> None:
    if name.startswith(("_", "//", "$comment")):  # how people write comments in strict JSON
        return
    meant = suggestion(name, keys)
    hint = f'did you mean "{meant}"?' if meant else NO_EFFECT
    if keys is ROOT_KEYS and isinstance(value, dict) and ("command" in value or "url" in value):
        hint = 'it looks like a server; put it inside "servers"'
    report("warning", Code.UNKNOWN_KEY, f'unknown key "{name}"', hint, path)


def _has_half_a_character(text: str, report: Report, path: KeyPath) -> bool:
    """No system takes it as a path or a variable. The surrogates that stand for raw bytes are allowed."""
    if text.isascii() or not re.search("[\ud800-\udc7f\udd00-\udfff]", text):
        return False
    report(
        "error", Code.ENCODING, "a value holds half of a surrogate pair", "write the character itself", path
    )
    return True


def _strings(items: Mapping[Any, Any], report: Report, path: KeyPath) -> dict[Any, str]:
    strings = {}
    for key, item in items.items():
        if isinstance(item, str):
            if not _has_half_a_character(item, report, (*path, key)):
                strings[key] = item
        elif isinstance(item, int | float):
            strings[key] = as_string(item)
            message = f'Codewhale rejects a value that is not a string in "{path[-1]}"'
            report("warning", Code.CODEWHALE_COMPAT, message, "put it in double quotes", (*path, key))
        else:
            message = f'every value in "{path[-1]}" must be a string'
            report("error", Code.WRONG_TYPE, message, "write a string, or remove it", (*path, key))
    return strings


def oauth_error(oauth: Mapping[str, Any]) -> str | None:
    """What is missing from, or wrong with, this combination of OAuth settings."""
    grant = oauth.get("grant")
    has_credential = oauth.get("client_secret_env_var") or oauth.get("private_key_file")
    if grant not in (None, "client_credentials", "jwt_bearer"):
        return 'oauth.grant must be "client_credentials" or "jwt_bearer"'
    if has_credential and not oauth.get("client_id"):
        return "a client secret or key needs oauth.client_id"
    if grant == "client_credentials" and not has_credential:
        return "client_credentials needs oauth.client_secret_env_var or oauth.private_key_file"
    if grant == "jwt_bearer" and not oauth.get("assertion_env_var"):
        return "jwt_bearer needs oauth.assertion_env_var"
    if any(value for key, value in oauth.items() if key.startswith("idp_")):
        if not (oauth.get("idp_issuer") and oauth.get("idp_client_id")):
            return "an enterprise login needs oauth.idp_issuer and oauth.idp_client_id"
        if not (oauth.get("client_id") or oauth.get("client_metadata_url")):
            return "an enterprise login needs oauth.client_id, your client at the server's own provider"
        if grant == "client_credentials":
            return "an enterprise login cannot use client_credentials"
    if own := next(
        (name for name in oauth.get("authorize_params", ()) if name.lower() in _PROTOCOL_PARAMS), None
    ):
        return f'oauth.authorize_params cannot replace the protocol\'s own "{own}"'
    if (
        (uri := oauth.get("redirect_uri"))
        and not may_hold_reference(uri)
        and not urls.is_loopback_redirect(uri)
    ):
        return "oauth.redirect_uri must be an http:// URL on localhost, 127.0.0.1 or [::1]"
    return None


def tls_error(tls: Mapping[str, Any]) -> str | None:
    if (tls.get("client_key") or tls.get("client_key_password_env_var")) and not tls.get("client_cert"):
        return "a client key or its password needs tls.client_cert"
    return None


def as_string(scalar: float) -> str:
    return str(scalar).lower() if isinstance(scalar, bool) else str(scalar)
