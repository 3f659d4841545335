"""Converts a server to another client's entry, listing what is lost. Variables are never expanded."""

import math
import re
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from mcpctl.config import schema
from mcpctl.config.dialects import variables
from mcpctl.config.dialects.base import ONE_TIMEOUT, Dialect, Key
from mcpctl.config.dialects.known_clients import CODEWHALE
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Remote, Stdio
from mcpctl.config.variables import may_hold_any_form
from mcpctl.tools import names

_CODEWHALE_ONLY_KEYS = ("tags", "lazy", "proxy", "shared", "allow_private_network")
_MINOR_KEYS = ("required", "connect_timeout", "execute_timeout", "read_timeout", "insecure_http_host")

DISABLED = "a disabled server"
ODD_NAME = "a name with characters other than letters, digits, - and _"


@dataclass
class ExportedEntry:
    """One server, converted to a client's format."""

    entry: dict[str, Any] = field(default_factory=dict)
    # What was left out, as phrases that follow "cannot express".
    lost: list[str] = field(default_factory=list)
    # Set if the server cannot be written at all: a phrase such as "an SSE server".
    skipped: str | None = None
    # Those of `lost` that `mcpctl proxy` would not fix, or that the server works as well without.
    minor: list[str] = field(default_factory=list)

    @property
    def needs_proxy_for(self) -> list[str]:
        if self.skipped:
            return [] if self.skipped in (DISABLED, ODD_NAME) else [self.skipped]
        return [phrase for phrase in self.lost if phrase not in self.minor]

    def lose_minor(self, phrase: str) -> None:
        self.lost.append(phrase)
        self.minor.append(phrase)


def _settings(server: Server) -> dict[str, Any]:
    """The settings that have a value, under dotted names such as "oauth.client_id"."""
    settings = server.transport.as_json()
    settings.pop("sse", None)
    for group in server.transport.groups:
        settings |= {f"{group}.{key}": value for key, value in settings.pop(group).items()}
    # Converting changes the maps in place.
    settings = {key: copy(value) for key, value in settings.items()}
    settings |= {"disabled": not server.enabled, "required": server.required}
    for key in ("enabled_tools", "disabled_tools"):
        # The server's set also has the tools of another spelling, such as disabledTools.
        in_order = [str(tool) for tool in server.entry.get(key) or ()]
        settings[key] = [*in_order, *sorted(getattr(server, key) - set(in_order))]
    for key in ("connect_timeout", "execute_timeout", "read_timeout"):
        settings[key] = math.ceil(server.entry.get(key) or 0)
    settings |= {key: server.entry.get(key) for key in _CODEWHALE_ONLY_KEYS}
    # For these two, false is not the default.
    return {
        key: value
        for key, value in settings.items()
        if value or (key in ("oauth.send_resource", "proxy") and value is False)
    }


def write_entry(server: Server, dialect: Dialect) -> ExportedEntry:
    settings, transport = _settings(server), server.transport_name
    if transport not in dialect.types:
        return ExportedEntry(
            skipped="an SSE server" if "http" in dialect.types else "a remote server in its file"
        )
    if not server.enabled and "disabled" not in dialect.keys:
        return ExportedEntry(skipped=DISABLED)
    if dialect.needs_plain_names and not names.is_plain(server.name):
        return ExportedEntry(skipped=ODD_NAME)
    exported = ExportedEntry()
    if dialect.needs_args and "command" in settings:
        settings.setdefault("args", [])
    if word := dialect.types[transport]:
        exported.entry["type"] = word
    if dialect is not CODEWHALE:
        _convert_variable_settings(server, settings, dialect)
        _translate_variables(server, settings, dialect, exported)
    if transport == "sse" and dialect is CODEWHALE:
        exported.entry["transport"] = "sse"
    elif transport == "sse" and dialect.types["sse"] == dialect.types["http"]:
        exported.lose_minor("that the transport is SSE, and has to detect it")
    _share_timeout(server, settings, dialect, exported)
    if dialect.command_is_list and "command" in settings:
        settings["command"] = [settings["command"], *settings.pop("args", ())]
    for ours, value in settings.items():
        if key := dialect.keys.get(ours):
            parent = exported.entry.setdefault(key.path[0], {}) if len(key.path) > 1 else exported.entry
            parent[key.path[-1]] = _in_their_form(min(value, key.limit) if key.limit else value, key, dialect)
            if key.limit and value > key.limit:
                exported.lose_minor(f'an "{ours}" over {key.limit} s')
        elif ours in _MINOR_KEYS:
            exported.lose_minor(f'"{ours}"')
        elif ours not in _CODEWHALE_ONLY_KEYS:
            exported.lost.append(f'"{ours}"')
    if server.always_allow_tools:
        exported.lose_minor('"always_allow_tools", as approvals are never exported')
    return exported


def _share_timeout(
    server: Server, settings: dict[str, Any], dialect: Dialect, exported: ExportedEntry
) -> None:
    """Where one limit covers both connecting and calls, the longer of ours lets both finish."""
    keys = ONE_TIMEOUT.keys()
    if not (keys & settings.keys() and ONE_TIMEOUT.items() <= dialect.keys.items()):
        return
    longer = math.ceil(max(server.timeouts.connect, server.timeouts.execute))
    if any(settings.get(key) != longer for key in keys):
        exported.lose_minor(f"separate timeouts for connecting and for calls, so both get {longer} s")
    settings.update(dict.fromkeys(keys, longer))


def _convert_variable_settings(server: Server, settings: dict[str, Any], dialect: Dialect) -> None:
    """Convert between ${VAR} values and keys that name a variable (env_headers), to suit the client."""
    if isinstance(server.transport, Remote) and "env_headers" not in dialect.keys:
        remote = server.transport
        added = {
            each.header: each.header_value for each in remote.credentials if each.path[0] == "env_headers"
        }
        overridden = {name.lower() for name in added}
        headers = {k: v for k, v in remote.headers.items() if k.lower() not in overridden} | added
        if remote.bearer and "authorization" not in map(str.lower, headers):
            headers[remote.bearer.header] = remote.bearer.header_value
        for key in ("headers", "env_headers", schema.BEARER_KEY):
            settings.pop(key, None)
        if headers:
            settings["headers"] = headers
    elif isinstance(server.transport, Remote):
        server.transport.name_header_variables(settings)
    if "env_vars" in dialect.keys and (
        passed_on := [k for k, v in settings.get("env", {}).items() if v == f"${{{k}}}"]
    ):
        settings["env_vars"] = passed_on
        settings["env"] = {key: value for key, value in settings["env"].items() if key not in passed_on}


def _translate_variables(
    server: Server, settings: dict[str, Any], dialect: Dialect, exported: ExportedEntry
) -> None:
    transport = server.transport

    def translate(text: str, where: str) -> str | None:
        if not may_hold_any_form(text):
            return text
        is_argument = where == "args"

        def keep(name: str) -> bool:
            return (
                is_argument and isinstance(transport, Stdio) and (transport.is_shell or name in transport.env)
            )

        is_for_shell = is_argument and isinstance(transport, Stdio) and transport.is_shell
        if not is_for_shell and variables.has_accidental_reference(text, dialect.syntax):
            # The text may be a password, so it is not shown.
            exported.lost.append(
                f'the text in "{where}", part of which it takes for a variable; put the value in a variable'
            )
        return variables.to_theirs(text, dialect, exported.lost.append, keep)

    for key in ("env", "headers"):
        translated = {
            name: translate(value, f"{key}.{name}") for name, value in settings.get(key, {}).items()
        }
        exported.lost += [
            f'the variable in "{key}.{name}", which is left out'
            for name, v in translated.items()
            if v is None
        ]
        if kept := {name: value for name, value in translated.items() if value is not None}:
            settings[key] = kept
        else:
            settings.pop(key, None)
    for key in ("command", "args", "env_file", "cwd", "url"):
        if key in settings:
            words = [translate(word, key) for word in (settings[key] if key == "args" else [settings[key]])]
            settings[key] = words if key == "args" else words[0]
            if None in words:
                exported.skipped = f'the variable in "{key}"'


def _in_their_form(value: Any, key: Key, dialect: Dialect) -> Any:
    if key.form == "negated":
        return not value
    if key.form == "milliseconds":
        return value * 1000
    if key.form == "full-path" and value:
        # VS Code opens the path as it is: it expands no ~, and does not count from the workspace.
        value = re.sub(r"^~(?=[/\\])", "${userHome}", value)
        return value if re.match(r"[/\\$]|[A-Za-z]:", value) else f"${{workspaceFolder}}/{value}"
    if key.form == "words":
        return " ".join(value)
    if key.form == "reference":
        return dialect.syntax.write(value)
    return value
