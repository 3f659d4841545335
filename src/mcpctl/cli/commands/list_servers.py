"""`list` and `get`."""

from dataclasses import replace

import typer

from mcpctl.base import hints
from mcpctl.base.paths import display_path
from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import ServerName, ShowSecrets, Tags
from mcpctl.client.daemon import control, sameness
from mcpctl.config.model import tagged
from mcpctl.services.describe_servers import summarise
from mcpctl.ui import messages
from mcpctl.ui.views import json as json_view
from mcpctl.ui.views import servers as servers_view


def say_if_empty(app: App) -> None:
    if not app.config.servers:
        app.output.err.message(f"No servers in {display_path(app.config.files[0].path)}.")
        from mcpctl.config.editing.new_entry import how_to_add

        app.output.hint(f"Add one with {how_to_add()}.")


def _offer_setup(app: App) -> None:
    if app.config.servers or app.paths.only_server_file or app.paths.chosen_file == "project":
        return
    from mcpctl.validate.other_clients import client_files

    if clients := client_files.clients_with_servers():
        line = hints.command("setup")
        app.output.hint(f"There are servers in {', '.join(clients)}. {line} brings them into one list.")


def list_servers(ctx: typer.Context, tags: Tags = None, show_secrets: ShowSecrets = False) -> None:
    """List the configured servers, without starting any.

    Examples:
      mcpctl list
      mcpctl list --tag work --json
    """
    app = app_of(ctx)
    output, config = app.output, app.config
    output.out.show_secrets = show_secrets
    servers = tagged(config.servers.values(), tags or ())
    summaries = [summarise(server, app.paths, show_secrets=show_secrets) for server in servers]
    running, elsewhere = control.running(app.paths, servers)
    for name, daemons in elsewhere.items():
        app.output.hint(f'"{name}" is kept running in {sameness.where(daemons)}, and not for this folder.')
    if output.json:
        problems = [json_view.diagnostic(found) for found in config.problems]
        listed = [
            json_view.server(each)
            | {"running": each.server.name in running, "clients": running.get(each.server.name, 0)}
            for each in summaries
        ]
        output.document({"servers": listed, "diagnostics": problems})
    elif summaries:
        with output.out.showing_data():
            servers_view.server_list(output.out, summaries, running)
        servers_view.sources(output.err, config)
    messages.diagnostics(output.err, config.problems)
    say_if_empty(app)
    _offer_setup(app)


def get(ctx: typer.Context, name: ServerName, show_secrets: ShowSecrets = False) -> None:
    """Show one server's settings.

    Examples:
      mcpctl get git
    """
    app = app_of(ctx)
    app.output.out.show_secrets = show_secrets
    summary = summarise(app.config.declared(name), app.paths, show_secrets=show_secrets)
    if app.output.json:
        app.output.document(json_view.server_details(summary))
    else:
        with app.output.out.showing_data():
            servers_view.server_details(app.output.out, summary)
    found = [each for each in app.config.problems if each.server == name]
    if refusal := summary.server.refusal:
        found.append(replace(refusal, severity="warning"))
    messages.diagnostics(app.output.err, found)
