"""Asking on a terminal how to settle each conflict of a sync."""

from dataclasses import replace

from mcpctl.base import journal
from mcpctl.cli.context import App
from mcpctl.services.sync import sync_clients
from mcpctl.services.sync.sync_clients import Options, Synced
from mcpctl.ui import messages
from mcpctl.ui.views.clients import sync as sync_view


def run(app: App, done: Synced, options: Options) -> Synced:
    """Syncs again after each answer, as it may settle or change another client's conflict."""
    asked: set[tuple[str, str]] = set()
    while waiting := [
        (client.name, conflict)
        for client in done.clients
        for conflict in client.plan.conflicts
        if (client.name, conflict.name) not in asked
    ]:
        from mcpctl.services.sync import settle
        from mcpctl.ui.prompts import conflicts

        name, conflict = waiting[0]
        asked.add((name, conflict.name))
        # What has been reported as done stands, however long the user takes.
        journal.commit()
        question = settle.question(app.paths, name, conflict, project=options.project)
        if side := conflicts.ask(app.output, question):
            once, warnings = settle.apply(app.paths, question, side, options)
            messages.diagnostics(app.output.err, warnings)
            dialects = [sync_clients.TARGETS[client.name] for client in done.clients]
            done = sync_clients.run(app.paths, dialects, once, relink=False)
            touched = [client for client in done.clients if client.plan.edits or client.name == name]
            sync_view.changes(app.output.out, replace(done, clients=touched), dry_run=False)
    return done
