"""`login`, `logout` and `token`."""

from typing import Annotated

import typer

from mcpctl.base import text
from mcpctl.cli.context import app_of
from mcpctl.cli.options import ServerName
from mcpctl.config import compose
from mcpctl.errors import UsageError


def _codewhale_note(command: str, name: str) -> str:
    return f"Codewhale keeps a login of its own: `{text.command_line(['codewhale', 'mcp', command, name])}`."


def login(
    ctx: typer.Context,
    name: ServerName,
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
    """
    app = app_of(ctx)
    if device and callback_port:
        raise UsageError("--device has no callback", "leave out --callback-port")
    server = app.config.server(name)
    app.load_sdk()
    from mcpctl.services import login as login_service
    from mcpctl.ui.login import TerminalLoginPrompts

    prompts = TerminalLoginPrompts(app.output.err, use_browser=not no_browser)
    stored = app.run(
        login_service.login(
            app.config,
            server,
            prompts,
            scopes=compose.scopes(scope),
            device=device,
            callback_port=callback_port,
            timeout=timeout,
        )
    )
    scopes = f" with the scopes {', '.join(stored.scopes)}" if stored.scopes else ""
    app.output.result(
        {
            "name": name,
            "issuer": stored.issuer,
            "scopes": stored.scopes,
            "encrypted": stored.key_id is not None,
        },
        f'Logged in to "{name}"{scopes}.',
    )
    app.output.hint(_codewhale_note("login", name))


def logout(ctx: typer.Context, name: ServerName) -> None:
    """Delete a server's login, and revoke it at the provider.

    Examples:
      mcpctl logout docs
    """
    app = app_of(ctx)
    server = app.config.server(name)
    app.load_sdk()
    from mcpctl.services import login as login_service

    done = app.run(login_service.logout(app.config, server))
    reason = done.not_revoked_because
    sentences = [f'Deleted the login to "{name}", and revoked it at the provider.']
    if not done.deleted:
        sentences = [f'There was no login to "{name}".']
    elif reason:
        sentences = [f'Deleted the login to "{name}" from this machine.', f"It was not revoked: {reason}."]
    document = {
        "name": name,
        "deleted": done.deleted,
        "revoked": done.deleted and not reason,
        "reason": reason,
    }
    app.output.result(document, *sentences)
    app.output.hint(_codewhale_note("logout", name))


def token(ctx: typer.Context, name: ServerName) -> None:
    """Print a fresh access token for a server.

    Examples:
      TOKEN=$(mcpctl token docs)
    """
    app = app_of(ctx)
    server = app.config.server(name)
    from mcpctl.services.access_token import fresh_token

    access_token = app.run(fresh_token(app.config, server))
    app.output.out.show_secrets = True
    app.output.result({"access_token": access_token}, access_token)
