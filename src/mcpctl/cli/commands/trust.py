"""`trust` and `untrust`."""

from typing import Annotated

import typer

from mcpctl.cli.context import app_of
from mcpctl.config import trust as trusting
from mcpctl.services.describe_servers import summarise
from mcpctl.ui.prompts import confirm
from mcpctl.ui.views import json as json_view
from mcpctl.ui.views import servers as servers_view


def trust(
    ctx: typer.Context,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first on a terminal.")] = False,
) -> None:
    """Use the servers in this project's .codewhale/mcp.json.

    They run with your rights, so read the file first. The trust is for this content, and Codewhale
    shares it. After a change, run this again: it shows what has changed.

    Examples:
      mcpctl trust
      mcpctl trust --workspace ~/code/app
    """
    from mcpctl.services import trust_project
    from mcpctl.services.edit import edit_servers
    from mcpctl.ui.views import trust as trust_view

    app = app_of(ctx)
    output, project, review = app.output, app.paths.project, trust_project.review(app.paths)
    is_asking = review.has_changed and not yes and confirm.can_ask(output)
    if review.has_changed and (is_asking or not output.json):
        trust_view.changes(output.err if output.json else output.out, review)
    if is_asking:
        confirm.require_yes(output, "Trust it as it is now?")
    change = json_view.change(trusting.trust(app.paths, review.text))
    document = {"workspace": str(project), "trusted": True, **change, "changes": trust_view.document(review)}
    output.result(document, f"Trusted {project}.")
    own = [] if review.has_changed else edit_servers.project_servers(app.paths)
    if own:
        servers_view.server_list(output.err, [summarise(server, app.paths) for server in own], {})


def untrust(ctx: typer.Context) -> None:
    """Stop using this project's servers.

    Examples:
      mcpctl untrust
    """
    from mcpctl.services import trust_project

    app = app_of(ctx)
    change, project = trust_project.untrust(app.paths), app.paths.project
    sentence = f"{project} is {'no longer' if change.changed else 'not'} trusted."
    app.output.result({"workspace": str(project), "trusted": False, **json_view.change(change)}, sentence)
