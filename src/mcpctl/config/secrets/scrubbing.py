"""Taking known secrets out of the text of a file, such as a backup."""

import json
from bisect import bisect_right
from collections.abc import Mapping
from pathlib import Path

from mcpctl.base import files
from mcpctl.config.secrets import masked_source
from mcpctl.formats.jsonc import Document
from mcpctl.formats.splices import Splice
from mcpctl.masking.known_secrets import MIN_SEARCHED_LENGTH, Index
from mcpctl.masking.values import is_distinctive


def splices(text: str, replacements: Mapping[str, str], *, is_toml: bool = False) -> list[Splice]:
    """Where the text holds these secrets. One as weak as "postgres" counts only in a secret's place."""
    by_spelling = {spelling: value for value in replacements for spelling in spellings(value)}
    index = Index()
    for spelling in by_spelling:
        index.add_exactly(spelling)
    seen = [(start, end) for start, end, _ in index.spans(text)]
    if not seen and not any(each in text for each in by_spelling if len(each) < MIN_SEARCHED_LENGTH):
        return []
    places = masked_source.secret_spans(text, 0, len(text), is_toml=is_toml)
    found = [(start, end) for start, end, _ in places if text[start:end] in by_spelling]
    for start, end in seen:
        if is_distinctive(value := by_spelling[text[start:end]]) or len(value) >= 20:
            found.append((start, end))
    chosen: list[Splice] = []
    for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
        if not chosen or start >= chosen[-1][1]:
            value = by_spelling[text[start:end]]
            # A number may stand without quotes, where only another number keeps the file valid.
            chosen.append((start, end, "0" if value.isdecimal() else replacements[value]))
    return chosen


def spellings(value: str) -> list[str]:
    """How a file may write it. `undo` stores a position in this list, so its order stays."""
    escaped = [json.dumps(value, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)]
    return [value, *escaped, *(each.replace("/", "\\/") for each in escaped)]


def in_comments(document: Document, replacements: Mapping[str, str]) -> list[Splice]:
    if not (comments := sorted(document.comments)):
        return []
    starts = [start for start, _ in comments]
    return [
        (start, end, new)
        for start, end, new in splices(document.text, replacements)
        if (before := bisect_right(starts, start)) and end <= comments[before - 1][1]
    ]


def count_holding(folder: Path, replacements: Mapping[str, str]) -> int:
    """How many files there hold one of the secrets."""
    texts = {path: (files.read_bytes(path) or b"").decode(errors="replace") for path in folder.glob("*.bak")}
    return sum(
        bool(splices(text, replacements, is_toml=".toml." in path.name)) for path, text in texts.items()
    )
