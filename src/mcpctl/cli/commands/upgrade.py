"""`upgrade`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from mcpctl.base import hints, text
from mcpctl.base.files import Change
from mcpctl.cli import after_edit
from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import DryRun, OptionalServerNames, RegistryUrl
from mcpctl.errors import Diagnostic
from mcpctl.ui import messages
from mcpctl.ui.prompts import confirm
from mcpctl.ui.views import json as json_view

if TYPE_CHECKING:
    from mcpctl.services.install.upgrade import Finding


def upgrade(
    ctx: typer.Context,
    names: OptionalServerNames = None,
    check: Annotated[bool, typer.Option("--check", help="Only report, and exit 1 if one is behind.")] = False,
    pin: Annotated[bool, typer.Option("--pin", help="Also pin packages that have no exact version.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    registry: RegistryUrl = None,
    dry_run: DryRun = False,
) -> None:
    """Move servers to their newest versions.

    It changes only the version. For a server that was added by hand, it asks your own npm, uv or pip.

    Examples:
      mcpctl upgrade --check
      mcpctl upgrade git --pin --yes
    """
    from mcpctl.services.install import upgrade as upgrading
    from mcpctl.ui import progress
    from mcpctl.ui.views import registry as registry_view

    app = app_of(ctx)
    output, servers = app.output, app.config.select(names or ())

    async def job() -> "list[Finding]":
        with progress.connecting(output.err, [server.name for server in servers]):
            return await upgrading.check(app.config, servers, registry, pin=pin)

    findings = [each for each in app.run(job()) if names or each.result != "unmanaged"]
    due, changes = [each for each in findings if each.edit], []
    is_asking = bool(due) and not (check or dry_run or yes)
    if not output.json or is_asking:
        messages.diagnostics(output.err, app.config.notices)
        with (stream := output.err if output.json else output.out).showing_data():
            registry_view.findings(stream, findings)
        for each in findings:
            messages.diagnostics(output.err, each.notes)
            if each.error:
                messages.error(output.err, each.error)
    if is_asking:
        question = f"Change {text.count(len(due), 'server')}?"
        confirm.require_yes(output, question, "pass --yes, or --check to only report")
    if dry_run or not check:
        changes = upgrading.apply(app.config, findings, dry_run=dry_run)
    reviews = [] if dry_run else upgrading.reviews_needed(app.config, findings, changes)

    if output.json:
        output.document(_document(findings, changes, [*app.config.notices, *reviews], dry_run))
    else:
        _say_what_changed(app, findings, changes if dry_run else [])
        messages.diagnostics(output.err, reviews)
    after_edit.remind_to_sync(app, [] if dry_run else changes)
    failing = ("failed", "withdrawn", *(("behind", "moved") if check else ()))
    raise typer.Exit(1 if any(each.result in failing for each in findings) or (check and due) else 0)


def _document(
    findings: "list[Finding]", changes: list[Change], warnings: Sequence[Diagnostic], dry_run: bool
) -> text.Json:
    from mcpctl.ui.views import registry as registry_view

    notes = [*(note for each in findings for note in each.notes), *warnings]
    document: text.Json = {
        "servers": [registry_view.finding_document(each) for each in findings],
        "files": [json_view.change(change) for change in changes],
        "diagnostics": [json_view.diagnostic(note) for note in notes],
    }
    if dry_run:
        document["diff"] = "\n".join(line for change in changes for line in messages.diff_lines(change))
    return document


def _say_what_changed(app: App, findings: "list[Finding]", previews: list[Change]) -> None:
    output = app.output
    for change in previews:
        messages.diff(output.out, messages.diff_lines(change))
    for each in findings:
        if each.result in ("upgraded", "pinned"):
            output.out.message(f'{each.result.title()} "{each.server.name}" to {each.latest}.')
    if not findings:
        output.hint("No server here has a package that mcpctl can look up.")
    if any(each.result == "unpinned" and not each.edit for each in findings):
        output.hint(
            f"An unpinned server runs whatever is newest. {hints.command('upgrade', '--pin')} pins it."
        )
