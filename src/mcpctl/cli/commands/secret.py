"""The commands of `secret`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from mcpctl.base import hints, programs
from mcpctl.base.paths import codewhale_is_installed, display_path
from mcpctl.base.text import count, printable
from mcpctl.cli import after_edit
from mcpctl.cli.context import app_of
from mcpctl.cli.options import DryRun, OptionalServerNames, ServerName
from mcpctl.errors import Code, Diagnostic, McpctlError, UsageError
from mcpctl.services.secrets import manage_secrets
from mcpctl.ui import messages
from mcpctl.ui.prompts import confirm
from mcpctl.ui.views import json as json_view
from mcpctl.ui.views import secrets as secrets_view

SecretName = Annotated[str, typer.Argument(metavar="SECRET", help="A variable's name, such as GITHUB_TOKEN.")]


def set_secret(
    ctx: typer.Context,
    name: SecretName,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- COMMAND ARGS...]", help="Run this for the value each time that it is needed."
        ),
    ] = None,
    project: Annotated[
        bool, typer.Option("--project", help="For this project, even if another has a secret of that name.")
    ] = False,
) -> None:
    """Store a secret, or a command that prints it.

    The value comes from a hidden prompt, or from stdin. A new secret goes to the servers that name it, in
    your own file and the trusted project's. A new value changes only the value.

    Examples:
      mcpctl secret set DOCS_TOKEN < token.txt
      mcpctl secret set GITHUB_TOKEN -- gh auth token
    """
    from mcpctl.secrets import sources, values, vault_references
    from mcpctl.services.secrets import store_key
    from mcpctl.services.sync import reminder
    from mcpctl.ui.prompts import secret_input

    app = app_of(ctx)
    manage_secrets.check_name(name)
    if words and app.arguments[-len(words) - 1] != "--":
        hint = (
            f"run {hints.command('secret', 'set', name)} and type it, or pipe it in; a command goes after --"
        )
        raise UsageError("a value is never taken from an argument, which others can see", hint)
    # Any error in the files or the keyring shows before the user types.
    manage_secrets.listing(app.config)
    name = manage_secrets.name_to_store(app.config, name, project=project)
    key = app.run(store_key.for_writing(app.paths))
    source = sources.Command.here(words) if words else secret_input.read(name)
    secrets_view.stored(
        app.output, app.paths, *manage_secrets.put(app.config, name, values.new_record(name, source, key))
    )
    if sentence := reminder.sentence(app.paths, project=False):
        app.output.hint(sentence)
    if key is None:
        secrets_view.not_encrypted(app.output.err, app.paths)
    if isinstance(source, str):
        messages.diagnostics(app.output.err, vault_references.warnings(name, source))
    if isinstance(source, sources.Command) and not source.program:
        message, hint = (
            "the command's program is not on PATH",
            "no shell is involved; give each word by itself",
        )
        messages.diagnostics(app.output.err, [Diagnostic("warning", Code.COMMAND_NOT_FOUND, message, hint)])


def get(ctx: typer.Context, secret_name: SecretName) -> None:
    """Print a stored secret's value, and nothing else.

    If a command is stored for it, that runs.

    Examples:
      echo "$DOCS_TOKEN" | mcpctl secret set DOCS_TOKEN
      mcpctl secret get DOCS_TOKEN
    """
    app = app_of(ctx)
    value = app.run(manage_secrets.value(app.paths, manage_secrets.meant_by(app.paths, secret_name)))
    out = app.output.out
    out.show_secrets = True
    if app.output.json:
        app.output.document({"name": secret_name, "value": value})
    else:
        out.write(f"{printable(value, multiline=True) if out.is_terminal else value}\n")


def list_secrets(ctx: typer.Context) -> None:
    """List the stored and the missing secrets with their servers, never their values.

    Examples:
      mcpctl secret list
    """
    app = app_of(ctx)
    output, secrets = app.output, manage_secrets.listing(app.config)
    missing = manage_secrets.missing(app.paths, app.config.servers.values())
    if output.json:
        stored = [secrets_view.document(each) for each in secrets]
        output.document({"secrets": stored, "missing_secrets": list(missing)})
    elif secrets or missing:
        with output.out.showing_data():
            secrets_view.table(output.out, secrets, missing)
        secrets_view.missing(output, missing)
    else:
        output.hint(f"No secrets are stored. Store one with {hints.command('secret', 'set', 'NAME')}.")
    for each in secrets:
        secrets_view.remarks(output, app.paths, each)


def allow(ctx: typer.Context, name: SecretName, server_name: ServerName) -> None:
    """Let a server use a stored secret.

    That holds until the server's command or address changes.

    Examples:
      mcpctl secret allow DOCS_TOKEN docs
    """
    from mcpctl.services.describe_servers import summarise

    app = app_of(ctx)
    server = app.config.server(server_name)
    manage_secrets.allow(app.config, name, server)
    file, target = server.origin.path, summarise(server, app.paths).target
    app.output.result(
        {"name": name, "server": server.name, "file": str(file), "target": target},
        f'"{server.name}" of {display_path(file)} may now use {name}, as long as it is: {target}',
    )


def remove(
    ctx: typer.Context,
    names: Annotated[list[str], typer.Argument(metavar="SECRET...", help="The secrets' names.")],
    erase: Annotated[
        bool, typer.Option("--erase", help="Keep no value for `undo`, nor an earlier one.")
    ] = False,
) -> None:
    """Delete stored secrets.

    Examples:
      mcpctl secret remove DOCS_TOKEN
    """
    app = app_of(ctx)
    names = [manage_secrets.meant_by(app.paths, name) for name in names]
    removed = manage_secrets.remove(app.config, names, erase=erase)
    gone = sorted(set(names))
    app.output.result({"removed": gone}, *(f"{'Erased' if erase else 'Removed'} {name}." for name in gone))
    if not erase:
        line = hints.command("secret", "remove", *gone, "--erase")
        app.output.hint(f"The store keeps the value for `mcpctl undo`. {line} erases it now.")
    for each in removed:
        if each.used_by and not each.is_overridden:
            app.output.hint(
                f"{each.name} is still named by {', '.join(server.name for server in each.used_by)}."
            )


def adopt(
    ctx: typer.Context,
    names: OptionalServerNames = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first on a terminal.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Move the keys that are in the server files into the store.

    It covers your own file and the trusted project's. References take the keys' place, there and in
    mcpctl's backups. Codewhale then needs `secret run`.

    Examples:
      mcpctl secret adopt --dry-run
      mcpctl secret adopt docs
    """
    from mcpctl.services.secrets import adopt_secrets

    app = app_of(ctx)
    output, config = app.output, app.config
    every = [server for file in config.files for server in file.servers.values()]
    planned = app.run(adopt_secrets.plan(config, config.select(names) if names else every))
    changes, cleaned, warnings = adopt_secrets.preview(planned), 0, planned.left
    sentence = "There is no secret to move."
    if not names and any(notice.code is Code.UNTRUSTED_PROJECT for notice in config.notices):
        line = hints.command("secret", "adopt", "--project")
        output.hint(f"The project is not trusted, so its file is left out. {line} covers it.")
    if planned.names:
        if not output.json:
            with output.out.showing_data():
                secrets_view.plan(output.out, planned)
        if codewhale_is_installed():
            secrets_view.about_codewhale(output.err, planned)
        sentence = "Nothing was changed."
    if planned.names and not dry_run:
        if not yes and confirm.can_ask(output):
            confirm.require_yes(output, "Move them?")
        done = app.run(adopt_secrets.carry_out(planned))
        changes, cleaned, warnings = done.changes, done.backups_cleaned, [*warnings, *done.warnings]
        sources = [display_path(change.path) for change in changes]
        if cleaned:
            sources.append(count(cleaned, "backup"))
        sentence = (
            f"Moved {count(len(set(planned.names.values())), 'secret')} out of {' and '.join(sources)}."
        )
        if not done.is_encrypted:
            secrets_view.not_encrypted(output.err, app.paths)
    diff = [line for change in changes for line in messages.diff_lines(change)] if dry_run else []
    if not output.json:
        messages.diff(output.out, diff)
    document = {
        "secrets": secrets_view.moves(planned),
        "dry_run": dry_run,
        "files": [json_view.change(change) for change in changes],
        "backups_cleaned": cleaned,
        "diagnostics": [json_view.diagnostic(warning) for warning in warnings],
    }
    output.result(document | ({"diff": "\n".join(diff)} if dry_run else {}), sentence)
    messages.diagnostics(output.err, warnings)
    after_edit.remind_to_sync(app, [] if dry_run else changes)


def run(
    ctx: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="-- COMMAND ARGS...", help="The program to start.")],
) -> None:
    """Start a program with the stored secrets in its environment.

    It gets those that every enabled server that names them may use. Its signals and its exit code are its own.

    Examples:
      mcpctl secret run -- codewhale
    """
    from mcpctl.base.processes import foreground

    app = app_of(ctx)
    if not (program := programs.find(words[0])):
        raise McpctlError(
            Code.COMMAND_NOT_FOUND, f'the command "{words[0]}" is not on PATH', "check its name"
        )
    values, warnings = app.run(manage_secrets.environment(app.config))
    messages.diagnostics(app.output.err, warnings)
    foreground.hand_over(*programs.safe_command([program, *words[1:]], os.environ | values, Path.cwd()))
