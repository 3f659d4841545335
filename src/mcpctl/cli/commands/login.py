"""`login`, `logout` and `token`."""

from typing import Annotated, NamedTuple

import typer

from mcpctl.base import journal, streams, text
from mcpctl.base.paths import codewhale_is_installed
from mcpctl.base.text import Json
from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import ServerName
from mcpctl.errors import McpctlError, UsageError
from mcpctl.ui import messages
from mcpctl.ui.views import json as json_view


class _Options(NamedTuple):
    scopes: list[str]
    use_browser: bool
    device: bool
    callback_port: int | None
    timeout: int


def _mention_codewhale(app: App, command: str, name: str) -> None:
    if codewhale_is_installed():
        line = text.command_line(["codewhale", "mcp", command, name])
        app.output.hint(f"Codewhale keeps a login of its own: `{line}`.")


def _remind_to_sync(app: App, names: list[str]) -> None:
    """A login decides whether a linked client gets a proxy entry."""
    from mcpctl.services.sync import reminder

    for project in sorted({app.config.server(name).origin.scope == "project" for name in names}):
        if sentence := reminder.sentence(app.paths, project=project):
            app.output.hint(sentence)


def login(
    ctx: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="[SERVER]", help="The server's name.")] = None,
    all_servers: Annotated[
        bool, typer.Option("--all", help="Log in to each server that needs it, in turn.")
    ] = False,
    scope: Annotated[
        list[str] | None,
        typer.Option(metavar="SCOPES", help="The scopes to ask for; repeat it, or use commas."),
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Print the URL, and accept the redirect as a paste.")
    ] = False,
    device: Annotated[bool, typer.Option("--device", help="Confirm a code on another device.")] = False,
    callback_port: Annotated[
        int | None, typer.Option(metavar="PORT", min=1, max=65535, help="Listen for the redirect here.")
    ] = None,
    timeout: Annotated[
        int, typer.Option(metavar="SECONDS", min=1, max=86400, help="How long to wait.")
    ] = 900,
) -> None:
    """Log in to a remote server with OAuth.

    Examples:
      mcpctl login docs
      mcpctl login docs --no-browser
      mcpctl login docs --device --scope read,write
      mcpctl login --all
    """
    from mcpctl.config.editing import new_entry

    app = app_of(ctx)
    if device and callback_port:
        raise UsageError("--device has no callback", "leave out --callback-port")
    if (name is None) != all_servers or (all_servers and scope):
        raise UsageError("say which server to log in to", "give its name, or --all without --scope")
    options = _Options(new_entry.scopes(scope), not no_browser, device, callback_port, timeout)
    if name is None:
        raise typer.Exit(0 if _log_in_to_all(app, options) else 1)
    document = _log_in(app, name, options)
    if app.output.json:
        app.output.document(document)
    _mention_codewhale(app, "login", name)
    _remind_to_sync(app, [name])


def _log_in(app: App, name: str, options: _Options) -> Json:
    """On a terminal, a failure that a setting would fix becomes an offer to set it and go on."""
    server = app.config.server(name)
    app.load_sdk()
    from mcpctl.client.auth.setting_fixes import SettingNeededError
    from mcpctl.services.auth import login as login_service
    from mcpctl.services.edit import set_settings
    from mcpctl.ui.prompts.login import TerminalLoginPrompts, offer_settings

    offered: list[list[str]] = []
    while True:
        job = login_service.login(
            app.config,
            server,
            TerminalLoginPrompts(app.output.err, use_browser=options.use_browser),
            scopes=options.scopes,
            device=options.device,
            callback_port=options.callback_port,
            timeout=options.timeout,
        )
        try:
            new = app.run(job)
            break
        except SettingNeededError as error:
            can_ask = streams.is_terminal(0) and app.output.err.is_terminal and not app.output.json
            if not can_ask or not error.assignments or error.assignments in offered:
                raise
            if not app.run(offer_settings(app.output.err, error)):
                raise McpctlError(error.code, f'not logged in to "{name}"; nothing was changed') from error
            offered.append(error.assignments)
            set_settings.change(app.config, server, error.assignments)
            journal.commit()
            del app.config  # to read the file again
            server = app.config.server(name)
    stored = new.login
    if not app.output.json:
        scopes = f" (scopes: {', '.join(stored.status.scopes)})" if stored.status.scopes else ""
        app.output.out.line(f'Logged in to "{name}"{scopes}.')
    return {
        "name": name,
        "issuer": stored.status.issuer,
        "scopes": stored.status.scopes,
        "encrypted": stored.status.key_id is not None,
        "can_refresh": new.can_refresh,
        "expires_at": new.expires_at,
    }


def _log_in_to_all(app: App, options: _Options) -> bool:
    """One server's failure does not stop the others. Returns whether none failed."""
    app.load_sdk()
    from mcpctl.services.auth.login import servers_that_need_one

    needing, failed = app.run(servers_that_need_one(app.config))
    documents: list[Json] = []

    def report_failure(name: str, error: McpctlError) -> None:
        documents.append({"name": name, "error": json_view.error(error)})
        if not app.output.json:
            messages.error(app.output.err, error.with_prefix(name))

    for status in failed:
        if status.error:
            report_failure(status.server.name, status.error)
    for number, server in enumerate(needing, 1):
        app.output.hint(f'Logging in to "{server.name}" ({number} of {len(needing)}).')
        try:
            documents.append(_log_in(app, server.name, options) | {"error": None})
        except McpctlError as error:
            report_failure(server.name, error)
    is_ok = not any(document["error"] for document in documents)
    app.output.result(
        {"ok": is_ok, "servers": documents}, *([] if documents else ["No server needs a login."])
    )
    _remind_to_sync(app, [server.name for server in needing])
    return is_ok


def logout(ctx: typer.Context, name: ServerName) -> None:
    """Delete a server's login, and revoke it at the provider.

    Examples:
      mcpctl logout docs
    """
    app = app_of(ctx)
    server = app.config.server(name)
    app.load_sdk()
    from mcpctl.services.auth import logout as logout_service

    done = app.run(logout_service.logout(app.config, server))
    reason = done.not_revoked_because
    sentences = [f'Deleted the login to "{name}", and revoked it at the provider.']
    if not done.deleted:
        sentences = [f'There was no login to "{name}".']
    elif reason:
        sentences = [f'Deleted the login to "{name}" from this machine.', f"It was not revoked: {reason}."]
    if done.shared_with:
        sentences.append(f"It was your company's login, so this also ends: {', '.join(done.shared_with)}.")
    document = {
        "name": name,
        "deleted": done.deleted,
        "revoked": done.deleted and not reason,
        "reason": reason,
    } | ({"shared_with": list(done.shared_with)} if done.shared_with else {})
    app.output.result(document, *sentences)
    _mention_codewhale(app, "logout", name)
    _remind_to_sync(app, [name, *done.shared_with])


def token(ctx: typer.Context, name: ServerName) -> None:
    """Print a fresh access token for a server.

    Examples:
      TOKEN=$(mcpctl token docs)
    """
    app = app_of(ctx)
    server = app.config.server(name)
    from mcpctl.services.auth.access_token import fresh_token

    access_token = app.run(fresh_token(app.config, server))
    app.output.out.show_secrets = True
    app.output.result({"access_token": access_token}, access_token)
