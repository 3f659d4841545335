"""Shell completion. The scripts only relay the typed words, so every shell completes alike."""

from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from typing import Annotated, Any

import typer

from mcpctl.cli import commands
from mcpctl.cli.context import App, app_of
from mcpctl.errors import McpctlError

Offer = tuple[str, str]


class Shell(StrEnum):
    bash = "bash"
    zsh = "zsh"
    fish = "fish"
    powershell = "powershell"


SCRIPTS = {"bash": "mcpctl.bash", "zsh": "_mcpctl", "fish": "mcpctl.fish", "powershell": "mcpctl.ps1"}


def script(shell: str) -> str:
    from importlib.resources import files

    return (files("mcpctl.cli") / "shells" / SCRIPTS[shell]).read_text()


def completions(
    ctx: typer.Context,
    shell: Annotated[Shell, typer.Argument(metavar="bash|zsh|fish|powershell", help="Your shell.")],
) -> None:
    """Print the completion script for a shell.

    Examples:
      source <(mcpctl completions bash)
      mcpctl completions fish > ~/.config/fish/completions/mcpctl.fish
    """
    app_of(ctx).output.out.write(script(shell))


def answer(app: App, words: list[str]) -> int:
    """Print the offers for the last word, which starts with "=" because some shells drop empty ones."""
    *before, current = words or ["="]
    current = current[1:]
    with suppress(McpctlError):
        for value, description in _offers(app, before, current):
            # A name that has to be masked or escaped would be wrong on the command line.
            if value.startswith(current) and app.output.out.clean(value) == value:
                app.output.out.write(f"{value}\t{app.output.out.clean(description)[:80]}\n")
    return 0


def _offers(app: App, before: list[str], current: str) -> Iterator[Offer]:
    group = commands.root()
    command: Any = group
    positionals: list[str] = []
    awaited = None
    for word in before:
        name, equals, value = word.partition("=")
        option = next(
            (param for param in command.params if name in param.opts and name.startswith("-")), None
        )
        if word == "--":
            return
        if awaited and word != "=":  # bash splits --option=value into three words
            app.options[awaited.name], awaited = word, None
        elif option and equals:
            app.options[option.name] = value
        elif option:
            awaited = None if option.is_flag else option
        elif command is group:
            command = group.get_command(None, word)
        elif not word.startswith(("-", "=")):
            positionals.append(word)
    if awaited:
        yield from _values(app, awaited, positionals)
    elif current.startswith("-"):
        options = [param for param in command.params if param.param_type_name == "option"]
        yield from ((name, option.help or "") for option in options for name in option.opts if name[1] == "-")
        yield "--help", "Show the help."
    elif command is group:
        yield from (
            (name, commands.summary_of(name)) for name in commands.COMMANDS if name.startswith(current)
        )
    else:
        arguments = [param for param in command.params if param.param_type_name == "argument"]
        remaining = arguments[len(positionals) :] or [last for last in arguments[-1:] if last.nargs < 0]
        for argument in remaining[:1]:
            yield from (offer for offer in _values(app, argument, positionals) if offer[0] not in positionals)


def _values(app: App, param: Any, positionals: list[str]) -> Iterator[Offer]:
    """A parameter's metavar says what it takes: SERVER, TOOL, or its choices in lower case."""
    for kind in (param.metavar or "").strip("[].").split("|"):
        if kind == "SERVER":
            yield from ((name, server.transport_name) for name, server in app.config.servers.items())
        elif kind == "TOOL":
            for name in positionals:
                yield from _cached_tools(app, name)
        elif kind.islower():
            yield kind, ""


def _cached_tools(app: App, server: str) -> Iterator[Offer]:
    from mcpctl.client import cache

    entry = cache.read(app.places, app.config.server(server))
    for tool in entry.tools if entry else ():
        yield tool["name"], str(tool.get("description") or "").strip().partition("\n")[0]
