"""Views of what `import` found and did, and of what `export` wrote."""

from collections.abc import Mapping, Sequence
from typing import Any

from mcpctl.base import text
from mcpctl.base.files import Change
from mcpctl.base.paths import display_path
from mcpctl.services.sync.importing.converting import ImportedServer
from mcpctl.services.sync.importing.import_servers import ImportResult
from mcpctl.services.sync.importing.sources import ImportSource
from mcpctl.ui import messages
from mcpctl.ui.output import Stream, Styled
from mcpctl.ui.views import json as json_view

_OUTCOMES = {
    "added": (Styled("+", "good"), "added"),
    "replaced": (Styled("~", "good"), "replaced"),
    "unchanged": (Styled("=", "dim"), "already there"),
    "skipped": (Styled("-", "dim"), "skipped"),
    "conflict": (Styled("✗", "bad"), "is different from the one that is there; --force replaces it"),
    "invalid": (Styled("✗", "bad"), "cannot be imported"),
}


def outcome(stream: Stream, name: str, result: str, remark: str = "") -> None:
    mark, words = _OUTCOMES[result]
    stream.message("  ", mark, " ", Styled(name, "name"), f"  {words}", Styled(remark, "dim"), indent=6)


def outcomes(stream: Stream, results: Mapping[str, str]) -> None:
    for name, result in results.items():
        outcome(stream, name, result)


def sources(stream: Stream, found: Sequence[ImportSource], compared: Sequence[ImportedServer]) -> None:
    """Numbers the servers, so that the user can choose which to import."""
    number, by_entry = 0, {id(server.converted): server for server in compared}
    for source in found:
        stream.line(Styled(source.dialect.name, "name"), "  ", Styled(display_path(source.path), "dim"))
        if source.error:
            at = source.error.location
            line = f"line {at.line}: " if at and at.line else ""
            stream.message(Styled(f"     {line}{source.error.message}", "warn"), indent=5)
        elif not source.imported_entries:
            stream.line(Styled("     no servers", "dim"))
        widest = max((text.width(imported.name) for imported in source.imported_entries), default=0)
        for imported in source.imported_entries:
            number += 1
            entry = imported.entry if isinstance(imported.entry, dict) else {}
            kind = "skipped" if imported.skipped else "remote" if entry.get("url") else "local"
            server = by_entry.get(id(imported))
            verdict = (server.comparison or server.outcome) if server and not imported.skipped else ""
            name = imported.name
            if stream.is_terminal:
                name, kind = name + " " * (widest - text.width(name)), kind.ljust(len("remote"))
            stream.line(f"{number:>4} {name}  ", Styled(kind, "dim"), f"  {verdict}")
            if server:
                _differences(stream, server)


def _differences(stream: Stream, server: ImportedServer) -> None:
    client = (
        "the source" if server.source.dialect.name in ("unknown", "codewhale") else server.source.dialect.name
    )
    with stream.showing_data():
        for difference in server.differences:
            stream.message(f"      {difference.describe(client)}", indent=8)


def imported(stream: Stream, done: ImportResult) -> None:
    source = None
    for server in done.servers:
        if server.source is not source:
            source = server.source
            client = "" if source.dialect.name == "unknown" else f" ({source.dialect.name})"
            stream.line(f"From {display_path(source.path)}{client}:")
        renamed = (
            f', {"merged with" if server.is_merged else "renamed from"} "{server.original_name}"'
            if server.name != server.original_name and server.entry
            else ""
        )
        remark = f" ({server.comparison})" if server.comparison and server.outcome != "conflict" else ""
        outcome(
            stream, server.name if server.entry else server.original_name, server.outcome, renamed + remark
        )
        _differences(stream, server)
        if server.outcome != "unchanged":
            for note in server.notes:
                stream.message(Styled(f"      {note}", "dim"), indent=8)


def source_document(source: ImportSource) -> dict[str, Any]:
    return {
        "client": source.dialect.name,
        "file": str(source.path),
        "servers": [imported.name for imported in source.imported_entries],
        "error": source.error and json_view.error(source.error),
    }


def server_document(server: ImportedServer) -> dict[str, Any]:
    return {
        "name": server.name,
        "original_name": server.original_name,
        "result": server.outcome,
        "comparison": server.comparison,
        "differences": [difference._asdict() for difference in server.differences],
        "notes": server.notes,
        "source": str(server.source.path),
    }


def import_document(done: ImportResult) -> dict[str, Any]:
    return {
        "ok": done.ok,
        "servers": [server_document(server) for server in done.servers],
        **json_view.change(done.change),
        "diff": "\n".join(messages.diff_lines(done.change)),
        "diagnostics": [json_view.diagnostic(warning) for warning in done.warnings],
    }


def change(stream: Stream, made: Change, *, dry_run: bool) -> None:
    file = display_path(made.path)
    if dry_run and made.changed:
        messages.diff(stream, messages.diff_lines(made))
    backup = f"; the old file is at {display_path(made.backup)}" if made.backup else ""
    stream.message(f"Wrote {file}{backup}." if made.changed and not dry_run else f"{file} was not changed.")
