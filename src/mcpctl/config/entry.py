"""Turning one entry of a server file into a Server."""

import json
import re
from collections.abc import Mapping
from typing import Any

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.config import schema
from mcpctl.config.model import (
    DEFAULT_TIMEOUTS,
    DOWNLOAD_TIMEOUT,
    DOWNLOADING_LAUNCHERS,
    Origin,
    Server,
    Timeouts,
)
from mcpctl.config.transport_settings import Remote, Stdio
from mcpctl.errors import Code, Diagnostic, Severity
from mcpctl.formats.jsonc import KeyPath

TRANSPORT_WORDS = frozenset({"", "stdio", "local", "http", "streamablehttp", "remote", "sse"})


def read_server(
    name: str, entry: Any, origin: Origin, file_timeouts: Mapping[str, float]
) -> tuple[Server, list[Diagnostic]]:
    """A faulty entry still gives a Server, with a `problem`, so that it can be listed and removed."""
    found: list[Diagnostic] = []

    def report(severity: Severity, code: Code, message: str, hint: str | None, path: KeyPath) -> None:
        found.append(Diagnostic.about_server(severity, code, message, hint, name, origin.locate(*path)))

    settings = {}
    aliases = filter_aliases(entry) if origin.is_codewhales else {}
    if isinstance(entry, dict):
        own = {key: value for key, value in entry.items() if key not in aliases} if aliases else entry
        settings = schema.check(own, schema.SERVER_KEYS, report)
        for alias, key in aliases.items():
            if key == "disabled_tools" or not settings.get(key):
                settings[key] = list(dict.fromkeys([*settings.get(key, ()), *entry[alias]]))
        if not entry.get("command") and not entry.get("url"):
            hint = 'add "command" for a local server, or "url" for a remote one'
            if name in schema.ROOT_NAMES:
                hint = f'a whole block was pasted here; keep only what is inside "{name}"'
            report("error", Code.NO_TRANSPORT, 'there is neither "command" nor "url"', hint, ())
    else:
        report(
            "error", Code.WRONG_TYPE, "the entry is not an object", f'write "{name}": {{"command": "…"}}', ()
        )
    if problem := schema.oauth_error(settings.get("oauth", {})):
        hint = f"add or correct it with {hints.command('set', name, 'oauth.KEY=VALUE')}"
        report("error", Code.OAUTH_SETTINGS, problem, hint, ("oauth",))
    if problem := schema.tls_error(settings.get("tls", {})):
        hint = f"add it with {hints.command('set', name, 'tls.client_cert=FILE')}"
        report("error", Code.TLS, problem, hint, ("tls",))
    if origin.scope == "project" and settings.get("always_allow_tools"):
        hint = "only your own server file can allow a tool"
        report(
            "warning", Code.UNUSED_KEY, '"always_allow_tools" has no effect', hint, ("always_allow_tools",)
        )
    if origin.scope == "project" and settings.get("keep_alive"):
        hint = f"only your own server file can keep a server running; use {hints.command('start', name)}"
        report("warning", Code.UNUSED_KEY, '"keep_alive" has no effect', hint, ("keep_alive",))

    transport = _transport(settings, report)
    server = Server(
        name,
        transport,
        origin,
        entry,
        _timeouts(settings, file_timeouts, transport),
        enabled=settings.get("enabled", True) and not settings.get("disabled", False),
        required=settings.get("required", False),
        enabled_tools=frozenset(settings.get("enabled_tools", ())),
        disabled_tools=frozenset(settings.get("disabled_tools", ())),
        always_allow_tools=frozenset(
            settings.get("always_allow_tools", ()) if origin.scope == "user" else ()
        ),
        lazy=settings.get("lazy", False),
        proxy=settings.get("proxy"),
        tags=tuple(dict.fromkeys(settings.get("tags", ()))),
        keep_alive=origin.scope == "user" and settings.get("keep_alive", False),
        lock_tools=settings.get("lock_tools", True),
        shared=settings.get("shared", False),
        secrets=tuple(masking.find_in_setting(entry)),
        problem=next((problem for problem in found if problem.severity == "error"), None),
    )
    if settings.get("command") and settings.get("url"):
        hint = server.advise('"url" wins, so remove "command"', "--unset", "command")
        report("error", Code.TWO_TRANSPORTS, 'there are both "command" and "url"', hint, ("command",))
    for alias, key in aliases.items():
        hint = server.advise("rename it", f"{key}={json.dumps(settings[key])}", "--unset", alias)
        message = f'mcpctl reads "{alias}" as "{key}", but Codewhale ignores it'
        report("warning", Code.UNKNOWN_KEY, message, hint, (alias,))
    return server, found


def filter_aliases(entry: Any) -> dict[str, str]:
    """The entry's tool filters that are spelled as in another client, each with our name for it."""
    return {
        alias: key
        for key, aliases in schema.FILTER_ALIASES.items()
        for alias in aliases
        if isinstance(entry, dict)
        and isinstance(entry.get(alias), list)
        and all(isinstance(tool, str) for tool in entry[alias])
    }


def transport_word(spelling: str) -> str:
    """Normalise a transport's name: "Streamable-HTTP" gives "streamablehttp"."""
    return re.sub(r"[\s_-]", "", spelling).lower()


def _transport(settings: Mapping[str, Any], report: schema.Report) -> Stdio | Remote:
    key = "transport" if "transport" in settings else "type"
    word = transport_word(settings.get(key, ""))
    if word not in TRANSPORT_WORDS:
        hint = 'mcpctl speaks "stdio", "http" and "sse"'
        report("warning", Code.UNKNOWN_TRANSPORT, f'the transport "{settings[key]}" is ignored', hint, (key,))
    if not settings.get("url"):
        return Stdio.of(settings)
    return Remote.of({**settings, "url": settings["url"].strip(), "sse": word == "sse"})


def _timeouts(
    settings: Mapping[str, Any], file_timeouts: Mapping[str, float], transport: Stdio | Remote
) -> Timeouts:
    defaults = {**DEFAULT_TIMEOUTS, **file_timeouts}
    if isinstance(transport, Stdio) and transport.program in DOWNLOADING_LAUNCHERS:
        defaults["connect_timeout"] = max(defaults["connect_timeout"], DOWNLOAD_TIMEOUT)
    return Timeouts(*(settings.get(key, defaults[key]) for key in DEFAULT_TIMEOUTS))
