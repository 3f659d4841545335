"""A Dialect describes one client's config format. Each client's module defines one.

In this package, "ours" is the format of mcp.json, and "theirs" is the other client's.
"""

import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import field
from pathlib import Path
from typing import Any, Literal

from mcpctl.base.frozen import frozen
from mcpctl.config.dialects.accepts import Accepts
from mcpctl.config.variables import Syntax
from mcpctl.formats.jsonc import KeyPath

# How their value differs from ours. "negated" is `enabled` for our `disabled`; "words" is a space-separated
# string for our list; "reference" is "${VAR}" for our "VAR"; "starred" is a list in which "*" means all.
# "full-path" is a path that must not be relative.
ValueForm = Literal["same", "negated", "milliseconds", "full-path", "words", "reference", "starred"]


@frozen
class Key:
    """Their name for one of our settings. A dot means nesting, as in "oauth.clientId"."""

    name: str
    form: ValueForm = "same"
    # The most seconds that the client honours.
    limit: int | None = None

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(self.name.split("."))


def same(*names: str) -> dict[str, Key]:
    return {name: Key(name) for name in names}


BASIC = same("command", "args", "env", "url", "headers")
# One limit for both connecting and calls.
ONE_TIMEOUT = dict.fromkeys(("connect_timeout", "execute_timeout"), Key("timeout", "milliseconds"))

APPROVAL = "approvals are never imported"


@frozen
class Inherited:
    """Which of the client's own environment variables a local server gets, besides its `env`."""

    # None is all of them.
    only: tuple[str, ...] | None = None
    # A pattern for the names that are held back, whatever their case.
    hidden: str | None = None

    def of(self, environment: Mapping[str, str]) -> dict[str, str]:
        return {
            name: value
            for name, value in environment.items()
            if (self.only is None or name.upper() in self.only)
            and not (self.hidden and re.search(self.hidden, name, re.IGNORECASE))
        }


# What a client gives that leaves the choice to the MCP SDK.
SDK_VARIABLES = (
    *("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "APPDATA", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA"),
    *(
        "PROCESSOR_ARCHITECTURE",
        "PROGRAMFILES",
        "SYSTEMDRIVE",
        "SYSTEMROOT",
        "TEMP",
        "USERNAME",
        "USERPROFILE",
    ),
)


@frozen
class Dialect:
    name: str
    # The user's files. `client_file.find` chooses the one to write.
    user_files: Callable[[], list[Path]]
    project_files: tuple[str, ...]
    # Matched against the end of a path, with forward slashes.
    path_pattern: str
    # Maps our key, such as "oauth.client_id", to theirs.
    keys: Mapping[str, Key]
    root: str = "mcpServers"
    # The value of "type" for each transport, or None to write no type. A missing transport is unsupported.
    types: Mapping[str, str | None] = field(
        default_factory=lambda: {"stdio": None, "http": None, "sse": None}
    )
    # The references that it fills in.
    syntax: Syntax = field(default_factory=Syntax)
    # Why its syntax cannot be relied on, if it cannot.
    variables_caveat: str | None = None
    # What a URL without a type means. "by-path" is SSE if it ends in /sse.
    bare_url: Literal["http", "sse", "by-path"] = "http"
    # Their keys that are not imported, each with the reason to show, or None to drop it silently.
    ignored_keys: Mapping[str, str | None] = field(default_factory=dict)
    # What it writes for a key that was left out, when it saves the file itself.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # Keys, "type" values and reference prefixes such as "${input:" that identify a file as this client's.
    markers: tuple[str, ...] = ()
    # The name of a file that also holds the client's history. Import reads only its servers.
    state_file: str | None = None
    accepts: Accepts = field(default_factory=Accepts)
    inherited: Inherited = Inherited()
    # Whether it is usually started from a dock or a menu, and so without the PATH of the user's shell.
    is_desktop: bool = False
    # If it cannot show a server's elicitation to its user: what to call it when saying so.
    cannot_ask: str | None = None
    is_toml: bool = False
    command_is_list: bool = False
    needs_args: bool = False
    needs_plain_names: bool = False
    # Further places in the file that hold servers, given the workspace.
    more_roots: Callable[[Path], list[KeyPath]] = lambda _workspace: []
    # Whether something outside its entry turns a server off, given the file's content, the name and the workspace.
    is_excluded: Callable[[Mapping[str, Any], str, Path], bool] = lambda _root, _name, _workspace: False
    # Given a server file, a test for the names that the client's other files turn off.
    switched_off: Callable[[Path], Callable[[str], bool]] = lambda _file: lambda _name: False
    # The same, for those of the files that a repository shares.
    switched_off_for_team: Callable[[Path], Callable[[str], bool]] = lambda _file: lambda _name: False

    @property
    def can_pass_on_variables(self) -> bool:
        return bool(self.syntax.forms) or "env_vars" in self.keys


def folder_from(variable: str, default: Path) -> Path:
    return Path(value).expanduser() if (value := os.environ.get(variable)) else default


def xdg_config() -> Path:
    return folder_from("XDG_CONFIG_HOME", Path.home() / ".config")


def application_data() -> Path:
    """Where desktop applications keep their settings."""
    if sys.platform == "win32":
        return folder_from("APPDATA", Path.home() / "AppData" / "Roaming")
    return Path.home() / "Library" / "Application Support" if sys.platform == "darwin" else xdg_config()


def excluded_by_mcp_lists(root: Mapping[str, Any], name: str, _workspace: Path) -> bool:
    lists = root.get("mcp")
    allowed, excluded = (
        lists.get(key) if isinstance(lists, dict) else None for key in ("allowed", "excluded")
    )
    return (isinstance(excluded, list) and name in excluded) or (
        isinstance(allowed, list) and name not in allowed
    )
