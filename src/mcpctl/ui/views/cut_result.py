"""Showing a result under `--max-bytes`. Each function says whether it had to cut, and else prints nothing."""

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


def parts(output: Output, limit: Limit, shown: Sequence[Part], *, exact: bool) -> bool:
    whole = result_view.printed(shown, exact=exact, is_terminal=output.out.is_terminal)
    data = whole.data if isinstance(whole, Blob) else encoded(whole)
    if len(data) <= limit.size:
        return False
    if isinstance(whole, Blob):
        path = limit.save(data, mimetypes.guess_extension(whole.media_type) or ".bin")
        output.out.write(data[: limit.size])
    else:
        start = limit.text(data, ends_line=output.out.is_terminal or not exact)
        # The file gets what a pipe would: no escapes.
        data = encoded(str(result_view.printed([results.text_of(shown)], exact=exact, is_terminal=False)))
        path = limit.save(data, ".txt")
        output.out.write(start)
        result_view.not_shown(output, shown)
    _name_file(output, len(data), path)
    return True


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
