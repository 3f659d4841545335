"""`sync`."""

from typing import Annotated

import typer

from mcpctl.base import hints
from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import DryRun, Tags, refuse_beside_user
from mcpctl.errors import UsageError
from mcpctl.ui import messages
from mcpctl.ui.prompts import confirm


def sync(
    ctx: typer.Context,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CLIENT...]", help="Link these. The default is the linked ones."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and exit 1 if a client differs.")
    ] = False,
    dry_run: DryRun = False,
    force: Annotated[
        bool, typer.Option("--force", help="Undo a client's edits to synced entries, and remove any number.")
    ] = False,
    servers: Annotated[
        list[str] | None,
        typer.Option("--server", metavar="SERVER", help="Force only this server. Can be repeated."),
    ] = None,
    project: Annotated[
        bool,
        typer.Option(
            "--project",
            callback=refuse_beside_user,
            help="Sync the project's own servers into its clients' files.",
        ),
    ] = False,
    tags: Tags = None,
    no_tags: Annotated[
        bool, typer.Option("--no-tags", help="Clear their tags: they get every server.")
    ] = False,
    forget: Annotated[
        bool, typer.Option("--forget", help="Unlink them, and leave their files alone.")
    ] = False,
    eject: Annotated[
        bool, typer.Option("--eject", help="Give them entries that work without mcpctl, and unlink them.")
    ] = False,
    with_secrets: Annotated[
        bool, typer.Option("--with-secrets", help="With --eject: write the keys into their files.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --eject: do not ask first.")] = False,
) -> None:
    """Keep other clients' files in step with your servers.

    A client that you name once stays linked. Its own servers are left alone.

    Examples:
      mcpctl sync cursor codex
      mcpctl sync
      mcpctl sync --check
      mcpctl sync codex --tag work
      mcpctl sync cursor --force --server git
      mcpctl sync codex --forget
      mcpctl sync --eject cursor --dry-run
    """
    from mcpctl.services.secrets import manage_secrets
    from mcpctl.services.sync import sync_clients
    from mcpctl.ui.views import secrets as secrets_view
    from mcpctl.ui.views.clients import sync as sync_view

    app = app_of(ctx)
    output = app.output
    if eject and (check or force or forget or servers or tags or no_tags):
        raise UsageError("--eject takes only --with-secrets, --yes, --dry-run and --project")
    if eject:
        from mcpctl.cli import ejecting

        return ejecting.run(
            app, names or (), project=project, with_secrets=with_secrets, yes=yes, dry_run=dry_run
        )
    if with_secrets or yes:
        raise UsageError(f"{'--yes' if yes else '--with-secrets'} goes with --eject")
    if tags and no_tags:
        raise UsageError("--tag and --no-tags contradict each other", "give only one")
    if (tags or no_tags) and not names:
        raise UsageError("tags are kept for each client", "name the clients, as in: sync cursor --tag work")
    if forget and (tags or no_tags or check or dry_run or force or not names):
        raise UsageError("--forget takes the names of the clients to unlink, and no other option")
    if check and force:
        raise UsageError("--check writes nothing, so it takes no --force")
    if servers and not force:
        raise UsageError("--server says which servers --force is for", "add --force")
    if force and (
        others := [name for name in names or () if name not in (*sync_clients.TARGETS, "codewhale")]
    ):
        hint = f"the clients are {', '.join(sync_clients.TARGETS)}; name a server with --server {others[0]}"
        raise UsageError(f'there is no client named "{others[0]}"', hint)
    dialects = (
        sync_clients.named(names, project=project)
        if names
        else sync_clients.linked(app.paths, project=project)
    )
    if project and not dialects:
        dialects = sync_clients.locked(app.paths)
    if forget:
        return _forget(app, [dialect.name for dialect in dialects], project)
    if not dialects:
        return _show_found(app, project, check)

    options = sync_clients.Options(
        project,
        force,
        dry_run or check,
        app.file_options,
        servers or (),
        is_check=check,
        tags=[] if no_tags else tags,
    )
    done = sync_clients.run(app.paths, dialects, options, relink=bool(names))
    missing = manage_secrets.missing(app.paths, done.servers)
    ok = done.ok and not (check and done.has_edits)
    if output.json:
        output.document(
            {"ok": ok, **sync_view.document(done, with_diffs=dry_run), "missing_secrets": list(missing)}
        )
    else:
        with output.out.buffered():
            if check:
                sync_view.table(output.out, done)
            if dry_run or not check:
                sync_view.changes(output.out, done, dry_run=dry_run)
        if not options.dry_run and confirm.can_ask(output):
            from mcpctl.cli import settling

            done = settling.run(app, done, options)
            ok = done.ok
        messages.diagnostics(output.err, (each for each in done.diagnostics if each.variable not in missing))
        secrets_view.missing(output, missing)
        if done.has_edits and options.dry_run and not done.is_stopped:
            only = [word for name in servers or () for word in ("--server", name)]
            only += ["--no-tags"] if no_tags else [word for tag in tags or () for word in ("--tag", tag)]
            line = hints.command("sync", *(names or ()), *hints.flags(project=project, force=force), *only)
            output.hint(f"Nothing was written. {line} makes these changes.")
    raise typer.Exit(0 if ok else 1)


def _forget(app: App, names: list[str], project: bool) -> None:
    from mcpctl.services.sync import links
    from mcpctl.services.sync.exporting import eject
    from mcpctl.ui.views import json as json_view

    warnings = [warning for name in names for warning in eject.left_behind(app.paths, name, project=project)]
    unlinked = [name for name in names if links.forget(app.paths, name, project=project)]
    app.output.result(
        {
            "ok": True,
            "clients": [],
            "diagnostics": [json_view.diagnostic(each) for each in warnings],
            "unlinked": unlinked,
        },
        *(
            f"Unlinked {name}; its file is as it was." if name in unlinked else f"{name} was not linked."
            for name in names
        ),
    )
    messages.diagnostics(app.output.err, warnings)


def _show_found(app: App, project: bool, check: bool) -> None:
    from mcpctl.services.sync import sync_clients
    from mcpctl.ui.views.clients import sync as sync_view

    found = sync_clients.found_here(app.paths, project=project)
    line = hints.command(
        "sync", *(found or ["CLIENT"]), *hints.flags(project=project, check=project and check)
    )
    if project and check:
        # A CI machine never has links, so this check could never fail.
        raise UsageError("no client is linked here, so there is nothing to check", f"name them: {line}")
    if app.output.json:
        files = {name: str(path) for name, path in found.items()}
        return app.output.document({"ok": True, "clients": [], "diagnostics": [], "found": files})
    sync_view.found(app.output.out, found)
    if found:
        setup = hints.command("setup", *hints.flags(project=project))
        return app.output.hint(
            f"No client is linked yet. {setup} brings in their servers and links them. {line} only links them."
        )
    known = ", ".join(sync_clients.TARGETS)
    return app.output.hint(f"No client is linked yet. Link them with {line}. The clients are {known}.")
