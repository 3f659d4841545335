"""Finds the references in another client's entry that this client would not fill in."""

import re
from collections.abc import Iterator
from typing import Any

from mcpctl.base.json_paths import value_at
from mcpctl.config.dialects import variables, vscode
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.import_entry import ImportedEntry
from mcpctl.config.model import Source, Stdio
from mcpctl.errors import Code, Diagnostic, Severity, did_you_mean
from mcpctl.formats.jsonc import KeyPath

# Each group is named for what a client has to know to fill it in.
_REFERENCE = re.compile(
    r"(?P<folder>\$\{(?:workspaceFolder(?:Basename)?|workspaceRoot|userHome|pathSeparator)\})"
    r"|(?P<input>\$\{input:[^${}]+\})|\$\{env:(?P<env>\w+)\}|\{env:(?P<braces>\w+)\}"
    r"|\$\{(?P<plain>[A-Za-z_]\w*)(?::-[^{}]*)?\}"
)


def check(document: Source, dialect: Dialect, imported: ImportedEntry) -> Iterator[Diagnostic]:
    if not isinstance(imported.raw, dict):
        return
    is_shell = Stdio(str(imported.entry.get("command", ""))).is_shell
    env = imported.entry.get("env")
    for ours in ("command", "args", "env", "cwd", "url", "headers"):
        if not (theirs := imported.source_keys.get((ours,))):
            continue
        value = value_at(imported.raw, theirs)
        for path, text in _strings(value, theirs):
            is_argument = ours == "args" or (ours == "command" and path[-1] not in (0, theirs[-1]))
            for match in _REFERENCE.finditer(text):
                # A shell fills in its own arguments, and so does a bridge such as mcp-remote.
                is_for_program = is_argument and bool(match["plain"] or (match["env"] and is_shell))
                if is_for_program and (is_shell or (isinstance(env, dict) and match["plain"] in env)):
                    continue
                if finding := _undefined_input(match, dialect, document) or _judge(
                    match, dialect, is_certain=dialect.accepts.was_run and not is_for_program
                ):
                    severity, message, hint = finding
                    location = document.locate((*imported.key_path, *path))
                    yield Diagnostic.about_server(
                        severity, Code.CLIENT_VARIABLE, message, hint, imported.name, location
                    )


def _strings(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        yield from (((*path, key), item) for key, item in items if isinstance(item, str))


def _undefined_input(
    match: re.Match[str], dialect: Dialect, document: Source
) -> tuple[Severity, str, str] | None:
    if not match["input"] or "${input:" not in dialect.markers:
        return None
    name = match[0].removeprefix("${input:").removesuffix("}")
    defined = [str(declared.get("id")) for _, declared in vscode.inputs_of(document.value)]
    if name in defined:
        return None
    hint = did_you_mean(name, defined) or f'add an item with "id": "{name}" to "inputs"'
    return "warning", f'{dialect.name} cannot fill in {match[0]}, which "inputs" does not define', hint


def _judge(match: re.Match[str], dialect: Dialect, *, is_certain: bool) -> tuple[Severity, str, str] | None:
    form = str(match.lastgroup)
    known = {
        "plain" if dialect.syntax == "shell" else dialect.syntax,
        *(["folder"] if dialect.has_folders else []),
        *(["input"] if "${input:" in dialect.markers else []),
    }
    if form in known and dialect.variables_caveat:
        return "warning", f"{dialect.name} may not fill in {match[0]}", dialect.variables_caveat
    if form in known:
        return None
    name = match["env"] or match["braces"] or match["plain"]
    if form == "folder":
        hint = "write the path itself"
    elif dialect.syntax != "none":
        hint = f"write {variables.reference(name or 'VARIABLE', dialect)}"
    elif "env_vars" in dialect.keys:
        hint = "name the variable in env_vars, env_http_headers or bearer_token_env_var"
    else:
        hint = "it has no variables, so write the value, or start the server through a script that sets it"
    # A default may be a secret.
    shown = f"${{{name}}}" if form == "plain" else match[0]
    return "error" if is_certain else "warning", f"{dialect.name} does not fill in {shown}", hint
