"""`add` and `add-self`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from mcpctl.base import hints
from mcpctl.base.paths import absolute_path, display_path
from mcpctl.base.text import Json
from mcpctl.cli import after_edit
from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import DryRun, Force, Project
from mcpctl.config import schema
from mcpctl.config.editing import new_entry
from mcpctl.config.variables import may_hold_reference
from mcpctl.errors import Code, Diagnostic
from mcpctl.ui import messages
from mcpctl.ui.views import json as json_view

if TYPE_CHECKING:
    from mcpctl.services.edit.edit_servers import Addition


def _text_option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


def _seconds_option(help: str) -> Any:
    return typer.Option(metavar="SECONDS", min=1, max=schema.MAX_SECONDS, help=help, show_default=False)


def _absolute(path: str | None) -> str | None:
    """A relative path would be resolved against whichever folder the client runs in."""
    return path if not path or may_hold_reference(path) else str(absolute_path(path))


def add(
    ctx: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="Its tools will be called mcp_NAME_TOOL.")],
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND ARGS...]", help="The command line, or a URL.")
    ] = None,
    command: Annotated[str | None, _text_option("PROGRAM", "The program of a local server.")] = None,
    arg: Annotated[list[str] | None, _text_option("WORD", "One argument; repeatable.")] = None,
    env: Annotated[
        list[str] | None, _text_option("KEY=VALUE", "A variable; the value may be '${VAR}'.")
    ] = None,
    env_file: Annotated[str | None, _text_option("FILE", "A dotenv file, read at each start.")] = None,
    cwd: Annotated[str | None, _text_option("DIR", "The folder to start it in.")] = None,
    url: Annotated[str | None, _text_option("ADDRESS", "The endpoint of a remote server.")] = None,
    transport: Annotated[str | None, _text_option("sse", "Skip Streamable HTTP.")] = None,
    header: Annotated[list[str] | None, _text_option("'KEY: VALUE'", "An HTTP header.")] = None,
    env_header: Annotated[
        list[str] | None, _text_option("KEY=VAR", "A header whose value is in a variable.")
    ] = None,
    bearer_token_env_var: Annotated[
        str | None, _text_option("VAR", "The variable that holds a token.")
    ] = None,
    scope: Annotated[
        list[str] | None, _text_option("SCOPES", "OAuth scopes; repeat it, or use commas.")
    ] = None,
    oauth_client_id: Annotated[
        str | None, _text_option("ID", "A client registered with the provider.")
    ] = None,
    oauth_issuer: Annotated[str | None, _text_option("URL", "That provider's issuer.")] = None,
    oauth_client_metadata_url: Annotated[
        str | None, _text_option("URL", "A client ID metadata document.")
    ] = None,
    oauth_resource: Annotated[str | None, _text_option("URL", "The OAuth resource to ask for.")] = None,
    oauth_client_secret_env_var: Annotated[
        str | None, _text_option("VAR", "The variable with the client's secret.")
    ] = None,
    oauth_private_key_file: Annotated[
        str | None, _text_option("FILE", "A PEM key, in place of a secret.")
    ] = None,
    oauth_key_id: Annotated[str | None, _text_option("KID", "The provider's name for that key.")] = None,
    oauth_grant: Annotated[
        str | None, _text_option("client_credentials|jwt_bearer", "Get tokens without a login.")
    ] = None,
    oauth_assertion_env_var: Annotated[
        str | None, _text_option("VAR", "The variable with the JWT for jwt_bearer.")
    ] = None,
    oauth_idp_issuer: Annotated[str | None, _text_option("URL", "Your company's identity provider.")] = None,
    oauth_idp_client_id: Annotated[
        str | None, _text_option("ID", "Your client at that identity provider.")
    ] = None,
    oauth_idp_client_secret_env_var: Annotated[
        str | None, _text_option("VAR", "The variable with that client's secret.")
    ] = None,
    callback_port: Annotated[
        int | None,
        typer.Option(
            "--callback-port",
            "--oauth-callback-port",
            metavar="PORT",
            min=1,
            max=65535,
            help="The port that a login listens on.",
        ),
    ] = None,
    tls_ca_file: Annotated[
        str | None, _text_option("FILE", "CA certificates to trust for this server.")
    ] = None,
    tls_client_cert: Annotated[str | None, _text_option("FILE", "A client certificate (PEM).")] = None,
    tls_client_key: Annotated[str | None, _text_option("FILE", "Its key, if in another file.")] = None,
    tls_client_key_password_env_var: Annotated[
        str | None, _text_option("VAR", "The variable with the key's password.")
    ] = None,
    connect_timeout: Annotated[int | None, _seconds_option("For the start and the first tool list.")] = None,
    execute_timeout: Annotated[int | None, _seconds_option("For a tool call.")] = None,
    read_timeout: Annotated[int | None, _seconds_option("For a list or a resource.")] = None,
    required: Annotated[bool, typer.Option("--required", help="Connect in a plain `validate`.")] = False,
    disabled: Annotated[bool, typer.Option("--disabled", help="Add it turned off.")] = False,
    project: Project = False,
    force: Force = False,
    dry_run: DryRun = False,
) -> None:
    """Add a local or a remote server, without starting it.

    Examples:
      mcpctl add git -- uvx mcp-server-git
      mcpctl add db --env 'DATABASE_URL=${DATABASE_URL}' -- npx -y some-db-server
      mcpctl add docs --url https://example.com/mcp
      mcpctl add ci --url https://example.com/mcp --bearer-token-env-var CI_TOKEN
    """
    from mcpctl.services.edit import edit_servers

    app = app_of(ctx)
    settings = {
        "command": command,
        "args": arg,
        "env": new_entry.variables(env),
        "env_file": env_file if project else _absolute(env_file),
        "cwd": cwd if project else _absolute(cwd),
        "url": url,
        "transport": transport,
        "headers": new_entry.pairs(header, ":", "--header 'KEY: VALUE'"),
        "env_headers": new_entry.pairs(env_header, "=", "--env-header KEY=VAR"),
        "bearer_token_env_var": bearer_token_env_var,
        "scopes": new_entry.scopes(scope),
        "oauth_resource": oauth_resource,
        "oauth": {
            "client_id": oauth_client_id,
            "issuer": oauth_issuer,
            "client_metadata_url": oauth_client_metadata_url,
            "client_secret_env_var": oauth_client_secret_env_var,
            "private_key_file": _absolute(oauth_private_key_file),
            "key_id": oauth_key_id,
            "grant": oauth_grant,
            "assertion_env_var": oauth_assertion_env_var,
            "idp_issuer": oauth_idp_issuer,
            "idp_client_id": oauth_idp_client_id,
            "idp_client_secret_env_var": oauth_idp_client_secret_env_var,
            "callback_port": callback_port,
        },
        "tls": {
            "ca_file": _absolute(tls_ca_file),
            "client_cert": _absolute(tls_client_cert),
            "client_key": _absolute(tls_client_key),
            "client_key_password_env_var": tls_client_key_password_env_var,
        },
        "connect_timeout": connect_timeout,
        "execute_timeout": execute_timeout,
        "read_timeout": read_timeout,
        "required": required,
        "disabled": disabled,
    }
    entry = new_entry.entry(words or [], settings)
    addition = edit_servers.add(app.paths, name, entry, project=project, force=force, dry_run=dry_run)
    show_addition(app, addition, dry_run)


def add_self(
    ctx: typer.Context,
    name: Annotated[
        str | None, _text_option("TEXT", "The server's name: codewhale, qoder or whalecode.")
    ] = None,
    serve: Annotated[
        Literal["mcp", "qoder", "whalecode"], typer.Option(help="Which of mcpctl's servers.")
    ] = "mcp",
    force: Force = False,
    dry_run: DryRun = False,
) -> None:
    """Add one of mcpctl's own servers.

    `mcp` reads and searches files; `qoder` and `whalecode` hand tasks to an agent.
    Each serves the folder that the client runs in, unless --workspace fixes one.

    Examples:
      mcpctl add-self
      mcpctl add-self --name notes --workspace ~/notes
      mcpctl add-self --serve qoder
    """
    from mcpctl.services.edit import edit_servers

    app = app_of(ctx)
    entry = new_entry.own_entry(app.paths, serve)
    if name is None:
        name = "codewhale" if serve == "mcp" else serve
    show_addition(app, edit_servers.add(app.paths, name, entry, force=force, dry_run=dry_run), dry_run)


def show_addition(
    app: App,
    addition: "Addition",
    dry_run: bool,
    shown: Sequence[Diagnostic] = (),
    more: Json | None = None,
) -> None:
    """`shown` are the warnings that were printed before the edit, and `more` goes into the JSON."""
    output, name, file = app.output, addition.name, display_path(addition.change.path)
    document = {
        "name": name,
        "result": addition.outcome,
        "dry_run": dry_run,
        **json_view.change(addition.change),
        "diagnostics": [json_view.diagnostic(warning) for warning in addition.warnings],
        **(more or {}),
    }
    if dry_run and addition.change.changed:
        diff = messages.diff_lines(addition.change)
        output.result(document | {"diff": "\n".join(diff)})
        if not output.json:
            messages.diff(output.out, diff)
    else:
        sentences = {"added": 'Added "{}" to {}.', "replaced": 'Replaced "{}" in {}.'}
        output.result(document, sentences.get(addition.outcome, '"{}" is already in {}.').format(name, file))
    if addition.kept:
        output.hint(f"It keeps {' and '.join(addition.kept)}; see {hints.command('get', name)}.")
    if not dry_run:
        messages.granted(output, name, addition.secrets)
        after_edit.remind_to_sync(app, [addition.change])
    messages.diagnostics(output.err, (found for found in addition.warnings if found not in shown))
    is_left_out = any(warning.code == Code.UNTRUSTED_PROJECT for warning in addition.warnings)
    if addition.enabled and not dry_run and not is_left_out:
        is_hidden = any(warning.code == Code.SHADOWED_SERVER for warning in addition.warnings)
        output.hint(f"Try it: {hints.command('tools', name, *hints.flags(user=is_hidden))}")
