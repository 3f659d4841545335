"""Translates variable references between a client's syntax, such as ${env:VAR}, and our ${VAR}."""

import os
from collections.abc import Callable
from pathlib import Path

from mcpctl.config.dialects.base import Dialect
from mcpctl.config.variables import OURS, Form, Reference, Syntax

# VS Code's references get pasted into any client's file.
_PASTED = {Form.ENV, Form.EDITOR_FOLDER, Form.EDITOR_VALUE}


def to_ours(text: str, syntax: Syntax, *, for_shell: bool) -> str:
    """Only the client's own syntax and VS Code's are touched: any other `$x` was meant for the program."""

    def translate(reference: Reference) -> str | None:
        name = reference.name
        match reference.form:
            case Form.PROJECT_DIR:
                return OURS.write("workspaceFolder")
            case Form.EDITOR_FOLDER if name == "workspaceRoot":
                return OURS.write("workspaceFolder")
            case Form.EDITOR_FOLDER if name in ("/", "pathSeparator"):
                return os.sep
            case Form.FILE:
                return f"${reference.text}"
            case Form.BARE:
                # Where an unset $name stays as typed, `pa$sword` works, and has to stay text.
                is_variable = not for_shell and (syntax.empties_unset or name.isupper() or name in os.environ)
            case Form.ENV:
                # PowerShell expands ${env:VAR} in its arguments itself.
                is_variable = Form.ENV in syntax or not for_shell
            case _:
                is_variable = reference.kind == "variable"
        return OURS.write(name) if is_variable else None

    # ${VAR:-default} is ours already, but its default may need translating.
    return Syntax(*syntax.forms - {Form.PLAIN}, *_PASTED).fill(text, translate)


def has_accidental_reference(text: str, syntax: Syntax) -> bool:
    """Whether the client would take some of our literal text for a variable."""
    return bool(Syntax(*syntax.forms & {Form.BARE, Form.BRACES}).references(OURS.fill(text, " ")))


def to_theirs(
    text: str, dialect: Dialect, note: Callable[[str], None], keep: Callable[[str], bool]
) -> str | None:
    """None if the client cannot expand a reference in it. `keep` selects variables to leave as written."""
    syntax, expressible = dialect.syntax, True

    def translate(reference: Reference) -> str | None:
        nonlocal expressible
        name, is_folder = reference.name, reference.kind == "folder"
        if Form.EDITOR_FOLDER in syntax if is_folder else keep(name):
            return None
        if name == "userHome":
            return str(Path.home())
        if is_folder or not syntax.forms:
            expressible = False
            return None
        if reference.default is not None:
            if Form.PLAIN in syntax:
                return f"${{{name}:-{reference.default}}}"
            note(f"the default of ${{{name}}}")
        if dialect.variables_caveat:
            note(f"${{{name}}} for certain: {dialect.variables_caveat}")
        return syntax.write(name)

    translated = OURS.fill(text, translate)
    return translated if expressible else None
