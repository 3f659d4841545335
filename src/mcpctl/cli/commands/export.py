"""`export`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from mcpctl.base import hints
from mcpctl.base.paths import absolute_path
from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import DryRun, Force, OptionalServerNames, ShowSecrets
from mcpctl.config.model import Config
from mcpctl.errors import Code, UsageError
from mcpctl.ui import messages
from mcpctl.ui.views import json as json_view


def export(
    ctx: typer.Context,
    client: Annotated[str, typer.Argument(metavar="CLIENT", help="Whose form to use.")],
    names: OptionalServerNames = None,
    proxy: Annotated[
        bool, typer.Option("--proxy", help="Have the client run each server through `mcpctl proxy`.")
    ] = False,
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
    """Print servers in another client's form, or write its file.

    Examples:
      mcpctl export vscode
      mcpctl export codex git --write --dry-run
      mcpctl export claude-code --write --project
      mcpctl export claude-desktop docs --proxy --write
      mcpctl export cursor --gateway --write
    """
    from mcpctl.config.dialects import known_clients
    from mcpctl.config.editing import client_file
    from mcpctl.config.launch import shell_record
    from mcpctl.secrets import store
    from mcpctl.services.sync.entries.proxy_entries import ProxyEntries
    from mcpctl.services.sync.exporting import export_servers
    from mcpctl.ui.views.clients import import_export as import_export_view

    app = app_of(ctx)
    output, dialect = app.output, known_clients.named(client)
    if (gateway and names) or (defer and not gateway):
        raise UsageError("--gateway takes no server names, and --defer goes with it")
    if proxy and gateway:
        raise UsageError("--proxy serves each server by itself, and --gateway all as one", "give only one")
    if (file or project) and not (write or dry_run):
        raise UsageError("--file and --project say where to write", "add --write")
    path = None
    if write or dry_run:
        path = absolute_path(file) if file else client_file.find(dialect, app.paths, project=project)
    if gateway:
        from mcpctl.services.sync.exporting import export_gateway

        translated = export_gateway.export(
            app.paths,
            dialect,
            hints.flags(defer=defer) + carried_options(app, files_too=not project),
            app.mode,
            project=project,
        )
    else:
        options = carried_options(app, files_too=not project)
        entries = ProxyEntries(app.paths, store.read_or_empty(app.paths), options, is_portable=project)
        to = (
            export_servers.Destination.of(app.paths, dialect, path, project=project, force=force)
            if path
            else None
        )
        servers = _with_own_hints(app.config).select(names or ())
        translated = export_servers.translate(
            servers, dialect, entries, to, use_proxy=proxy, are_named=bool(names)
        )
        if write and not dry_run:
            entries.enforced.remember()
    if not dry_run:
        translated.warnings.extend(shell_record.save(app.paths, project=project))
    for name, reason in translated.proxied.items():
        output.hint(f'"{name}" goes through `mcpctl proxy`, as {reason}.')
    for name, reason in translated.withheld.items():
        output.hint(f'"{name}" is left out, as {reason}.')
    messages.diagnostics(output.err, translated.warnings)
    is_complete = not names or len(translated.entries) == len(set(names))
    if path is None:
        output.out.show_secrets = show_secrets
        lines = translated.text(show_secrets=show_secrets).splitlines()
        with output.out.showing_data():
            output.result(translated.document(show_secrets=show_secrets), *lines)
        if translated.document(show_secrets=show_secrets) != translated.document(show_secrets=True):
            output.hint("Secrets are masked. For a file that works, use --write or --show-secrets.")
        raise typer.Exit(0 if is_complete else 1)
    if (proxy or translated.proxied) and any(path == each.path for each in app.config.files):
        message = "that would replace the servers with entries that start themselves"
        raise UsageError(
            message,
            f"to give Codewhale the stored secrets, use {hints.command('secret', 'run', '--', 'codewhale')}",
        )
    change, outcomes = export_servers.write(
        translated, app.paths, path, force=force, dry_run=dry_run, use_proxy=proxy
    )
    active = export_servers.still_active(translated, app.paths, path)
    messages.diagnostics(output.err, active)
    if output.json:
        warnings = [json_view.diagnostic(warning) for warning in (*translated.warnings, *active)]
        diff = "\n".join(messages.diff_lines(change))
        output.document(
            {"servers": outcomes, **json_view.change(change), "diff": diff, "diagnostics": warnings}
        )
    else:
        import_export_view.outcomes(output.out, outcomes)
        import_export_view.change(output.out, change, dry_run=dry_run)
    raise typer.Exit(0 if is_complete and "conflict" not in outcomes.values() else 1)


def _with_own_hints(config: Config) -> Config:
    """Here --project says where to write, so it cannot choose between two servers of one name."""
    hint = f"pass --user for your own, or run {hints.command('trust')} first for the project's"
    contested = {
        name: replace(server, refusal=replace(server.refusal, hint=hint))
        for name, server in config.servers.items()
        if server.refusal and server.refusal.code is Code.AMBIGUOUS_SERVER
    }
    return replace(config, servers={**config.servers, **contested})


def carried_options(app: App, *, files_too: bool = True) -> list[str]:
    """Carry this run's options into the exported entry, so that `--mode plan` is not lost."""
    options = ["--mode", app.mode] if app.mode else []
    options += [word for feature in app.options.get("disable", ()) for word in ("--disable", str(feature))]
    if files_too and app.options.get("trace", "-") != "-":
        options += ["--trace", str(absolute_path(app.options["trace"]))]
    return options + (app.file_options if files_too else [])
