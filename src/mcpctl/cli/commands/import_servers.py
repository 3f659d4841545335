"""`import`."""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mcpctl.base import files, hints, streams
from mcpctl.base.paths import absolute_path, display_path
from mcpctl.cli import after_edit
from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import DryRun, Force, Project
from mcpctl.errors import Code, Diagnostic, McpctlError, UsageError
from mcpctl.ui import messages

if TYPE_CHECKING:
    from mcpctl.services.sync.importing.sources import ImportSource


def import_servers(
    ctx: typer.Context,
    source: Annotated[
        str | None, typer.Argument(metavar="[CLIENT|FILE|-]", help="A client, a file, or - for a paste.")
    ] = None,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME...]", help="Only these of its servers.")
    ] = None,
    client: Annotated[
        str | None, typer.Option("--from", metavar="CLIENT", help="Whose form it is in.")
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The name for a single server.")] = None,
    project: Project = False,
    force: Force = False,
    dry_run: DryRun = False,
) -> None:
    """Bring in servers from other clients, a file or a paste.

    With no argument, it shows what the clients on this machine have. It starts nothing.

    Examples:
      mcpctl import
      mcpctl import cursor
      mcpctl import cursor notes --force
      pbpaste | mcpctl import -
    """
    from mcpctl.config.dialects.known_clients import SOURCES
    from mcpctl.services.sync.importing import import_servers as import_service
    from mcpctl.services.sync.importing import sources as import_sources
    from mcpctl.ui.views.clients import import_export as import_export_view

    app = app_of(ctx)
    output = app.output
    found = _find(app, source, client, name, project)
    left_out: list[Diagnostic] = []
    only_lists = source is None and client is None and (output.json or not _can_pick(app))
    if not project and not only_lists and (source is None or source in SOURCES):
        found, left_out = import_sources.leave_out_untrusted(app.paths, found)
    if not output.json:
        messages.diagnostics(output.err, left_out)
    described = [import_export_view.source_document(each) for each in found]
    if source is None and client is None:
        compared = import_service.compare(app.paths, found, project=project)
        if output.json:
            servers = [import_export_view.server_document(server) for server in compared]
            return output.document({"sources": described, "servers": servers})
        import_export_view.sources(output.out, found, compared)
        if not (found := _pick(app, found, project)):
            return None
    if left_out and not any(each.imported_entries for each in found):
        raise McpctlError(Code.UNTRUSTED_PROJECT, "there is nothing else to import", left_out[0].hint)
    broken = [each.error for each in found if each.error]
    if not any(each.imported_entries for each in found):
        where = " or ".join(display_path(each.path) for each in found)
        hint = "the servers must be an object by name, under the client's root key"
        raise next(iter(broken), McpctlError(Code.NO_SERVERS, f"there are no servers in {where}", hint))
    if names:
        found = import_sources.only_named(found, names, project=project)
    done = import_service.run(
        app.paths, found, project=project, force=force, dry_run=dry_run, merges=not (names or name)
    )
    if output.json:
        output.document(
            import_export_view.import_document(replace(done, warnings=[*left_out, *done.warnings]))
            | {"sources": described}
        )
    else:
        import_export_view.imported(output.out, done)
        import_export_view.change(output.out, done.change, dry_run=dry_run)
        messages.diagnostics(output.err, [*(error.as_diagnostic() for error in broken), *done.warnings])
    after_edit.remind_to_sync(app, [] if dry_run else [done.change])
    raise typer.Exit(0 if done.ok and not broken else 1)


def _find(
    app: App, source: str | None, client: str | None, name: str | None, project: bool
) -> "list[ImportSource]":
    from mcpctl.config.dialects import known_clients
    from mcpctl.config.editing.edit import target_file
    from mcpctl.services.sync.importing import sources as import_sources
    from mcpctl.validate.other_clients import client_files

    dialect = (known_clients.SOURCES.get(client) or known_clients.named(client)) if client else None
    if source == "-":
        if streams.is_terminal(0):
            app.output.hint(
                f"Paste the configuration, then press {'Ctrl-Z and Enter' if os.name == 'nt' else 'Ctrl-D'}."
            )
        text = files.decode(files.read_stream(sys.stdin.buffer, Path("stdin")), Path("stdin"))
        return [import_sources.from_text(text, Path("stdin"), app.paths, dialect, name)]
    if source and source not in known_clients.SOURCES:
        if not os.path.lexists(path := absolute_path(source)) and re.fullmatch(r"[\w-]+", source):
            # Probably a misspelt client: raise that error instead of "no such file".
            known_clients.named(source)
        return [import_sources.from_file(path, app.paths, dialect, name)]
    if name:
        raise UsageError("--name goes with a file or a paste")
    dialect = known_clients.SOURCES[source] if source else dialect
    dialects = [dialect] if dialect else sorted(known_clients.DIALECTS.values(), key=lambda each: each.name)
    app.paths = client_files.in_clients_project(app.paths, dialects)
    found = list(
        import_sources.find_client_files(app.paths, dialects, target_file(app.paths, project=project))
    )
    if dialect and not found:
        looked = [*map(display_path, dialect.user_files()), *dialect.project_files]
        raise McpctlError(
            Code.MISSING_FILE, f"{dialect.name} has no file to import here", f"looked for {', '.join(looked)}"
        )
    return found


def _can_pick(app: App) -> bool:
    return app.output.out.is_terminal and streams.is_terminal(0)


def _pick(app: App, found: "list[ImportSource]", project: bool) -> "list[ImportSource]":
    """Ask which servers to import, and return the sources with only those."""
    from mcpctl.services.sync.importing.sources import only

    imported_entries = [imported for source in found for imported in source.imported_entries]
    flags = ["--project"] if project else []
    if not imported_entries:
        app.output.hint(
            f"No other client has servers here. {hints.command('import', '-', *flags)} takes a paste."
        )
        return []
    if not _can_pick(app):
        for client in dict.fromkeys(source.dialect.name for source in found if source.imported_entries):
            app.output.hint(f"{hints.command('import', client, *flags)} imports those of {client}.")
        return []
    while True:
        app.output.err.write("Import which? Numbers or ranges (1 3-5), all, or Enter for none: ")
        if not (line := sys.stdin.readline()):
            app.output.err.line()
        answer = line.strip().lower()
        spans = [re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", word) for word in answer.replace(",", " ").split()]
        numbers = {n for span in spans if span for n in range(int(span[1]), int(span[2] or span[1]) + 1)}
        everything = set(range(1, len(imported_entries) + 1))
        if answer in ("a", "all") or (all(spans) and numbers <= everything):
            break
        app.output.hint(f"The servers are numbered 1 to {len(imported_entries)}.")
    return only(found, [imported_entries[number - 1] for number in (numbers if all(spans) else everything)])
