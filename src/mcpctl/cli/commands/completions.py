"""`completions`."""

from enum import StrEnum
from typing import Annotated

import typer

from mcpctl.cli.context import app_of


class Shell(StrEnum):
    bash = "bash"
    zsh = "zsh"
    fish = "fish"
    powershell = "powershell"


SCRIPTS = {"bash": "mcpctl.bash", "zsh": "_mcpctl", "fish": "mcpctl.fish", "powershell": "mcpctl.ps1"}


def script(shell: str) -> str:
    from importlib.resources import files

    return (files("mcpctl.cli") / "shells" / SCRIPTS[shell]).read_text("utf-8")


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
