"""Converts another client's entries to ours, recording each setting's position and what was dropped."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mcpctl.base.json_values.json_paths import value_at
from mcpctl.base.json_values.json_strings import map_strings
from mcpctl.config import schema
from mcpctl.config.dialects import variables
from mcpctl.config.dialects.base import BASIC, Dialect, Key
from mcpctl.config.dialects.known_clients import DIALECTS
from mcpctl.config.entry import TRANSPORT_WORDS, transport_word
from mcpctl.config.launch import desktop_app
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables import OURS
from mcpctl.errors import closest
from mcpctl.formats.jsonc import KeyPath

TYPE_KEYS = ("transport", "type", "transportType")
_SERVER_MARKERS = {"command", "url", "baseUrl", "serverUrl", "httpUrl"}
# In a package.json or a plugin's manifest, these have a "url" too.
_PACKAGE_LINKS = ("repository", "author", "bugs", "funding")

# People paste one client's keys into another's file, so every key that means the same everywhere is understood.
_ANY_CLIENT_KEYS: dict[str, tuple[str, Key]] = {
    key.name: (ours, key)
    for dialect in DIALECTS.values()
    for ours, key in dialect.keys.items()
    if key.name not in ("timeout", "tools")
} | {
    "httpUrl": ("url", Key("httpUrl")),
    "startup_timeout_ms": ("connect_timeout", Key("startup_timeout_ms", "milliseconds")),
    "description": ("description", Key("description")),
    # Zed's older form.
    "command.path": ("command", Key("command.path")),
    "command.args": ("args", Key("command.args")),
    "command.env": ("env", Key("command.env")),
    # Cline's own form.
    **{f"transport.{key}": (key, Key(f"transport.{key}")) for key in (*BASIC, "cwd")},
}
_ANY_CLIENT_IGNORED_KEYS = {"name": None, "timeout": "its unit is unknown for this client"} | {
    key: reason
    for dialect in DIALECTS.values()
    for key, reason in dialect.ignored_keys.items()
    if key != "tools"
}
_NESTED_KEYS = ("oauth", "tls", "auth", "command", "transport", "oauthClient")
KNOWN_KEYS = (*_ANY_CLIENT_KEYS, *_ANY_CLIENT_IGNORED_KEYS, *TYPE_KEYS)


@dataclass
class ImportedEntry:
    """One converted server. `raw` is the client's entry, and `entry` is ours."""

    name: str
    key_path: KeyPath
    raw: Any
    entry: Any = field(default_factory=dict)
    # Maps our key paths to theirs, so that a diagnostic points at the right line.
    source_keys: dict[KeyPath, KeyPath] = field(default_factory=dict)
    # Their keys that were not carried over, with the reason.
    dropped: dict[str, str] = field(default_factory=dict)
    # Their keys that no client knows, with the likeliest meaning.
    unknown: dict[str, str | None] = field(default_factory=dict)
    # What was guessed.
    notes: list[str] = field(default_factory=list)
    # Why mcpctl cannot use this entry, if it cannot.
    skipped: str | None = None
    # True if it was skipped because it only adjusts a server of another file. That needs no warning.
    is_override: bool = False
    # True if something outside the entry turns it off.
    is_off_elsewhere: bool = False
    # True if that is only a setting of this user's, which the rest of a team does not have.
    is_off_for_this_user: bool = False


def looks_like_server(entry: Any) -> bool:
    return isinstance(entry, dict) and any(isinstance(entry.get(key), str | list) for key in _SERVER_MARKERS)


def raw_entries(root: Mapping[str, Any], dialect: Dialect, workspace: Path) -> Iterator[tuple[KeyPath, Any]]:
    has_root = False
    # A block is often pasted under another client's root key.
    for at in dict.fromkeys([(dialect.root,), *dialect.more_roots(workspace), ("mcpServers",), ("servers",)]):
        if isinstance(entries := value_at(root, at), dict):
            has_root = True
            yield from (((*at, name), raw) for name, raw in entries.items())
    # A plugin's file and a pasted fragment have no root key.
    if not has_root:
        for name, raw in root.items():
            is_about_package = name in _PACKAGE_LINKS and isinstance(root.get("name"), str)
            if looks_like_server(raw) and not is_about_package:
                yield (name,), raw


def read_all(
    root: Mapping[str, Any], dialect: Dialect, workspace: Path, file: Path | None = None
) -> Iterator[ImportedEntry]:
    """With `file`, the client's other files are asked which of its servers are off."""
    is_switched_off = dialect.switched_off(file) if file else lambda _name: False
    is_off_for_team = dialect.switched_off_for_team(file) if file else lambda _name: False
    for at, raw in raw_entries(root, dialect, workspace):
        imported = read_entry(name := str(at[-1]), at, raw, dialect)
        is_excluded = dialect.is_excluded(root, name, workspace)
        if len(at) > 1 and (is_excluded or is_switched_off(name)) and isinstance(imported.entry, dict):
            is_off_anyway = is_excluded or is_off_for_team(name) or imported.entry.get("disabled")
            imported.is_off_for_this_user = not is_off_anyway
            imported.entry["disabled"] = imported.is_off_elsewhere = True
        yield imported


def _flattened(raw: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in raw.items():
        if key in _NESTED_KEYS and isinstance(value, dict):
            yield from ((f"{key}.{inner}", item) for inner, item in value.items())
        else:
            yield key, value


def read_entry(
    name: str, key_path: KeyPath, raw: Any, dialect: Dialect, *, translate: bool = True
) -> ImportedEntry:
    """Without `translate`, references stay in the client's syntax."""
    raw = desktop_app.unlocated(raw) if translate else raw
    imported = ImportedEntry(name, key_path, raw)
    if not isinstance(raw, dict):
        imported.entry = raw
        return imported
    known_keys = _ANY_CLIENT_KEYS | {key.name: (ours, key) for ours, key in dialect.keys.items()}
    ignored_keys = _ANY_CLIENT_IGNORED_KEYS | dict(dialect.ignored_keys)
    # httpUrl wins over url, so it comes last.
    for theirs, value in sorted(_flattened(raw), key=lambda item: item[0] == "httpUrl"):
        if (
            theirs in (*TYPE_KEYS, "transport.type")
            or value is None
            or (theirs == "oauth" and value is False)
        ):
            continue
        if theirs in known_keys:
            # One of their keys may stand for several of ours.
            own = [(ours, key) for ours, key in dialect.keys.items() if key.name == theirs]
            for ours, key in own or [known_keys[theirs]]:
                _convert_setting(imported, ours, key, value, dialect)
        elif theirs not in ignored_keys and not theirs.startswith(("_", "//", "$")):
            imported.unknown[theirs] = closest(theirs, [key.name for key in dialect.keys.values()])
        elif value and (reason := ignored_keys.get(theirs)):
            imported.dropped[theirs] = reason
    _convert_command(imported)
    _convert_transport(imported, dialect)
    if translate:
        _translate_variables(imported.entry, dialect)
    return imported


def _convert_setting(imported: ImportedEntry, ours: str, key: Key, value: Any, dialect: Dialect) -> None:
    """Convert one setting into our entry. A value of the wrong type is copied, for `schema.check` to report."""
    if key.form == "starred" and isinstance(value, list) and "*" in value:
        return
    if key.form == "negated" and isinstance(value, bool):
        value = not value or imported.entry.get(ours, False)
    elif ours.endswith("_timeout") and schema.fits("seconds", value):
        value = math.ceil(value / 1000 if key.form == "milliseconds" else value)
    elif ours == "scopes" and isinstance(value, str):
        value = value.split()
    elif key.form == "reference":
        reference = OURS.whole(variables.to_ours(str(value), dialect.syntax, for_shell=False))
        if not reference or reference.default is not None:
            imported.dropped[key.name] = f"put it in a variable, and name that in {ours}"
            return
        value = reference.name
    elif isinstance(value, dict):
        value = {name: item for name, item in value.items() if item is not None}
    *parents, last = path = tuple(ours.split("."))
    parent = imported.entry.setdefault(parents[0], {}) if parents else imported.entry
    if isinstance(parent, dict):
        parent[last] = value
        imported.source_keys[path] = key.path


def _convert_command(imported: ImportedEntry) -> None:
    entry = imported.entry
    if isinstance(words := entry.get("command"), list) and words:
        entry["command"], entry["args"] = words[0], words[1:]
        imported.source_keys |= {("args", index): ("command", index + 1) for index in range(len(words) - 1)}
    passed_on = entry.pop("env_vars", [])
    for index, item in enumerate(passed_on if isinstance(passed_on, list) else [passed_on]):
        name = str(item.get("name") if isinstance(item, dict) else item)
        if isinstance(env := entry.setdefault("env", {}), dict) and name not in env:
            env[name] = f"${{{name}}}"
            imported.source_keys["env", name] = ("env_vars", index)


def _convert_transport(imported: ImportedEntry, dialect: Dialect) -> None:
    entry, raw = imported.entry, imported.raw
    declared = next((raw[key] for key in TYPE_KEYS if raw.get(key)), "")
    word = transport_word(str(declared.get("type", "") if isinstance(declared, dict) else declared))
    url = entry.get("url")
    if not word and url and "httpUrl" not in raw:
        ends_in_sse = str(url).partition("?")[0].rstrip("/").endswith("/sse")
        if dialect.bare_url == "sse" or (dialect.bare_url == "by-path" and ends_in_sse):
            word = "sse"
    if word == "sse" and url:
        entry["transport"] = "sse"
    if word not in TRANSPORT_WORDS or str(url).startswith(("unix:", "pipe:", "ws:", "wss:")):
        imported.skipped = "its transport is none of stdio, Streamable HTTP and SSE"
    elif url and not entry.get("command") and "http" not in dialect.types:
        imported.skipped = (
            f"{dialect.name} loads no remote server from this file; --from claude-code reads it anyway"
        )
    elif (
        not url and not entry.get("command") and not imported.unknown and {"enabled", "settings"} & raw.keys()
    ):
        imported.skipped = "it only adjusts a server that is defined elsewhere"
        imported.is_override = True


def _translate_variables(entry: dict[str, Any], dialect: Dialect) -> None:
    is_shell = Stdio(str(entry.get("command", ""))).is_shell
    for key in entry.keys() & {"command", "args", "env", "env_file", "cwd", "url", "headers", "oauth", "tls"}:
        translate = partial(variables.to_ours, syntax=dialect.syntax, for_shell=is_shell and key == "args")
        entry[key] = map_strings(translate, entry[key])
