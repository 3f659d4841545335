"""The literal secrets in a piece of configuration, found by its structure."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from mcpctl.masking import labels, shapes, values
from mcpctl.masking.names import NameHint, hint_in
from mcpctl.masking.spans import Grade, Span, cover, shifted

_Path = tuple[str | int, ...]

# These map a header to the name of a variable.
VARIABLE_MAPS = ("env_headers", "env_http_headers")
# A value under one of these keys is named by another key of its object: {"name": "TOKEN", "value": "…"}.
_VALUE_KEYS = ("value", "default")
_SEPARATOR = re.compile(r"""[=:\s"']""")
_SHELL_FLAGS = ("-c", "-lc", "-ic", "-ec", "/c", "/k", "-command")


class Secret(NamedTuple):
    # The key path of the value that holds it.
    path: _Path
    value: str
    # Where it is in that value: "Bearer abc" holds "abc" from 7 to 10.
    span: Span


def _in_value(value: str, name: str) -> Iterable[Span]:
    # Most values are one plain word. Passing over them keeps `list` fast.
    is_one_word = not _SEPARATOR.search(value) and not shapes.MAY_HOLD_TOKEN.search(value)
    if is_one_word and not name.endswith("_env_var"):
        return (
            values.under_name(name, values.blank_references(value))
            if hint_in(name) > NameHint.NOTHING
            else ()
        )
    return _in_text(value, name)


def _in_text(value: str, name: str) -> Iterator[Span]:
    text = values.blank_references(value)
    yield from values.under_name(name, text)
    if name.endswith("_env_var") and not re.fullmatch(r"\$?\{?[\w\0]*+\}?", text):
        yield Span(0, len(value), values.grade_of_credential(value))  # pasted in place of a variable's name
    yield from shapes.by_shape(text)
    yield from shapes.in_url_paths(text)
    yield from labels.in_text(text, prose=name == "description")
    if "=eyJ" in text:
        yield from _in_encoded_json(text)
    if ":-" in value:
        for match in re.finditer(r"\$\{(?:env:)?(\w++):-([^{}]*+)\}", value):
            yield from shifted(values.under_name(match[1], values.blank_references(match[2])), match.start(2))


def _in_encoded_json(text: str) -> Iterator[Span]:
    """Some hosts take a server's settings in the URL, as JSON in base64."""
    from base64 import urlsafe_b64decode

    for match in re.finditer(r"(?a)=(eyJ[\w+/-]++)", text):
        with suppress(ValueError):
            if any(labels.labelled(urlsafe_b64decode(match[1] + "==").decode(errors="replace"))):
                yield Span(*match.span(1), Grade.UNNAMED)


def _in_arguments(words: Sequence[str]) -> Iterator[tuple[int, Span]]:
    blanked = [values.blank_references(word) for word in words]
    yield from labels.after_flags(blanked)
    for index, (before, word) in enumerate(zip(["", *words], blanked, strict=False)):
        spans = list(_in_value(words[index], ""))
        # In "-e", "PASSWORD=my words", the whole rest is the value. In a script or a list of pairs it is not.
        pair = re.match(r"([\w.-]++)(?:=|: ?(?!//))", word) if "=" in word or ":" in word else None
        if (
            pair
            and before.lower() not in _SHELL_FLAGS
            and (
                before in ("-e", "--env")
                or word.startswith("--")
                or not re.search(r"[;&,] ?[\w ]{1,64}+=", word)
            )
        ):
            spans += shifted(values.under_name(pair[1], word[pair.end() :]), pair.end())
        if not before.startswith("--"):
            spans += labels.unnamed(word)
        yield from ((index, span) for span in spans)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def _name_of(key: str, parent: dict[Any, Any], parent_name: str) -> str:
    if key in _VALUE_KEYS:
        if parent.get("password") is True or parent.get("isSecret") is True:
            return "password"
        return next((parent[k] for k in ("name", "key", "id") if isinstance(parent.get(k), str)), parent_name)
    if parent_name in VARIABLE_MAPS:
        return "header_env_var"
    if key == "key" and "value" in parent:
        return ""
    is_grouped = (
        parent_name.lower() in ("secrets", "tokens", "passwords") and hint_in(key) is NameHint.NOTHING
    )
    return "key" if is_grouped else key


def _walk(value: Any, path: _Path, name: str) -> Iterator[Secret]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _walk(item, (*path, key), _name_of(str(key), value, name))
    elif isinstance(value, list | tuple):
        words = [str(item) if _is_scalar(item) else "" for item in value]
        found = set(_in_arguments(words))
        if hint_in(name) > NameHint.NOTHING:
            found |= {(index, span) for index, word in enumerate(words) for span in _in_value(word, name)}
        for index, span in sorted(found):
            yield Secret((*path, index), words[index][span.start : span.end], span)
        for index, item in enumerate(value):
            if not words[index]:
                yield from _walk(item, (*path, index), name)
    elif _is_scalar(value):
        text = str(value)
        for span in sorted(set(_in_value(text, name))):
            yield Secret(path, text[span.start : span.end], span)


def find_in_setting(setting: Any) -> list[Secret]:
    """Each literal secret in a JSON value, such as an entry or a command line. This remembers nothing."""
    return list(_walk(setting, (), ""))


def find(value: str, name: str = "") -> list[str]:
    """The secrets that a name or a known shape marks in one value, given the key that it was set under."""
    return [found.value for found in _walk(value, (), name) if found.span.grade > Grade.UNNAMED]


def mask_setting(setting: Any) -> Any:
    """A copy of a piece of configuration with its secrets masked, however short they are."""
    spans: dict[_Path, list[Span]] = {}
    for secret in find_in_setting(setting):
        spans.setdefault(secret.path, []).append(secret.span)

    def copy(value: Any, path: _Path) -> Any:
        if path in spans:
            return cover(str(value), spans[path])
        if isinstance(value, dict):
            return {key: copy(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [copy(item, (*path, index)) for index, item in enumerate(value)]
        return value

    return copy(setting, ()) if spans else setting
