"""Options and arguments that several commands share."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from mcpctl.base import hints
from mcpctl.cli.context import app_of
from mcpctl.errors import UsageError


class Mode(StrEnum):
    plan = "plan"
    ask = "ask"
    full_access = "full-access"


class Feature(StrEnum):
    code_mode = "code_mode"


def _store_option(ctx: typer.Context, param: typer.CallbackParam, value: Any) -> None:
    # An empty --url must fail, and not fall back to the configured servers.
    if (value or (value == "" and param.name in ("url", "stdio"))) and param.name:
        app = app_of(ctx)
        app.options[param.name] = (
            [*app.options.get(param.name, ()), *value] if isinstance(value, list | tuple) else value
        )
        app.output.json = app.options.get("json", False)
        hints.keep_chosen_file(app.chosen_file)
        kept = [name for name in ("config", "workspace", "ca_file") if name in app.options]
        hints.keep_options({f"--{name.replace('_', '-')}": str(app.options[name]) for name in kept})


def _shared(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(
        *names, help=help, metavar=metavar, callback=_store_option, expose_value=False, is_eager=True
    )


def shared_options(
    config: Annotated[
        Path | None, _shared("--config", metavar="FILE", help="Use this server file, or this config.toml.")
    ] = None,
    workspace: Annotated[
        Path | None,
        _shared("--workspace", "-w", metavar="DIR", help="The project folder (default: the nearest)."),
    ] = None,
    ca_file: Annotated[
        Path | None, _shared("--ca-file", metavar="FILE", help="Also trust these CA certificates (PEM).")
    ] = None,
    mode: Annotated[
        Mode | None, _shared("--mode", metavar="|".join(Mode), help="How calls are approved.")
    ] = None,
    disable: Annotated[
        list[Feature] | None, _shared("--disable", metavar="|".join(Feature), help="Turn a feature off.")
    ] = None,
    trace: Annotated[
        str | None,
        _shared("--trace", metavar="FILE", help="Record every message to and from a server; - is stderr."),
    ] = None,
    json: Annotated[bool, _shared("--json", help="Print one JSON document.")] = False,
    verbose: Annotated[bool, _shared("--verbose", "-v", help="Show each step on stderr.")] = False,
) -> None:
    """Never called: its parameters are added to every command, and their values go to `App.options`."""


def unsaved_options(
    url: Annotated[
        str | None,
        _shared("--url", metavar="ADDRESS", help="In place of SERVER: a remote one that is in no file."),
    ] = None,
    stdio: Annotated[
        str | None, _shared("--stdio", metavar="'COMMAND ARGS'", help="In place of SERVER: a local one.")
    ] = None,
    env: Annotated[
        list[str] | None, _shared("--env", metavar="KEY=VALUE", help="With --stdio: a variable.")
    ] = None,
    header: Annotated[
        list[str] | None, _shared("--header", metavar="'KEY: VALUE'", help="With --url: an HTTP header.")
    ] = None,
    bearer_token_env_var: Annotated[
        str | None,
        _shared("--bearer-token-env-var", metavar="VAR", help="With --url: the variable with a token."),
    ] = None,
) -> None:
    """Like `shared_options`, for the commands that take an unsaved server."""


def file_choice(
    user: Annotated[
        bool, _shared("--user", help="Your own server, even if the project has that name.")
    ] = False,
    project: Annotated[bool, _shared("--project", help="The project's server, never your own.")] = False,
) -> None:
    """Like `shared_options`, for the commands that take a server's name."""


def refuse_beside_user(ctx: typer.Context, project: bool) -> bool:
    if project and app_of(ctx).chosen_file:
        raise UsageError("--user and --project name different files", "give only one")
    return project


def refuse_nan(seconds: float | None) -> float | None:
    if seconds is not None and math.isnan(seconds):
        raise typer.BadParameter("nan is not a number")
    return seconds


# Shell completion reads these metavars to know what to suggest.
ServerName = Annotated[str, typer.Argument(metavar="SERVER", help="The server's name.")]
ServerNames = Annotated[list[str], typer.Argument(metavar="SERVER...", help="The servers' names.")]
OptionalServerNames = Annotated[
    list[str] | None, typer.Argument(metavar="[SERVER...]", help="Only these servers.", show_default=False)
]
Allow = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN", help="Run these tools without asking; a trailing * matches a prefix."),
]
Tags = Annotated[
    list[str] | None, typer.Option("--tag", metavar="TAG", help="The servers with this tag; repeatable.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the change, and write nothing.")]
ShowSecrets = Annotated[bool, typer.Option("--show-secrets", help="Do not mask secrets.")]
Force = Annotated[bool, typer.Option("--force", help="Replace a different server of the same name.")]
Project = Annotated[
    bool,
    typer.Option(
        "--project", callback=refuse_beside_user, help="Write to the project's .codewhale/mcp.json."
    ),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Also approve what your own ask rules would ask.")]
AcceptDefaults = Annotated[
    bool, typer.Option("--accept-defaults", help="Answer a server's form with its defaults.")
]
RegistryUrl = Annotated[
    str | None,
    typer.Option("--registry", metavar="URL", help="Another registry than the public one, without /v0.1."),
]
