"""Forms that no dialect has but whose meaning is plain. Only import takes them: `validate` must not."""

import difflib
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from mcpctl.config.dialects import managers
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.import_entry import KNOWN_KEYS, TYPE_KEYS, ImportedEntry, read_entry
from mcpctl.config.dialects.known_clients import DIALECTS
from mcpctl.config.entry import TRANSPORT_WORDS, transport_word
from mcpctl.config.schema import ROOT_NAMES

# Each of our transports, with a pattern for the other names that people give it.
_SPELLINGS = {
    "sse": r"(http)?(sse|serversentevents?|eventsource|eventstream)(http)?",
    "http": r"streamable|(stream(able|ing)?)?https?(stream(able|ing)?)?|url",
    "stdio": r"command|(sub)?process|stdin|stdinout",
}

# Other programs' names for our keys, in lower case and without "_" or "-".
_OTHER_NAMES = {
    **dict.fromkeys(("baseurl", "serverurl", "endpoint", "uri"), "url"),
    **dict.fromkeys(("executable", "cmd"), "command"),
    **dict.fromkeys(("workingdirectory", "workingdir"), "cwd"),
    "arguments": "args",
    "envs": "env",
    **dict.fromkeys(("isactive", "active", "isenabled"), "enabled"),
    "isdisabled": "disabled",
    **dict.fromkeys(("allowedtools", "includetools", "includedtools"), "enabled_tools"),
    **dict.fromkeys(("blockedtools", "deniedtools", "excludetools", "excludedtools"), "disabled_tools"),
    "bearertokenenv": "bearer_token_env_var",
    "oauthclientid": "oauth.client_id",
    "oauthclientsecretenv": "oauth.client_secret_env_var",
    "oauthredirecturl": "oauth.redirect_uri",
    **dict.fromkeys(("oauthscope", "oauthscopes"), "scopes"),
}


def reread(imported: ImportedEntry, dialect: Dialect, file: Path) -> ImportedEntry:
    if not isinstance(imported.raw, dict):
        return imported
    raw = dict(imported.raw)
    notes = [*_rename_transport(raw), *_lift_headers(raw, imported), *_rename_keys(raw, imported)]
    # A client's own file is read as that client reads it.
    if dialect.name not in DIALECTS:
        notes += _split_command(raw, file)
    raw = managers.spelled_out(raw, dialect, file)
    if raw != imported.raw:
        again = read_entry(imported.name, imported.key_path, raw, dialect)
        if imported.is_off_elsewhere:
            again.entry["disabled"] = True
        imported = replace(again, notes=notes, is_off_elsewhere=imported.is_off_elsewhere)
    candidates = (*(key.name for key in dialect.keys.values()), *KNOWN_KEYS)
    return replace(imported, unknown={key: meant_by(key, candidates) for key in imported.unknown})


def in_lists(root: Mapping[str, Any], dialect: Dialect) -> Iterator[ImportedEntry]:
    """Servers that are listed, each with its "name", where an object by name belongs."""
    for key in ROOT_NAMES:
        for index, raw in enumerate(root[key] if isinstance(root.get(key), list) else ()):
            if isinstance(raw, dict) and isinstance(raw.get("name"), str):
                yield read_entry(raw["name"], (key, index), raw, dialect)


def _folded(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()


@lru_cache(maxsize=1024)
def meant_by(key: str, candidates: tuple[str, ...]) -> str | None:
    """The candidate that differs only by a slip: in case, in a separator, or in a letter or two."""
    word = _folded(key)
    by_folded = {_folded(each): each for each in reversed(candidates)}
    swapped = [each for each in by_folded if sorted(each) == sorted(word)]
    found = difflib.get_close_matches(word, by_folded, n=1, cutoff=0.8) or swapped
    return by_folded[found[0]] if found else None


def _rename_keys(raw: dict[str, Any], imported: ImportedEntry) -> list[str]:
    notes = []
    for key in [key for key in imported.unknown if key in raw]:
        ours, value = _OTHER_NAMES.get(_folded(key)), raw[key]
        if (
            _folded(key) == "bearertoken"
            and isinstance(value, str)
            and isinstance(raw.get("headers", {}), dict)
        ):
            ours, value = "headers", raw.pop("headers", {}) | {"Authorization": f"Bearer {value}"}
        elif ours == "bearer_token_env_var" and os.environ.get(str(value), "").startswith("Bearer "):
            # mcporter sends the variable as it is.
            ours, value = "env_headers", {"Authorization": value}
        if ours and ours not in raw:
            del raw[key]
            raw[ours] = value
            notes.append(f'took "{key}" for "{ours}"')
    return notes


def _split_command(raw: dict[str, Any], file: Path) -> list[str]:
    words = command = raw.get("command")
    if raw.get("args"):
        return []
    if isinstance(command, str) and not os.path.exists(file.parent / os.path.expanduser(command)):
        # A backslash is more likely part of a Windows path than an escape.
        with suppress(ValueError):
            words = shlex.split(command.replace("\\", "\\\\"))
        if isinstance(words, list) and len(words) > 1 and _is_one_path(command, words):
            return []
    if not isinstance(words, list) or len(words) < 2:
        return []
    raw["command"], raw["args"] = words[0], words[1:]
    return ['split "command" into the program and "args"'] if isinstance(command, str) else []


def _is_one_path(command: str, words: list[str]) -> bool:
    """Such as C:/Program Files/x.exe, which this machine may lack."""
    is_path = re.match(r"[/\\~]|[A-Za-z]:", command) and not os.path.isfile(words[0])
    return bool(is_path) and not any(re.match(r"--?\w|[./~]", word) for word in words[1:])


def _rename_transport(raw: dict[str, Any]) -> list[str]:
    notes = []
    for key in TYPE_KEYS:
        if not isinstance(given := raw.get(key), str) or transport_word(given) in TRANSPORT_WORDS:
            continue
        for ours, pattern in _SPELLINGS.items():
            if re.fullmatch(pattern, re.sub(r"\W", "", transport_word(given))):
                raw[key] = ours
                notes.append(f'took the {key} "{given}" for "{ours}"')
    return notes


def _lift_headers(raw: dict[str, Any], imported: ImportedEntry) -> list[str]:
    """Clients that are built on an SDK pass its options on, as in "requestInit": {"headers": {…}}."""
    if not imported.entry.get("url"):
        return []
    notes = []
    for key in imported.unknown:
        options, own = raw.get(key), raw.get("headers") or {}
        if isinstance(options, dict) and isinstance(options.get("headers"), dict) and isinstance(own, dict):
            taken = {name.lower() for name in own}
            raw["headers"] = own | {k: v for k, v in options["headers"].items() if k.lower() not in taken}
            del raw[key]
            raw |= {f"{key}.{inner}": value for inner, value in options.items() if inner != "headers"}
            notes.append(f'took "{key}.headers" for "headers"')
    return notes
