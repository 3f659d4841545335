"""`file_read`: a short file whole, a long one in numbered windows."""

from html import escape

from mcpctl.base.text import Json, count
from mcpctl.errors import McpctlError
from mcpctl.servers.tool_json import result
from mcpctl.servers.workspace import lines
from mcpctl.servers.workspace.definitions import MAX_READ_LINES
from mcpctl.servers.workspace.documents import Document, Documents

MAX_WINDOW_BYTES = 16 * 1024
_CUT = "… [line cut]\n"


def file_read(documents: Documents, arguments: Json) -> Json:
    if "pages" in arguments or arguments["path"].lower().endswith(".pdf"):
        hint = "convert the file to text first; for a text file use start_line and max_lines"
        raise McpctlError("unsupported", "reading PDF files and their pages is not supported", hint)
    document = documents.open(arguments["path"])
    document.must_exist()
    every_line = lines.split(document.text)
    is_short = len(document.data or b"") <= MAX_WINDOW_BYTES and len(every_line) <= MAX_READ_LINES
    if is_short and not arguments.keys() & {"start_line", "max_lines"}:
        text = f'content_hash="{document.hash}"\n{document.text}'
    else:
        wanted = min(arguments.get("max_lines", MAX_READ_LINES), MAX_READ_LINES)
        text = _window(document, every_line, arguments.get("start_line", 1), wanted)
    documents.remember(document.path, document.hash)
    return result(text, {"content_hash": document.hash})


def _window(document: Document, every_line: list[str], start: int, wanted: int) -> str:
    total = len(every_line)
    if start > max(total, 1):
        message = f"start_line {start} is past the end of {document.name}, which has {count(total, 'line')}"
        raise McpctlError("bad-arguments", message)
    rows: list[str] = []
    room, was_cut = MAX_WINDOW_BYTES, False
    for number, line in enumerate(every_line[start - 1 : start - 1 + wanted], start):
        row = f"{number:>6}│ {lines.bare(line)}\n"
        room -= len(row.encode())
        if room < 0:
            # A line that fits in no window is cut, so that the reader can get past it.
            if was_cut := not rows:
                rows.append(
                    row.encode()[: MAX_WINDOW_BYTES - len(_CUT.encode())].decode(errors="ignore") + _CUT
                )
            break
        rows.append(row)
    last = start + len(rows) - 1
    attributes = {
        "path": escape(document.name),
        "total_lines": total,
        "shown_lines": f"{start}-{last}" if rows else "none",
        "truncated": "true" if was_cut or last < total else "false",
        **({"next_start_line": last + 1} if last < total else {}),
        "content_hash": document.hash,
    }
    opening = " ".join(f'{key}="{value}"' for key, value in attributes.items())
    return f"<file {opening}>\n{''.join(rows)}</file>"
