"""One tool in full: its description, its parameters, and a line that calls it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from mcpctl.base import hints, text
from mcpctl.client.catalog import Tool
from mcpctl.tools.schema.summary import Shape
from mcpctl.ui.output import Stream, Styled, pad
from mcpctl.ui.views.catalog import annotations

_MAX_NESTING = 2
_MAX_PARAMETERS = 500
# A longer name or type pushes its description to the next line, and does not widen the table.
_MAX_CELL = 24
_EXAMPLES = {"integer": "1", "number": "1", "boolean": "true", "array": "[]", "object": "{}", "null": "null"}


def each(stream: Stream, tools: Sequence[Tool]) -> None:
    for tool in tools:
        shape = Shape.of(tool.definition["inputSchema"])
        if tool is not tools[0]:
            stream.line()
        stream.message(Styled(tool.name, "name"), Styled(annotations(tool), "warn"))
        for line in tool.description.strip().splitlines():
            stream.message("  ", line.expandtabs(4), indent=2 + len(line) - len(line.lstrip(" ")))
        stream.line()
        _parameters(stream, list(islice(_rows(shape, ""), _MAX_PARAMETERS)))
        stream.line()
        stream.line(_call_line(tool, shape))


def _rows(shape: Shape, prefix: str, depth: int = 0) -> Iterator[tuple[str, str, str]]:
    for name, inner in sorted(shape.properties.items(), key=lambda item: item[0] not in shape.required):
        default, kind = inner.first("default"), inner.describe()
        is_choice = "|" in kind and '"' in kind and inner.choices
        facts = [
            "Required." if name in shape.required else "",
            " ".join(str(inner.first("description") or "").split()),
            f"One of: {', '.join(map(_json, inner.choices))}."
            if len(inner.choices) > 1 and (is_choice or "|" not in kind)
            else "",
            f"Default: {_json(default)}." if default is not None else "",
        ]
        yield prefix + name, "|".join(inner.types) if is_choice else kind, " ".join(filter(None, facts))
        if depth < _MAX_NESTING:
            yield from _rows(inner, f"{prefix}{name}.", depth + 1)
            yield from _rows(inner.inner("items"), f"{prefix}{name}[].", depth + 1)


def _json(value: object) -> str:
    return text.to_json(value, indent=None)


def _parameters(stream: Stream, rows: list[tuple[str, str, str]]) -> None:
    if not rows:
        stream.line(Styled("  It has no parameters.", "dim"))
        return
    rows = [
        ("PARAMETER", "TYPE", "DESCRIPTION"),
        *((stream.clean(name), stream.clean(kind), about) for name, kind, about in rows),
    ]
    name_width, kind_width = (
        max(width for row in rows if (width := text.width(row[column])) <= _MAX_CELL) + 2 for column in (0, 1)
    )
    indent = 2 + name_width + kind_width
    for row in rows:
        name, kind, about = row
        styles = ("dim", "dim", "dim") if row is rows[0] else ("name", "", "")
        cells = [
            Styled(pad(f"{name}  ", name_width), styles[0]),
            Styled(pad(f"{kind}  ", kind_width), styles[1]),
        ]
        if stream.columns and about and 2 + sum(text.width(cell.text) for cell in cells) > indent:
            stream.message("  ", *cells, indent=4)
            cells = [Styled(" " * (indent - 2))]
        stream.message("  ", *cells, Styled(about, styles[2]), indent=indent)


def _call_line(tool: Tool, shape: Shape) -> str:
    """With the required parameters. A name that a shell or the parser could misread becomes a placeholder."""
    pairs = [f"{_plain('KEY', name)}={_example(name, shape.properties.get(name))}" for name in shape.required]
    return hints.command("call", tool.server, _plain("TOOL", tool.own_name), *pairs)[1:-1]


def _plain(placeholder: str, name: str) -> str:
    return name if re.fullmatch(r"\w[\w.:/ -]*", name) else placeholder


def _example(name: str, shape: Shape | None) -> str:
    suggested = [shape.first("default"), *shape.choices] if shape else []
    for value in suggested:
        word = value if isinstance(value, str) else _json(value)
        if value is not None and hints.is_plain_word(word):
            return word
    kind = next(iter(shape.types), "string") if shape else "string"
    return _EXAMPLES.get(kind) or _plain("VALUE", name).upper()
