"""`rename`."""

from typing import Annotated

import typer

from mcpctl.base import hints
from mcpctl.base.paths import display_path
from mcpctl.cli.context import app_of
from mcpctl.cli.options import DryRun, ServerName
from mcpctl.ui import messages
from mcpctl.ui.views import json as json_view


def rename(
    ctx: typer.Context,
    old: ServerName,
    new: Annotated[str, typer.Argument(metavar="NEW", help="Its new name.")],
    dry_run: DryRun = False,
) -> None:
    """Rename a server, with its login, secrets and rules.

    Its lock entry and install record follow too. Linked clients keep their name for it.

    Examples:
      mcpctl rename git repo --dry-run
      mcpctl rename git repo
    """
    from mcpctl.services.edit import rename_server

    app = app_of(ctx)
    output, server = app.output, app.config.server(old)
    done = rename_server.rename(app.config, server, new, dry_run=dry_run)
    rules = {"copied": done.rules.copied, "moved": done.rules.moved, "left_behind": done.rules.left_behind}
    diff = [line for change in done.changes for line in messages.diff_lines(change)] if dry_run else []
    document = {
        "name": new,
        "old_name": old,
        "dry_run": dry_run,
        "files": [json_view.change(change) for change in done.changes],
        "rules": {
            key: [{"tool": rule.tool, "action": rule.action} for rule in each] for key, each in rules.items()
        },
        "clients": [{"client": each.client, "name": each.name} for each in done.clients],
        "stale_entries": [
            {"file": str(c.change.path), "name": name} for c in done.clients for name in c.left
        ],
        "stopped": done.was_stopped,
    }
    file = display_path(server.origin.path)
    lines = [f'{"Would rename" if dry_run else "Renamed"} "{old}" to "{new}" in {file}.']
    if not dry_run:
        lines += [f'Added the {rule.action} rule "{rule.tool}".' for rule in done.rules.copied]
        lines += [f'Your allow rule is now "{rule.tool}".' for rule in done.rules.moved]
    lines += [f'The allow rule "{rule.tool}" does not follow it.' for rule in done.rules.left_behind]
    for each in done.clients:
        if each.name and each.name != new:
            lines.append(f'{each.client} keeps calling it "{each.name}".')
        if each.change.changed and not dry_run:
            lines.append(f"Updated its proxy entry in {display_path(each.change.path)}.")
        lines += [
            f'"{name}" in {display_path(each.change.path)} still runs the proxy for "{old}": edit it there.'
            for name in each.left
        ]
    if done.namesake_in:
        lines.append(f'"{old}" then means the server in {display_path(done.namesake_in)}.')
    output.result(document | ({"diff": "\n".join(diff)} if dry_run else {}), *lines)
    if dry_run and not output.json:
        messages.diff(output.out, diff)
    if done.was_stopped:
        output.hint(f"It was running, and is stopped. {hints.command('start', new)} starts it again.")
