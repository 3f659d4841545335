"""Views of the tools, resources and prompts that servers list."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from mcpctl import masking
from mcpctl.base import text
from mcpctl.tools.schema import summary
from mcpctl.tools.schema.summary import Shape
from mcpctl.ui.output import Stream, Styled, pad

if TYPE_CHECKING:
    from mcpctl.client.catalog import Tool

BRIEF_WIDTH = 200
_HINTS = {
    "readOnlyHint": "read-only",
    "destructiveHint": "destructive",
    "idempotentHint": "idempotent",
    "openWorldHint": "open-world",
}


def first_line(description: Any) -> str:
    return next((" ".join(line.split()) for line in str(description or "").splitlines() if line.strip()), "")


def first_sentence(line: str) -> str:
    return line.partition(". ")[0].removesuffix(".")


def annotations(tool: "Tool") -> str:
    claimed = tool.definition.get("annotations")
    words = [word for key, word in _HINTS.items() if isinstance(claimed, dict) and claimed.get(key) is True]
    return f"  [{', '.join(words)}]" if words else ""


def _signature(stream: Stream, name: str, schema: Any, marks: str, description: Any) -> None:
    """One line in a pipe, for grep. On a terminal, the description gets a line of its own."""
    shape = Shape.of(schema)
    if not stream.columns:
        stream.line(name, f"({shape.parameters()}){marks}  ", first_line(description))
        return
    # Mask first: cutting could leave half a secret, which masking would then miss.
    about = stream.clean(first_line(description))
    pieces = [Styled(f"{parameter}, ") for parameter in shape.each_parameter()]
    pieces[-1:] = [Styled("".join(last.text.removesuffix(", ") for last in pieces[-1:]) + ")")]
    stream.pieces([Styled(name, "name"), Styled("("), *pieces, Styled(marks, "warn")], indent=8)
    if about:
        stream.line("    ", Styled(text.shorten(about, stream.columns - 4), "dim"))


def tools(stream: Stream, listed: "Iterable[Tool]", *, in_full: bool = False) -> None:
    for tool in listed:
        _signature(
            stream,
            tool.name,
            tool.definition["inputSchema"],
            annotations(tool),
            "" if in_full else tool.description,
        )
        if in_full:
            rest = {
                key: value for key, value in tool.definition.items() if key not in ("name", "description")
            }
            for line in tool.description.strip().splitlines():
                stream.message("    ", line.expandtabs(4), indent=4)
            for line in [*text.to_json(rest).splitlines(), ""]:
                stream.line("    ", line.expandtabs(4))


def brief(stream: Stream, listed: "Iterable[Tool]") -> None:
    rows = [(stream.clean(tool.name), stream.clean(first_line(tool.description))) for tool in listed]
    # One very long name must not leave every other tool without room.
    limit = stream.columns // 2 if stream.columns else 60
    column = max((width for name, _ in rows if (width := text.width(name)) <= limit), default=0)
    for name, about in rows:
        sentence = first_sentence(about)
        room = stream.columns - max(column, text.width(name)) - 2 if stream.columns else BRIEF_WIDTH
        stream.line(Styled(pad(name, column), "name"), "  ", text.shorten(sentence, room) if room > 3 else "")


def brief_json(tool: "Tool") -> dict[str, str]:
    about = text.shorten(first_sentence(masking.mask_data(first_line(tool.description))), BRIEF_WIDTH)
    return {"name": tool.name, "server": tool.server, "tool": tool.own_name, "description": about}


def resources(stream: Stream, listed: Iterable[dict[str, Any]]) -> None:
    rows = [
        [
            item["server"],
            Styled(item.get("uri") or item.get("uriTemplate") or "", "name"),
            str(item.get("mimeType") or "-"),
            first_line(item.get("description") or item.get("name")),
        ]
        for item in listed
    ]
    if rows:
        with stream.showing_data():
            stream.table(rows, header=["SERVER", "URI", "TYPE", "DESCRIPTION"])


def prompts(stream: Stream, listed: Iterable[dict[str, Any]]) -> None:
    with stream.showing_data():
        for item in listed:
            name = f"{item['server']} {item['name']}"
            _signature(stream, name, summary.of_prompt(item), "", item.get("description"))
