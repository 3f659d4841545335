"""Reading the dotenv file that a local server's "env_file" names."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from mcpctl import masking
from mcpctl.base import files
from mcpctl.base.paths import display_path
from mcpctl.config.model import Server
from mcpctl.config.secrets import for_masking
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables.expand import Expander
from mcpctl.errors import Code, Location, McpctlError
from mcpctl.masking.values import is_distinctive

MAX_BYTES = 1 << 20
_PROJECT_FOLDERS = (".codewhale", ".cursor", ".vscode")
_PATH_OR_URL = r"[/~.]|\w+:[/\\]"


def read(server: Server, workspace: Path) -> dict[str, str]:
    """The file's variables as they are now, without those that "env" overrides."""
    stdio = server.transport
    if not isinstance(stdio, Stdio) or not stdio.env_file:
        return {}
    root = _root(server, workspace)
    expander = Expander(root, is_filled=server.client_environment is not None)
    path = root / os.path.expanduser(expander.required(stdio.env_file, "env_file"))
    # Messages quote the setting unexpanded, so that a stranger's file cannot put a variable into a log.
    name = f"the env file {stdio.env_file}"
    try:
        data = None if "\0" in str(path) else files.read_bytes(path, MAX_BYTES)
        if data is not None:
            # PowerShell 5's `>` writes UTF-16.
            is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            variables = dict(_parse(data.decode("utf-16" if is_wide else "utf-8-sig"), path))
    except UnicodeDecodeError as error:
        raise McpctlError(Code.BAD_ENV_FILE, f"{name} is not UTF-8 text", "save it as UTF-8") from error
    except McpctlError as error:
        raise McpctlError(Code.BAD_ENV_FILE, f"{name}: {error.message}", error.hint) from error
    if data is None:
        where = (
            "" if os.path.isabs(stdio.env_file) or stdio.env_file[0] in "~$" else f" in {display_path(root)}"
        )
        hint = server.advise("create it, or name another file", "env_file=FILE")
        raise McpctlError(Code.MISSING_ENV_FILE, f"{name} does not exist{where}", hint)
    for_masking.remember_environment(variables)
    # Such a file is where keys are kept, so here a value needs no telling name.
    masking.remember(*(v for v in variables.values() if is_distinctive(v) and not re.match(_PATH_OR_URL, v)))
    same = str.upper if os.name == "nt" else str
    overridden = set(map(same, stdio.env))
    return {key: value for key, value in variables.items() if same(key) not in overridden}


def read_or_none(server: Server, workspace: Path) -> dict[str, str] | None:
    """For a hash. Starting the server reports what is wrong with the file."""
    try:
        return read(server, workspace)
    except McpctlError:
        return None


def _root(server: Server, workspace: Path) -> Path:
    """A project's file means that project, also when it is named from another folder."""
    folder = server.origin.path.parent
    if server.origin.scope != "user" and folder.name in _PROJECT_FOLDERS and folder.parent != Path.home():
        return folder.parent
    return server.workspace(workspace)


def _parse(text: str, path: Path) -> Iterator[tuple[str, str]]:
    # `dotenv_values` would only log a line that it cannot read, and start the server without that variable.
    from dotenv.parser import parse_stream

    for key, value, (source, line), is_faulty in parse_stream(io.StringIO(text, newline=None)):
        if is_faulty or "\0" in source or "=" in (key or ""):
            line += source[: -len(source.lstrip())].count("\n")
            hint = "correct it; a value with several lines needs quotes around it"
            message = f"line {line} is not NAME=VALUE"
            raise McpctlError(Code.BAD_ENV_FILE, message, hint, location=Location(path, line))
        if key and value is not None:
            yield key, value
