"""`validate`."""

from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext
from enum import StrEnum
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mcpctl.base import hints
from mcpctl.base.paths import absolute_path, display_path
from mcpctl.cli.commands.connect import discover
from mcpctl.cli.context import App, app_of
from mcpctl.errors import Code, UsageError
from mcpctl.ui.views import json as json_view
from mcpctl.ui.views import validation as validation_view

if TYPE_CHECKING:
    from mcpctl.config.dialects.base import Dialect
    from mcpctl.services.sync.entries.derived_entries import Deriver
    from mcpctl.validate.lock.lockfile import Locks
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
    repo: Annotated[bool, typer.Option("--repo", help="Check the repository's server files.")] = False,
    client: Annotated[
        str | None, typer.Option("--client", metavar="CLIENT", help="Check this client's own files.")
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
    error: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Make a rule an error; repeatable.")
    ] = None,
    fix: Annotated[bool, typer.Option("--fix", help="Make the safe repairs, with a backup.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="With --fix: only show the diff.")] = False,
    form: Annotated[
        Format, typer.Option("--format", metavar="|".join(Format), help="The report's form.")
    ] = Format.text,
) -> None:
    """Find mistakes in a server file, each with its line.

    It connects only to the servers that are marked required, or with --all to every enabled one.
    A named FILE may be a stranger's, so nothing in it is started without --all or --locked.

    Examples:
      mcpctl validate
      mcpctl validate --all --strict
      mcpctl validate --repo --error literal-secret
      mcpctl validate --client cursor --all
      mcpctl validate --fix --dry-run
      mcpctl validate .mcp.json --locked --format github
    """
    from mcpctl.validate import codes, report
    from mcpctl.validate.lock.lockfile import Locks

    app = app_of(ctx)
    if offline and all_servers:
        raise UsageError("--all connects and --offline does not", "give only one")
    if dry_run and not fix:
        raise UsageError("--dry-run goes with --fix", "to start nothing, use --offline")
    if app.output.json and form not in (Format.text, Format.json):
        raise UsageError(f"--json and --format {form} disagree", "give only one")
    app.output.json |= form == Format.json
    ignored, errors = codes.ignorable(ignore or ()), codes.named(error or ())
    if both := sorted(ignored & errors):
        raise UsageError(f"{both[0]} is given to both --ignore and --error", "give only one")
    locks = Locks()
    named, dialect = _chosen_files(app, files or [], repo, client, locks, locked)
    is_own = named is None and client is None
    options = report.Options(
        start="all"
        if all_servers or (locked and not offline)
        else "none"
        if offline or dry_run or not is_own
        else "required",
        strict=strict,
        pinned=pinned or Code.UNPINNED_PACKAGE in errors,
        locked=locked,
        repo=repo and not client,
        fix=fix,
        dry_run=dry_run,
        ignore=ignored,
        errors=errors,
        client=dialect,
        files_are_named=repo or not client,
        is_for_codewhale=fix or client == "codewhale" or Code.CODEWHALE_COMPAT in errors,
    )

    @cache
    def deriver() -> "Deriver":
        from mcpctl.services.sync.entries.derived_entries import Deriver

        return Deriver(app.paths, locks)

    # These checks are slow to import, and need not wait for the servers to answer.
    connect = partial(discover, app, meanwhile=lambda: import_module("mcpctl.validate.checks.live"))
    with _working_in(app.paths.project) if repo or client else nullcontext():
        result = report.validate(app.paths, named, options, connect, locks, lambda file: deriver().of(file))
    _show(app, result, form, is_named=bool(files))
    if named == [] and result.ok and not app.output.json:
        app.output.hint("The workspace has no such project file, so nothing was checked.")
    if result.unchecked and not app.output.json:
        shown, line = ", ".join(map(display_path, result.unchecked)), hints.command("validate", "--repo")
        app.output.hint(f"Not checked: {shown}. To check every client's project file, run {line}.")
    if (
        not (offline or locked or all_servers)
        and form == Format.text
        and any(status.state == "not-started" for status in result.statuses)
    ):
        chosen = [
            *map(str, files or ()),
            *(["--repo"] if repo else []),
            *(["--client", client] if client else []),
        ]
        line = hints.command("validate", *chosen, "--all")
        app.output.hint(f"To connect to every enabled server too, run {line}.")
    raise typer.Exit(0 if result.ok else 1)


def _chosen_files(
    app: App, files: list[Path], repo: bool, client: str | None, locks: "Locks", locked: bool
) -> "tuple[list[Path] | None, Dialect | None]":
    """The files, or None for the user's own configuration, and the other client to act as."""
    from mcpctl.config.dialects import known_clients
    from mcpctl.validate.lock import repository_files
    from mcpctl.validate.other_clients import client_files

    named = [absolute_path(file) for file in files]
    if client is None and repo and locked:
        return [*named, *repository_files.to_compare(app.paths, locks)], None
    if client is None and repo:
        return [*named, *repository_files.find(app.paths, locks, for_lock=False)], None
    if client is None:
        return named or None, None
    if files:
        raise UsageError("--client finds the files itself", "give either FILE or --client")
    dialect = known_clients.named(client)
    if dialect is known_clients.CODEWHALE and not repo:
        return None, None
    app.paths = client_files.in_clients_project(app.paths, [dialect])
    found = client_files.of_client(app.paths, dialect, only_project=repo)
    return found, None if dialect is known_clients.CODEWHALE else dialect


@contextmanager
def _working_in(workspace: Path) -> Iterator[None]:
    """A client runs in its project, so relative paths count from there, also with --workspace."""
    try:
        with chdir(workspace):
            yield
    finally:
        display_path.cache_clear()


def _show(app: App, result: "Report", form: Format, *, is_named: bool) -> None:
    output = app.output
    if output.json:
        output.document(json_view.report(result))
    elif form == Format.text:
        validation_view.fixes(output.out, result)
        validation_view.report(output.out, result, is_named=is_named)
    else:
        from mcpctl.ui.views.ci import FORMATS

        validation_view.fixes(output.err, result)
        output.out.write(FORMATS[form](result))
        output.err.message(validation_view.summary(result))
