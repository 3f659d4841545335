"""Builds a new server entry from command-line arguments."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mcpctl.base import hints, programs, urls
from mcpctl.base.json_values.json_strings import is_encodable
from mcpctl.base.paths import SERVER_FILE_VARIABLES, Paths, path_from_environment
from mcpctl.config import schema
from mcpctl.config.entry import transport_word
from mcpctl.config.variables import may_hold_reference
from mcpctl.config.variables.expand import is_variable_name
from mcpctl.errors import Code, McpctlError, UsageError

_LOCAL_KEYS = {"args": "--arg", "env": "--env", "env_file": "--env-file", "cwd": "--cwd"}
_REMOTE_KEYS = {
    "transport": "--transport",
    "headers": "--header",
    "env_headers": "--env-header",
    "bearer_token_env_var": "--bearer-token-env-var",
    "scopes": "--scope",
    "oauth": "--oauth-…",
    "oauth_resource": "--oauth-resource",
    "tls": "--tls-…",
}
OWN_VARIABLES = ("CODEWHALE_HOME", *SERVER_FILE_VARIABLES, "CODEWHALE_CONFIG_PATH")
_AGENT_VARIABLES = {
    "qoder": (
        "QODERCLI_PATH",
        "QODERCLI_TIMEOUT_MS",
        "QODERCLI_MAX_OUTPUT_MB",
        "QODERCLI_DEFAULT_PERMISSION_MODE",
        "QODER_PERSONAL_ACCESS_TOKEN",
    ),
    "whalecode": ("CODEWHALE_RUNTIME_TOKEN",),
}


def pairs(items: Iterable[str] | None, separator: str, form: str, hint: str | None = None) -> dict[str, str]:
    """Split each KEY=VALUE. The error quotes only `form`, as the item may be a secret."""
    result = {}
    for item in items or ():
        key, found, value = item.partition(separator)
        if not found or not key.strip():
            raise UsageError(f"expected {form}", hint)
        result[key.strip()] = value.strip() if separator == ":" else value
    return result


def variables(items: Iterable[str] | None) -> dict[str, str]:
    return pairs(items, "=", "--env KEY=VALUE", "to pass on a variable of yours, write --env 'KEY=${KEY}'")


def split(line: str) -> list[str]:
    try:
        # On Windows a backslash belongs to a path.
        return shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)
    except ValueError as error:
        raise UsageError("a quote is not closed") from error


def scopes(items: Iterable[str] | None) -> list[str]:
    return list(dict.fromkeys(scope for item in items or () for scope in item.replace(",", " ").split()))


def _without_empty(settings: Mapping[str, Any]) -> dict[str, Any]:
    cleaned = {
        key: _without_empty(value) if key in ("oauth", "tls") else value for key, value in settings.items()
    }
    return {key: value for key, value in cleaned.items() if value}


def how_to_add() -> str:
    local = hints.command("add", "NAME", "--", "COMMAND", "ARGS...")
    return f"{local} or {hints.command('add', 'NAME', '--url', 'URL')}"


def entry(words: Sequence[str], settings: Mapping[str, Any]) -> dict[str, Any]:
    """An entry with only the keys that were given. `words` are a command line or a URL after the name."""
    given = _without_empty(settings)
    if words and "url" not in given and "command" not in given:
        first, *words = words
        given["url" if re.match(r"https?://", first) else "command"] = first
    if words:
        given["args"] = [*given.get("args", ()), *words]
    if "url" in given and "command" in given:
        raise UsageError("a server has a command or a URL, not both")
    if "url" not in given and "command" not in given:
        hint = f"write {how_to_add()}"
        raise McpctlError(Code.NO_TRANSPORT, "the server needs a command or a URL", hint)
    word = transport_word(given.pop("transport", ""))
    allowed = ("sse", "http", "streamablehttp") if "url" in given else ("stdio",)
    if word and word not in allowed:
        raise McpctlError(
            Code.UNKNOWN_TRANSPORT, "--transport takes sse or http, with --url", "leave it out to detect it"
        )
    if word == "sse":
        given["transport"] = word
    misplaced, needed = (_LOCAL_KEYS, "a command") if "url" in given else (_REMOTE_KEYS, "--url")
    if flag := next((flag for key, flag in misplaced.items() if key in given), None):
        raise UsageError(f"{flag} needs {needed}")
    _check(given)
    return {key: given[key] for key in schema.SERVER_KEYS if key in given}


def _check(given: Mapping[str, Any]) -> None:
    if "url" in given and not may_hold_reference(given["url"]):
        urls.parse(given["url"])
    for name, value in [*given.get("headers", {}).items(), *given.get("env_headers", {}).items()]:
        urls.check_header(name, value)
    if problem := schema.oauth_error(given.get("oauth", {})):
        raise UsageError(problem, "`mcpctl add --help` lists the --oauth-… options")
    if problem := schema.tls_error(given.get("tls", {})):
        raise UsageError(problem, "add --tls-client-cert FILE")
    named = [value for key, value in given.items() if (key,) in schema.VARIABLE_SETTINGS]
    for key, inner in given.items():
        if isinstance(inner, dict):
            named += [value for name, value in inner.items() if schema.names_variable((key, name))]
    if not all(map(is_variable_name, named)):
        raise UsageError("expected the name of a variable, not its value", "write MY_TOKEN, without a $")
    if not is_encodable(given):
        hint = "check the terminal's encoding, and the names of the folders in any path"
        raise UsageError("an argument is not valid UTF-8", hint)


def own_command() -> list[str]:
    """The absolute command that runs this mcpctl. A symlink is not resolved: an upgrade may move its target."""
    script = programs.find(os.path.abspath(sys.argv[0]))
    if script and os.path.basename(script).lower() in ("mcpctl", "mcpctl.exe"):
        return [script]
    # -P keeps the current folder, which may be untrusted, off the module path.
    return [sys.executable, "-P", "-m", "mcpctl"]


def own_entry(paths: Paths, kind: str, *options: str) -> dict[str, Any]:
    """The entry that runs `mcpctl serve --KIND`."""
    workspace = ["--workspace", str(paths.workspace)] if paths.workspace_given else []
    needed = (*OWN_VARIABLES, *_AGENT_VARIABLES.get(kind, ()))
    env = {name: f"${{{name}}}" for name in needed if os.environ.get(name)}
    if kind == "gateway":
        # Another client runs this entry. It may not expand ${VAR} or have these variables, so write the values.
        env = {name: str(path_from_environment(name)) for name in env}
    return entry([*own_command(), *workspace, "serve", f"--{kind}", *options], {"env": env})
