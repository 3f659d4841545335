"""`set`."""

from typing import Annotated

import typer

from mcpctl.base import hints
from mcpctl.base.paths import display_path
from mcpctl.cli import after_edit
from mcpctl.cli.context import app_of
from mcpctl.cli.options import DryRun, ServerName
from mcpctl.errors import UsageError
from mcpctl.ui import messages
from mcpctl.ui.views import json as json_view


def set_settings(
    ctx: typer.Context,
    name: ServerName,
    assignments: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE...]", help="A dot leads into an object.")
    ] = None,
    unset: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Remove this setting; repeatable.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Change single settings of a server.

    It edits the file that declares the server. For a list, repeat the key or give JSON.
    Scopes and tool names may also be separated by commas.

    Examples:
      mcpctl set git connect_timeout=60 env.GIT_PAGER=cat
      mcpctl set git 'args=["mcp-server-git", "--repository", "."]' --dry-run
      mcpctl set git disabled_tools=git_commit,git_reset --unset env.GIT_PAGER
      mcpctl set docs scopes=read,write oauth.authorize_params.access_type=offline
    """
    from mcpctl.services.edit import relock
    from mcpctl.services.edit import set_settings as service

    app = app_of(ctx)
    output = app.output
    server = app.config.server(name)
    if not assignments and not unset:
        hint = f"give KEY=VALUE or --unset KEY; {hints.command('get', name)} shows the settings"
        raise UsageError("there is nothing to change", hint)
    done = service.change(app.config, server, assignments or [], unset or [], dry_run=dry_run)
    reviews = relock.reminders(app.paths, server) if done.change.changed and not dry_run else []
    warnings = [*done.warnings, *reviews]
    file = display_path(done.change.path)
    document = {
        "name": name,
        "set": done.assigned,
        "unset": done.removed,
        "dry_run": dry_run,
        **json_view.change(done.change),
        "diagnostics": [json_view.diagnostic(warning) for warning in warnings],
    }
    if not done.change.changed:
        output.result(document, f'"{name}" is already set that way in {file}.')
    elif dry_run:
        diff = messages.diff_lines(done.change)
        output.result(document | {"diff": "\n".join(diff)})
        if not output.json:
            messages.diff(output.out, diff)
    else:
        verbs = {"set": done.assigned, "removed": done.removed}
        what = " and ".join(f"{verb} {', '.join(keys)}" for verb, keys in verbs.items() if keys)
        output.result(document, f'Changed "{name}" in {file}: {what}.')
    if not dry_run:
        messages.granted(output, name, done.new_secrets)
        after_edit.remind_to_sync(app, [done.change])
    messages.diagnostics(output.err, warnings)
