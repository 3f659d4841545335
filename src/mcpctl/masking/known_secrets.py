"""The secrets that this process has met, and where they turn up in a text."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

from mcpctl.base.json_values.json_strings import strings_in
from mcpctl.masking import values
from mcpctl.masking.in_settings import Secret, find_in_setting
from mcpctl.masking.spans import Grade, Span

# Shorter values are masked where they are declared, but not searched for in other text: "1" is everywhere.
MIN_SEARCHED_LENGTH = 4
# A longer argument is the content of a file, which messages do not quote.
_MAX_TYPED_LENGTH = 4096


class Index:
    """Finds many secrets in one pass over a text."""

    def __init__(self) -> None:
        # The lengths of the secrets that start so. Keys of one provider share a start, and mostly a length.
        self._by_start: dict[str, set[int]] = {}
        self._secrets: set[str] = set()
        self._shortest = sys.maxsize
        self._starts: re.Pattern[str] | None = None

    def add(self, secret: str) -> None:
        """Add it in its URL-encoded and JSON-escaped forms too."""
        spellings = {secret}
        if not (secret.isascii() and secret.isalnum()):
            spellings |= {unquote(secret), json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace")}
            # A server may print one line of a private key, one cookie, or one key of a list.
            spellings.update(filter(values.is_random, re.split(r"[\s,;:=]", secret)))
        for spelling in map(str.strip, spellings):
            self.add_exactly(spelling)

    def add_exactly(self, spelling: str) -> None:
        if len(spelling) >= MIN_SEARCHED_LENGTH and spelling not in self._secrets:
            self._secrets.add(spelling)
            self._by_start.setdefault(spelling[:MIN_SEARCHED_LENGTH], set()).add(len(spelling))
            self._shortest = min(self._shortest, len(spelling))
            self._starts = None

    def spans(self, text: str) -> Iterator[Span]:
        if not self._by_start or len(text) < self._shortest:
            return
        if not (starts := self._starts):
            # One character class for each position stays fast with many secrets.
            columns = ("".join(sorted(set(column))) for column in zip(*self._by_start, strict=True))
            classes = "".join(f"[{re.escape(column)}]" for column in columns)
            starts = self._starts = re.compile(f"(?=({classes}))")
        for match in starts.finditer(text):
            for length in self._by_start.get(match[1], ()):
                start, end = match.start(), match.start() + length
                if end <= len(text) and text[start:end] in self._secrets:
                    yield Span(start, end)


certain = Index()
_guesses = Index()
_names: set[str] = set()
typed: set[str] = set()
# All that was passed to `remember`, for another process of ours that has to mask the same.
remembered: set[str] = set()


def remember(*credentials: str) -> None:
    """Mask these from now on. One as weak as "postgres" is left alone in data."""
    remembered.update(credentials)
    for credential in credentials:
        (certain if values.grade_of_credential(credential) is Grade.CERTAIN else _guesses).add(credential)


def remember_found(secrets: Iterable[Secret]) -> None:
    for secret in secrets:
        (certain if secret.span.grade is Grade.CERTAIN else _guesses).add(secret.value)


def spare_names(names: Iterable[str]) -> None:
    """A server called "postgres" often has "postgres" as its password. The name stays readable."""
    for name in names:
        _names.update((name, *re.split(r"[_.-]", name)))


def note_typed(arguments: Mapping[str, Any]) -> None:
    """No guess masks a call's own arguments. A certain credential among them is kept out of messages."""
    small = {key: value for key, value in arguments.items() if len(str(value)) <= _MAX_TYPED_LENGTH}
    secrets = find_in_setting(small)
    credentials = {secret.value for secret in secrets if secret.span.grade is Grade.CERTAIN}
    typed.update({text for _, text in strings_in(small)} | {secret.value for secret in secrets})
    typed.difference_update(credentials)
    for credential in credentials:
        _guesses.add(credential)


def guesses(text: str, *, words_too: bool) -> Iterator[Span]:
    """Remembered guesses, except where they are part of an identifier or a path."""
    for span in _guesses.spans(text):
        value = text[span.start : span.end]
        if value in _names or (not words_too and re.fullmatch("[a-z]{1,8}", value)):
            continue
        before, after = text[max(span.start - 2, 0) : span.start], text[span.end : span.end + 2]
        is_joined = re.search(r"[\w/\\]$|\w[.-]$", before) or re.match(r"[\w/\\]|[.-]\w|:/", after)
        if not is_joined or values.is_distinctive(value):
            yield span
