"""`validate`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mcpctl.base import hints
from mcpctl.base.paths import absolute_path
from mcpctl.cli.commands.connect import discover
from mcpctl.cli.context import App, app_of
from mcpctl.errors import UsageError
from mcpctl.ui.views import json as json_view
from mcpctl.ui.views import validation as validation_view

if TYPE_CHECKING:
    from mcpctl.validate.report import Report


class Format(StrEnum):
    text = "text"
    json = "json"
    github = "github"
    sarif = "sarif"
    junit = "junit"


def validate(
    ctx: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE...]", help="Check these, not your own.", show_default=False, readable=False
        ),
    ] = None,
    all_servers: Annotated[bool, typer.Option("--all", help="Connect to every enabled server.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Start nothing and contact nobody.")] = False,
    locked: Annotated[
        bool, typer.Option("--locked", help="Compare with mcp.lock.json; start only what matches.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    pinned: Annotated[bool, typer.Option("--pinned", help="Warn of packages with no exact version.")] = False,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Turn a rule off; repeatable.")
    ] = None,
    fix: Annotated[bool, typer.Option("--fix", help="Make the safe repairs, with a backup.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="With --fix: only show the diff.")] = False,
    form: Annotated[
        Format, typer.Option("--format", metavar="|".join(Format), help="The report's form.")
    ] = Format.text,
) -> None:
    """Check the config, and connect to the required servers.

    A named FILE may be a stranger's, so nothing in it is started without --all or --locked.

    Examples:
      mcpctl validate
      mcpctl validate --all --strict
      mcpctl validate --fix --dry-run
      mcpctl validate .mcp.json --locked --format github
    """
    from mcpctl.validate import report, rules

    app = app_of(ctx)
    if offline and all_servers:
        raise UsageError("--all connects and --offline does not", "give only one")
    if dry_run and not fix:
        raise UsageError("--dry-run goes with --fix", "to start nothing, use --offline")
    if app.output.json and form not in (Format.text, Format.json):
        raise UsageError(f"--json and --format {form} disagree", "give only one")
    app.output.json |= form == Format.json
    options = report.Options(
        start="all"
        if all_servers or (locked and not offline)
        else "none"
        if offline or files or dry_run
        else "required",
        strict=strict,
        pinned=pinned,
        locked=locked,
        fix=fix,
        dry_run=dry_run,
        ignore=rules.ignorable(ignore or ()),
    )
    result = report.validate(
        app.paths, [absolute_path(file) for file in files or ()], options, partial(discover, app)
    )
    _show(app, result, form)
    if (
        not (offline or locked)
        and form == Format.text
        and any(status.state == "not-started" for status in result.statuses)
    ):
        line = hints.command("validate", *map(str, files or ()), "--all")
        app.output.hint(f"To connect to every enabled server too, run {line}.")
    raise typer.Exit(0 if result.ok else 1)


def _show(app: App, result: "Report", form: Format) -> None:
    output = app.output
    if output.json:
        output.document(json_view.report(result))
    elif form == Format.text:
        validation_view.fixes(output.out, result)
        validation_view.report(output.out, result)
    else:
        from mcpctl.ui.views.ci import FORMATS

        validation_view.fixes(output.err, result)
        output.out.write(FORMATS[form](result))
        output.err.message(validation_view.summary(result))
