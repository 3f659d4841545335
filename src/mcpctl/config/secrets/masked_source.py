"""Masking a part of a JSONC or TOML file by its structure, comments included.

The formats' parsers need the whole file, and drop a value whose key is repeated. A diff shows a few lines of
what may be megabytes, so this scan reads only those, and tolerates starting or ending inside an object.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from mcpctl import masking
from mcpctl.base.json_values.json_paths import value_at
from mcpctl.formats.tokens import JSONC, TOML
from mcpctl.masking import known_secrets, labels, shapes, values
from mcpctl.masking.spans import Grade, Span, cover, shifted

_ESCAPE = r"\\(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[\s\S])"
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}
# Deeper brackets are read as if they were not there. The parsers refuse such a file anyway.
_MAX_DEPTH = 100


class _Text(str):
    """A value, with the offset in the file of each of its characters and of its end."""

    offsets: range | list[int]


@dataclass
class _Container:
    key: str | None
    # A repeated key starts a new object, so that no value is lost.
    objects: list[dict[str, Any]] = field(default_factory=lambda: [{}])
    items: list[Any] = field(default_factory=list)

    def put(self, key: str | None, value: Any) -> None:
        if key is None:
            self.items.append(value)
        elif key in self.objects[-1]:
            self.objects.append({key: value})
        else:
            self.objects[-1][key] = value

    def value(self) -> Any:
        return self.objects[0] if len(self.objects) == 1 and not self.items else [*self.items, *self.objects]


def masked(text: str, context: int, start: int, end: int, *, is_toml: bool) -> str:
    """`text[start:end]` with its secrets masked and its line ends kept. It is read from `context` on."""
    syntax = TOML if is_toml else JSONC
    if (position := syntax.token_start(text, context)) < context:
        # A long string starts there, and its key is on the same line.
        position = syntax.token_start(text, text.rfind("\n", 0, position) + 1)
    spans = secret_spans(text, position, end, is_toml=is_toml)
    shown = [
        Span(max(span.start, start) - start, min(span.end, end) - start)
        for span in spans
        if span.start < end and span.end > start
    ]
    return cover(text[start:end], [*shown, *_repeats(text, spans, text[start:end])], keep_lines=True)


def secret_spans(text: str, start: int, end: int, *, is_toml: bool) -> list[Span]:
    """Where the secrets are in this part of the text, which starts outside any string or comment."""
    tokens = list((TOML if is_toml else JSONC).scan(text, start, end))
    spans = [span for token in tokens if token.lastgroup == "comments" for span in _in_comment(token)]
    root = _tree([token for token in tokens if token.lastgroup != "comments"], is_toml)
    for secret in masking.find_in_setting(root):
        offsets = value_at(root, secret.path).offsets
        spans.append(Span(offsets[secret.span.start], offsets[secret.span.end], secret.span.grade))
    return spans


def _repeats(text: str, spans: list[Span], shown: str) -> Iterator[Span]:
    """A credential may be written again where nothing marks it."""
    index = known_secrets.Index()
    for span in spans:
        if span.grade is Grade.CERTAIN:
            index.add(text[span.start : span.end])
    return index.spans(shown)


def _in_comment(token: re.Match[str]) -> Iterator[Span]:
    text = values.blank_references(token[0])
    spans = [*shapes.by_shape(text), *shapes.in_url_paths(text), *labels.in_text(text, prose=True)]
    for word in re.finditer(r"(?<![\w/.-])[\w-]{32,}+", text):
        spans += shifted(labels.unnamed(word[0]), word.start())
    return shifted(spans, token.start())


def _tree(tokens: list[re.Match[str]], is_toml: bool) -> list[Any]:
    """The values that the tokens spell. A TOML table is named by the last part of its header."""
    done: list[Any] = []
    stack, key = [_Container(None)], None

    def close() -> None:
        closed = stack.pop()
        if stack:
            stack[-1].put(closed.key, closed.value())
        else:
            done.append(closed.value() if closed.key is None else {closed.key: closed.value()})
            stack.append(_Container(None))

    for token, following in zip(tokens, [*(each[0] for each in tokens[1:]), ""], strict=False):
        word = token[0]
        if word in ("{", "[") and len(stack) < _MAX_DEPTH:
            stack.append(_Container(key))
            key = None
        elif word in ("}", "]"):
            is_header = is_toml and len(stack) == 2 and stack[-1].key is None and stack[-1].items
            name = str(stack[-1].items[-1]).rpartition(".")[2] if is_header else None
            close()
            if is_header:
                close()
                stack[-1].key = name
        elif following in (":", "=") and key is None:
            key = str(_decoded(token))
        elif word not in (":", "=", "{", "["):
            stack[-1].put(key, {"true": True, "false": False}.get(word, _decoded(token)))
            key = None
    for _ in range(len(stack)):
        close()
    return done


def _decoded(token: re.Match[str]) -> _Text:
    raw = token[0]
    quotes = 0 if token.lastgroup != "string" else 3 if raw.startswith(('"""', "'''")) else 1
    body, start = raw[quotes : len(raw) - quotes], token.start() + quotes
    if "\\" not in body or not raw.startswith('"'):
        value = _Text(body)
        value.offsets = range(start, start + len(body) + 1)
        return value
    pieces: list[str] = []
    offsets: list[int] = []
    position = 0
    for escape in re.finditer(_ESCAPE, body):
        code = escape[0][2:]
        character = chr(min(int(code, 16), 0x10FFFF)) if code else _ESCAPED.get(escape[0][1], escape[0][1])
        pieces += [body[position : escape.start()], character]
        offsets += range(start + position, start + escape.start() + 1)
        position = escape.end()
    value = _Text("".join([*pieces, body[position:]]))
    value.offsets = [*offsets, *range(start + position, start + len(body) + 1)]
    return value
