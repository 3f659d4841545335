"""Showing a result under `--max-bytes`. A function that returns False had nothing to cut, and printed nothing."""

import mimetypes
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from mcpctl import masking
from mcpctl.base import text
from mcpctl.base.text import Json
from mcpctl.errors import McpctlError
from mcpctl.tools import results
from mcpctl.tools.cutting import Limit, encoded
from mcpctl.tools.results import Blob, Part
from mcpctl.ui.output import Output, Styled
from mcpctl.ui.views import result as result_view


def document(output: Output, limit: Limit, result: Json, split: Callable[[Json], Iterable[Part]]) -> bool:
    whole = encoded(text.to_json(result) + "\n")
    if len(whole) <= limit.size:
        return False
    path = limit.save(whole, ".json")
    try:
        body = results.text_of(split(result))
    except McpctlError:  # --json is the way to see a result with broken base64
        body = ""
    failed = {"isError": True} if result.get("isError") is True else {}
    output.out.write(limit.document({**failed, "file": str(path), "total_bytes": len(whole)}, body))
    _name_file(output, len(whole), path)
    return True


def parts(output: Output, limit: Limit, shown: Sequence[Part], *, exact: bool) -> None:
    whole = result_view.printed(shown, exact=exact, is_terminal=output.out.is_terminal)
    data = whole.data if isinstance(whole, Blob) else encoded(whole)
    if not isinstance(whole, Blob):
        # The call may not be safe to repeat with --output, so keep what a text file cannot hold.
        for blob in (part for part in shown if isinstance(part, Blob)):
            about = f"Not shown: {blob.media_type}, {len(blob.data):,} bytes, saved as "
            output.err.line(Styled(about, "dim"), str(_save_blob(limit, blob)))
    if len(data) <= limit.size:
        output.out.write(whole.data if isinstance(whole, Blob) else whole)
        return
    if isinstance(whole, Blob):
        path = _save_blob(limit, whole)
        output.out.write(data[: limit.size])
    else:
        start = limit.text(data, ends_line=output.out.is_terminal or not exact)
        # The file gets what a pipe would: no escapes.
        data = encoded(str(result_view.printed([results.text_of(shown)], exact=exact, is_terminal=False)))
        path = limit.save(data, ".txt")
        output.out.write(start)
    _name_file(output, len(data), path)


def _save_blob(limit: Limit, blob: Blob) -> Path:
    return limit.save(blob.data, mimetypes.guess_extension(blob.media_type) or ".bin")


def tool_error(output: Output, limit: Limit, tool: str, shown: Sequence[Part]) -> bool:
    body = results.text_of(shown)
    # Mask first: cutting could leave half a secret, which masking would then miss.
    data = encoded("".join(f"    {output.err.clean(line.expandtabs(4))}\n" for line in body.splitlines()))
    if len(data) <= limit.size:
        return False
    whole = encoded(masking.mask(body))
    path = limit.save(whole, ".txt")
    result_view.tool_error(output.err, tool, [])
    output.err.write(limit.text(data, ends_line=True))
    _name_file(output, len(whole), path)
    return True


def _name_file(output: Output, size: int, path: Path) -> None:
    # The full path, unwrapped and last on its line, so that a script can take it.
    output.err.line(Styled(f"Cut. All {size:,} bytes are in ", "dim"), str(path))
