"""Finds the references in another client's entry that this client would not fill in."""

from collections.abc import Iterator
from typing import Any

from mcpctl.base.json_values.json_paths import value_at
from mcpctl.config.dialects import vscode
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.import_entry import ImportedEntry
from mcpctl.config.model import Source
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables import Form, Reference, Syntax
from mcpctl.errors import Code, Diagnostic, Severity, did_you_mean
from mcpctl.formats.jsonc import KeyPath

# What a reader would take for a reference in any client's file.
_ANY_CLIENT = Syntax(Form.EDITOR_FOLDER, Form.INPUT, Form.ENV, Form.BRACES, Form.PLAIN)


def check(document: Source, dialect: Dialect, imported: ImportedEntry) -> Iterator[Diagnostic]:
    if not isinstance(imported.raw, dict):
        return
    is_shell = Stdio(str(imported.entry.get("command", ""))).is_shell
    env = imported.entry.get("env")
    for ours in ("command", "args", "env", "env_file", "cwd", "url", "headers"):
        if not (theirs := imported.source_keys.get((ours,))):
            continue
        value = value_at(imported.raw, theirs)
        for path, text in _strings(value, theirs):
            is_argument = ours == "args" or (ours == "command" and path[-1] not in (0, theirs[-1]))
            for reference in _ANY_CLIENT.references(text):
                # A shell fills in its own arguments, and so does a bridge such as mcp-remote.
                is_for_program = is_argument and (
                    reference.form is Form.PLAIN or (reference.form is Form.ENV and is_shell)
                )
                is_defined = is_shell or (isinstance(env, dict) and reference.name in env)
                if (is_for_program and is_defined) or reference.text == "${/}":
                    continue
                if finding := _undefined_input(reference, dialect, document) or _judge(
                    reference, dialect, is_certain=dialect.accepts.was_run and not is_for_program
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
    reference: Reference, dialect: Dialect, document: Source
) -> tuple[Severity, str, str] | None:
    if reference.form is not Form.INPUT or Form.INPUT not in dialect.syntax:
        return None
    name = reference.name
    defined = [str(declared.get("id")) for _, declared in vscode.inputs_of(document.value)]
    if name in defined:
        return None
    hint = did_you_mean(name, defined) or f'add an item with "id": "{name}" to "inputs"'
    return "warning", f'{dialect.name} cannot fill in {reference.text}, which "inputs" does not define', hint


def _judge(reference: Reference, dialect: Dialect, *, is_certain: bool) -> tuple[Severity, str, str] | None:
    if reference.form in dialect.syntax:
        caveat = dialect.variables_caveat
        return ("warning", f"{dialect.name} may not fill in {reference.text}", caveat) if caveat else None
    if reference.kind == "folder":
        hint = "write the path itself"
    elif dialect.syntax.forms:
        hint = f"write {dialect.syntax.write(reference.name if reference.kind == 'variable' else 'VARIABLE')}"
    elif "env_vars" in dialect.keys:
        hint = "name the variable in env_vars, env_http_headers or bearer_token_env_var"
    else:
        hint = "it has no variables, so write the value, or start the server through a script that sets it"
    # A default may be a secret.
    shown = f"${{{reference.name}}}" if reference.form is Form.PLAIN else reference.text
    return "error" if is_certain else "warning", f"{dialect.name} does not fill in {shown}", hint
