"""Recognising an entry that starts mcpctl's own gateway or proxy."""

import os
import re
from itertools import pairwise
from pathlib import Path

from mcpctl.base.paths import SERVER_FILE_VARIABLES, current_folder
from mcpctl.config.launch import launch
from mcpctl.config.model import Config, Server
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables.expand import Expander
from mcpctl.errors import McpctlError

# Programs that run mcpctl on this machine. In docker or over ssh it has a configuration of its own.
_RUNNER = re.compile(r"python[\d.]*w?|pyw?|uvx?|pipx|poetry|pdm|env|cmd")
_MCPCTL = re.compile(r"(.*[/\\]|-m)?mcpctl(\.exe|[@=\[].*)?", re.IGNORECASE)


def is_own_gateway(config: Config, server: Server) -> bool:
    """False if in doubt: a gateway that another one has started on the same file exits by itself."""
    stdio = server.transport
    if not isinstance(stdio, Stdio) or "--gateway" not in stdio.args:
        return False
    expander = Expander(config.paths.workspace)
    words = _mcpctl_arguments(stdio, expander)
    if "serve" not in words:
        return False
    try:
        folder = launch.working_folder(server, stdio, config.paths.workspace)
        return _reads_same_file(config, words, expander.mapping(stdio.env, "env"), folder)
    except McpctlError:
        return False


def serves_our_servers(server: Server) -> bool:
    """Whether it runs `mcpctl proxy` or the gateway, on any configuration."""
    if not isinstance(server.transport, Stdio):
        return False
    words = arguments(server.transport)
    command = next((word for word in words if word in ("proxy", "serve", "run")), None)
    return command == "proxy" or (command == "serve" and "--gateway" in words)


def arguments(stdio: Stdio) -> list[str]:
    """Those that mcpctl gets, unexpanded. Empty if the program is not mcpctl."""
    return _mcpctl_arguments(stdio, Expander(current_folder(), is_filled=True))


def _mcpctl_arguments(stdio: Stdio, expander: Expander) -> list[str]:
    """Empty if the program is not mcpctl."""
    words = expander.arguments(stdio.args, stdio.env)
    if stdio.program == "mcpctl":
        return words
    if _RUNNER.fullmatch(stdio.program):
        for index, word in enumerate(words):
            if _MCPCTL.fullmatch(word) and words[index - 1 : index] not in (["--directory"], ["--project"]):
                return words[index + 1 :]
    return []


def _reads_same_file(config: Config, words: list[str], env: dict[str, str], folder: Path) -> bool:
    def is_same(given: str, ours: Path) -> bool:
        return os.path.realpath(folder / os.path.expanduser(given)) == os.path.realpath(ours)

    main, paths = config.files[0], config.paths
    split = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    named = dict(pairwise(split)).get("--config", "")
    if named and not named.lower().endswith(".toml"):
        return is_same(named, main.path)
    if server_file := next(filter(None, map(env.get, SERVER_FILE_VARIABLES)), None):
        return is_same(server_file, main.path)
    settings_file, home = named or env.get("CODEWHALE_CONFIG_PATH"), env.get("CODEWHALE_HOME")
    return (
        main.scope == "user"
        and (not settings_file or is_same(settings_file, paths.settings_file))
        and (not home or is_same(home, paths.home))
    )
