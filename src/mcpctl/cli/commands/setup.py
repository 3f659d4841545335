"""`setup`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mcpctl.base import hints
from mcpctl.cli.context import app_of
from mcpctl.cli.options import DryRun, refuse_beside_user
from mcpctl.errors import Code, McpctlError
from mcpctl.ui import messages
from mcpctl.ui.output import Output
from mcpctl.ui.prompts import confirm

if TYPE_CHECKING:
    from mcpctl.services.setup.plan import Plan


def setup(
    ctx: typer.Context,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CLIENT...]", help="Only these. The default is all that are here."),
    ] = None,
    project: Annotated[
        bool,
        typer.Option(
            "--project", callback=refuse_beside_user, help="Make this repository's list, or join it."
        ),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Merge your clients' servers into one list, and link them.

    It moves their keys into the secret store. It shows its plan and asks first, and it starts no server.
    `undo` takes it all back.

    With --project, it makes and locks a repository's list for a team. In a clone that has one, it asks
    for trust, keys and logins, and changes no tracked file. Both start the servers.

    Examples:
      mcpctl setup --dry-run
      mcpctl setup cursor codex --yes
      mcpctl setup --project --dry-run
      mcpctl setup
    """
    if project:
        from mcpctl.cli.commands import setup_project

        raise typer.Exit(0 if setup_project.run(app_of(ctx), names or (), yes=yes, dry_run=dry_run) else 1)
    from mcpctl.services.setup import carry_out
    from mcpctl.services.setup import plan as planning
    from mcpctl.ui.views import json as json_view
    from mcpctl.ui.views import secrets as secrets_view
    from mcpctl.ui.views.clients import setup as setup_view
    from mcpctl.ui.views.clients import sync as sync_view

    app = app_of(ctx)
    output = app.output
    plan = planning.make(app.paths, names or (), project=False)
    adoption = app.run(plan.adoption(with_codewhales=False))
    staying, synced, diagnostics = plan.codewhale_servers, plan.preview, [*plan.diagnostics, *adoption.left]
    has_work = plan.has_edits or bool(adoption.names)
    if not output.json or (has_work and not yes and not dry_run and confirm.can_ask(output)):
        messages.diagnostics(output.err, diagnostics)
        if has_work:
            stream = output.err if output.json else output.out
            with stream.buffered():
                setup_view.show(stream, plan, adoption, in_full=dry_run)
    said, has_settled = len(diagnostics), False
    if has_work and not dry_run:
        if not yes and _ask(output, plan):
            staying, adoption = [], app.run(plan.adoption(with_codewhales=True))
        done = app.run(carry_out.run(plan, adoption))
        synced = done.synced
        diagnostics += done.warnings
    if synced and not (dry_run or yes or output.json) and confirm.can_ask(output):
        from mcpctl.cli import settling
        from mcpctl.services.sync.sync_clients import Options

        unsettled, synced = synced, settling.run(app, synced, Options())
        has_settled = synced is not unsettled
    diagnostics += synced.diagnostics if synced else ()
    ok = not any(found.severity == "error" for found in diagnostics)
    if output.json:
        clients = sync_view.document(synced, with_diffs=False)["clients"] if synced else None
        output.document(
            {
                "ok": ok,
                "servers": setup_view.servers_document(plan),
                "secrets": setup_view.secret_names(adoption),
                "clients": clients or setup_view.planned_clients(plan),
                "missing_secrets": carry_out.missing_secrets(plan),
                "keys_left_for_codewhale": staying,
                "diagnostics": [json_view.diagnostic(found) for found in diagnostics],
            }
        )
        raise typer.Exit(0 if ok else 1)
    # What is left to do names each missing secret once.
    missing = carry_out.missing_secrets(plan)
    messages.diagnostics(output.err, (each for each in diagnostics[said:] if each.variable not in missing))
    if not plan.groups:
        add = hints.command("search", "WORD")
        output.out.message(f"No client here has a server to bring in. {add} finds some.")
    elif not has_work:
        if not has_settled:
            output.out.message("Nothing to change." if not ok else "All is set up; nothing was changed.")
        setup_view.left_to_do(output.out, plan, staying)
    elif dry_run:
        output.hint(f"Nothing was written. {hints.command('setup', *(names or ()))} makes these changes.")
    else:
        if not done.is_encrypted:
            secrets_view.not_encrypted(output.err, app.paths)
        setup_view.finished(output.out, plan, adoption, done, staying)
    raise typer.Exit(0 if ok else 1)


def _ask(output: Output, plan: "Plan") -> bool:
    """Returns only if the user agrees, and then whether Codewhale's keys move too."""
    if not plan.codewhale_servers or not confirm.can_ask(output):
        confirm.require_yes(output, "Set this up?", "pass --yes, or --dry-run to only see the plan")
        return False
    answer = confirm.ask_line(output, 'Set this up? "all" moves Codewhale\'s keys too. [y/N/all]').lower()
    if answer not in ("y", "yes", "a", "all"):
        raise McpctlError(Code.DECLINED, "nothing was changed")
    return answer in ("a", "all")
