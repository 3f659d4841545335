"""Forms that no dialect has but whose meaning is plain. Only import takes them: `validate` must not."""

import re
from dataclasses import replace
from typing import Any

from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.import_entry import TYPE_KEYS, ImportedEntry, read_entry
from mcpctl.config.entry import TRANSPORT_WORDS, transport_word

# Each of our transports, with a pattern for the other names that people give it.
_SPELLINGS = {
    "sse": r"(http)?(sse|serversentevents?|eventsource|eventstream)(http)?",
    "http": r"streamable|(stream(able|ing)?)?https?(stream(able|ing)?)?|url",
    "stdio": r"command|(sub)?process|stdin|stdinout",
}


def reread(imported: ImportedEntry, dialect: Dialect) -> ImportedEntry:
    if not isinstance(imported.raw, dict):
        return imported
    raw = dict(imported.raw)
    notes = [*_rename_transport(raw), *_lift_headers(raw, imported)]
    if not notes:
        return imported
    again = read_entry(imported.name, imported.key_path, raw, dialect)
    if imported.is_off_elsewhere:
        again.entry["disabled"] = True
    return replace(again, notes=notes, is_off_elsewhere=imported.is_off_elsewhere)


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
