"""`file_read`: a short file whole, a long one in numbered windows."""

from html import escape

from mcpctl.base.text import Json, count
from mcpctl.builtin_servers.files import lines
from mcpctl.builtin_servers.files.definitions import MAX_READ_LINES
from mcpctl.builtin_servers.files.documents import Document, Documents
from mcpctl.errors import Code, McpctlError
from mcpctl.tools.tool_json import result

MAX_WINDOW_BYTES = 16 * 1024
_CUT = "… [line cut]\n"


def file_read(documents: Documents, arguments: Json) -> Json:
    if "pages" in arguments or arguments["path"].lower().endswith(".pdf"):
        hint = "convert the file to text first; for a text file use start_line and max_lines"
        raise McpctlError(Code.UNSUPPORTED, "reading PDF files and their pages is not supported", hint)
    document = documents.open(arguments["path"])
    document.require_exists()
    all_lines = lines.split(document.text)
    is_short = len(document.data or b"") <= MAX_WINDOW_BYTES and len(all_lines) <= MAX_READ_LINES
    if is_short and not arguments.keys() & {"start_line", "max_lines"}:
        text = f'content_hash="{document.hash}"\n{document.text}'
    else:
        wanted = min(arguments.get("max_lines", MAX_READ_LINES), MAX_READ_LINES)
        text = _window(document, all_lines, arguments.get("start_line", 1), wanted)
    documents.remember(document.path, document.hash)
    return result(text, {"content_hash": document.hash})


def _window(document: Document, all_lines: list[str], start: int, wanted: int) -> str:
    total = len(all_lines)
    if start > max(total, 1):
        message = f"start_line {start} is past the end of {document.name}, which has {count(total, 'line')}"
        raise McpctlError(Code.BAD_ARGUMENTS, message)
    rows: list[str] = []
    bytes_left, was_cut = MAX_WINDOW_BYTES, False
    for number, line in enumerate(all_lines[start - 1 : start - 1 + wanted], start):
        row = f"{number:>6}│ {lines.strip_ending(line)}\n"
        bytes_left -= len(row.encode())
        if bytes_left < 0:
            # Truncate a line that is longer than a whole window, so that the client can read past it.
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
