"""`sync --eject`."""

from collections.abc import Sequence
from functools import cache

import typer

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.cli.context import App
from mcpctl.services.secrets import manage_secrets
from mcpctl.services.sync import locking, sync_clients
from mcpctl.services.sync.exporting import eject
from mcpctl.ui import messages
from mcpctl.ui.prompts import confirm
from mcpctl.ui.views.clients import eject as eject_view


def run(
    app: App, names: Sequence[str], *, project: bool, with_secrets: bool, yes: bool, dry_run: bool
) -> None:
    output, paths = app.output, app.paths
    dialects = sync_clients.named(names, project=project) or eject.default_clients(paths, project=project)
    # The plan opens no keyring, and runs no secret's command.
    stand_in = (lambda _name: masking.MASK) if with_secrets else None
    done = eject.run(paths, dialects, stand_in, project=project, dry_run=True)
    asks = not (yes or dry_run) and (done.loses_restrictions or confirm.can_ask(output))
    if asks or not output.json:
        eject_view.plan(output.err if output.json else output.out, done, with_diffs=dry_run)
    messages.diagnostics(output.err, shown := done.diagnostics if asks else [])
    sentence = "Nothing was changed." if dialects else "No client is linked, and none needs mcpctl."
    if done.has_changes and not dry_run:
        if asks:
            question = "Eject, and lose these restrictions?" if done.loses_restrictions else "Eject?"
            confirm.require_yes(output, question, "restrictions would be lost; to accept that, pass --yes")
        read = cache(lambda name: app.run(manage_secrets.value(paths, name))) if with_secrets else None
        done = eject.run(paths, dialects, read, project=project, dry_run=False)
        if ejected := ", ".join(client.name for client in done.clients if client.change):
            sentence = f"Unlinked {ejected}. Restart each to load its entries. `mcpctl undo` takes this back."
            if project and locking.drop_clients(paths, [each.name for each in done.clients if each.change]):
                sentence += f" Then run {hints.command('lock', '--repo')}."
    if not output.json:
        eject_view.variables(output.out, done)
        messages.diagnostics(output.err, [found for found in done.diagnostics if found not in shown])
    output.result(eject_view.document(done, dry_run=dry_run), sentence)
    raise typer.Exit(0 if done.ok else 1)
