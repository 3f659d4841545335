"""`import` and `export`."""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mcpctl import files, paths
from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import DryRun, OptionalServerNames, ShowSecrets
from mcpctl.errors import McpctlError, UsageError
from mcpctl.ui import documents, messages

if TYPE_CHECKING:
    from mcpctl.importing import Found

Force = Annotated[bool, typer.Option("--force", help="Replace a different server of the same name.")]


def import_servers(
    ctx: typer.Context,
    source: Annotated[
        str | None, typer.Argument(metavar="[CLIENT|FILE|-]", help="A client, a file, or - for a paste.")
    ] = None,
    client: Annotated[
        str | None, typer.Option("--from", metavar="CLIENT", help="Whose form it is in.")
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The name for a single server.")] = None,
    project: Annotated[
        bool, typer.Option("--project", help="Write to the workspace's .codewhale/mcp.json.")
    ] = False,
    force: Force = False,
    dry_run: DryRun = False,
) -> None:
    """Bring in servers from other clients, a file or a paste.

    With no argument, it shows what the clients on this machine have. It starts nothing.

    Examples:
      mcpctl import
      mcpctl import cursor
      pbpaste | mcpctl import -
    """
    from mcpctl import importing
    from mcpctl.ui import exchanged

    app = app_of(ctx)
    output = app.output
    found = _find(app, source, client, name, project)
    described = [exchanged.source_document(each) for each in found]
    if source is None and client is None:
        if output.json:
            return output.document({"sources": described})
        exchanged.sources(output.out, found)
        if not (found := _pick(app, found)):
            return None
    broken = [each.error for each in found if each.error]
    if not any(each.readings for each in found):
        where = " or ".join(paths.for_display(each.path) for each in found)
        hint = "the servers must be an object by name, under the client's root key"
        raise next(iter(broken), McpctlError("no-servers", f"there are no servers in {where}", hint))
    done = importing.run(app.places, found, project=project, force=force, dry_run=dry_run)
    if output.json:
        output.document(exchanged.import_document(done) | {"sources": described})
    else:
        exchanged.imported(output.out, done)
        _show_change(app, done.change, dry_run)
        messages.diagnostics(output.err, [*(error.as_diagnostic() for error in broken), *done.warnings])
    raise typer.Exit(0 if done.ok and not broken else 1)


def _find(app: App, source: str | None, client: str | None, name: str | None, project: bool) -> "list[Found]":
    from mcpctl import importing
    from mcpctl.config.dialects import registry
    from mcpctl.config.edit import target_file

    dialect = registry.named(client) if client else None
    if source == "-":
        if os.isatty(0):
            app.output.hint(
                f"Paste the configuration, then press {'Ctrl-Z and Enter' if os.name == 'nt' else 'Ctrl-D'}."
            )
        text = files.decode(files.read_stream(sys.stdin.buffer, Path("stdin")), Path("stdin"))
        return [importing.from_text(text, Path("stdin"), app.places, dialect, name)]
    if source and source not in registry.DIALECTS:
        if not os.path.lexists(path := paths.absolute(source)) and re.fullmatch(r"[\w-]+", source):
            registry.named(source)
        return [importing.from_file(path, app.places, dialect, name)]
    if name:
        raise UsageError("--name goes with a file or a paste")
    dialect = registry.named(source) if source else dialect
    dialects = [dialect] if dialect else sorted(registry.DIALECTS.values(), key=lambda each: each.name)
    found = list(importing.on_this_machine(app.places, dialects, target_file(app.places, project=project)))
    if dialect and not found:
        looked = [*map(paths.for_display, dialect.user_files()), *dialect.project_files]
        raise McpctlError(
            "missing-file", f"found no file of {dialect.name} to import", f"looked for {', '.join(looked)}"
        )
    return found


def _pick(app: App, found: "list[Found]") -> "list[Found]":
    """The sources again, with only the servers that the user chose."""
    readings = [reading for source in found for reading in source.readings]
    if not readings:
        app.output.hint("No other client has servers here. `mcpctl import -` takes a paste.")
        return []
    if not (app.output.out.is_terminal and os.isatty(0)):
        app.output.hint("`mcpctl import CLIENT` imports them.")
        return []
    while True:
        app.output.err.write("Import which? Numbers or ranges (1 3-5), all, or Enter for none: ")
        answer = sys.stdin.readline().strip().lower()
        spans = [re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", word) for word in answer.replace(",", " ").split()]
        numbers = {n for span in spans if span for n in range(int(span[1]), int(span[2] or span[1]) + 1)}
        everything = set(range(1, len(readings) + 1))
        if answer in ("a", "all") or (all(spans) and numbers <= everything):
            break
    chosen = {id(readings[number - 1]) for number in (numbers if all(spans) else everything)}
    picked = [replace(source, readings=[r for r in source.readings if id(r) in chosen]) for source in found]
    return [source for source in picked if source.readings]


def _show_change(app: App, change: files.Change, dry_run: bool) -> None:
    out, file = app.output.out, paths.for_display(change.path)
    if dry_run and change.changed:
        messages.diff(out, messages.diff_lines(change))
    backup = f"; the old file is at {paths.for_display(change.backup)}" if change.backup else ""
    out.line(f"Wrote {file}{backup}." if change.changed and not dry_run else f"{file} was not changed.")


def export(
    ctx: typer.Context,
    client: Annotated[str, typer.Argument(metavar="CLIENT", help="Whose form to use.")],
    names: OptionalServerNames = None,
    gateway: Annotated[
        bool, typer.Option("--gateway", help="Export only the gateway, which serves them all.")
    ] = False,
    defer: Annotated[
        bool, typer.Option("--defer", help="With --gateway: have it list only two tools.")
    ] = False,
    write: Annotated[bool, typer.Option("--write", help="Merge into the client's own file.")] = False,
    project: Annotated[
        bool, typer.Option("--project", help="Write its file in the workspace instead.")
    ] = False,
    file: Annotated[Path | None, typer.Option(metavar="PATH", help="Write this file instead.")] = None,
    force: Force = False,
    dry_run: DryRun = False,
    show_secrets: ShowSecrets = False,
) -> None:
    """Print the servers in another client's form, or write them to its file.

    Examples:
      mcpctl export vscode
      mcpctl export codex git --write --dry-run
      mcpctl export claude-code --write --project
      mcpctl export cursor --gateway --write
    """
    from mcpctl import exporting
    from mcpctl.config.dialects import registry
    from mcpctl.ui import exchanged

    app = app_of(ctx)
    output, dialect = app.output, registry.named(client)
    if (gateway and names) or (defer and not gateway):
        raise UsageError("--gateway takes no server names, and --defer goes with it")
    if (file or project) and not (write or dry_run):
        raise UsageError("--file and --project say where to write", "add --write")
    servers = [exporting.gateway(app.places, defer=defer)] if gateway else app.config.select(names or ())
    translated = exporting.translate(servers, dialect)
    messages.diagnostics(output.err, translated.warnings)
    is_complete = not names or len(translated.entries) == len(set(names))
    if not (write or dry_run):
        output.out.show_secrets = show_secrets
        lines = translated.text(show_secrets=show_secrets).splitlines()
        output.result(translated.document(show_secrets=show_secrets), *lines)
        raise typer.Exit(0 if is_complete else 1)
    path = paths.absolute(file) if file else exporting.file_of(dialect, app.places, project=project)
    change, outcomes = exporting.write(translated, app.places, path, force=force, dry_run=dry_run)
    if output.json:
        warnings = [documents.diagnostic(warning) for warning in translated.warnings]
        diff = "\n".join(messages.diff_lines(change))
        output.document(
            {"servers": outcomes, **documents.change(change), "diff": diff, "diagnostics": warnings}
        )
    else:
        exchanged.outcomes(output.out, outcomes)
        _show_change(app, change, dry_run)
    raise typer.Exit(0 if is_complete and "conflict" not in outcomes.values() else 1)
