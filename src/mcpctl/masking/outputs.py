"""Masking for each kind of output: data, messages and logs."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar, cast

from mcpctl.masking import known_secrets, labels, shapes, values
from mcpctl.masking.spans import MASK, Span, cover

T = TypeVar("T")


def mask_data(value: T) -> T:
    """A JSON value as it is, but for any certain credential that it repeats. Nothing is guessed."""
    return cast(T, _without_credentials(value))


def _without_credentials(value: Any) -> Any:
    if isinstance(value, str):
        spans = list(known_secrets.certain.spans(value))
        return cover(value, spans) if spans else value
    if isinstance(value, list | tuple):
        return [_without_credentials(item) for item in value]
    if isinstance(value, dict):
        return {_without_credentials(key): _without_credentials(item) for key, item in value.items()}
    return value


def _guesses(text: str, *, words_too: bool, labelled: bool) -> Iterator[Span]:
    yield from known_secrets.guesses(text, words_too=words_too)
    blanked = values.blank_references(text)
    yield from shapes.by_shape(blanked)
    if labelled:
        spans = labels.in_text(blanked, prose=True)
        yield from (span for span in spans if span.end - span.start >= known_secrets.MIN_SEARCHED_LENGTH)
    elif "?" in text and "://" in text:
        yield from labels.in_queries(blanked)


def _masked(text: str, guesses: Iterable[Span]) -> str:
    spans = [span for span in guesses if text[span.start : span.end] not in known_secrets.typed]
    return cover(text, [*spans, *known_secrets.certain.spans(text)])


def mask(text: str, *, words_too: bool = False) -> str:
    """Mask a message. A password that is a plain word is masked only with `words_too`."""
    return _masked(text, _guesses(text, words_too=words_too, labelled=False))


def mask_log(text: str) -> str:
    """Mask a server's log or error page, which may also name secrets that mcpctl was never given."""
    return _masked(text, _guesses(text, words_too=True, labelled=True))


def hide(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(set(secrets), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text
