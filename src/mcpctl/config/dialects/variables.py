"""Translates variable references between a client's syntax, such as ${env:VAR}, and our ${VAR}."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from mcpctl.config.dialects.base import Dialect
from mcpctl.config.variables.expand import FOLDERS, REFERENCE

_THEIR_REFERENCES = {
    "env": re.compile(r"\$\{env:(\w+)\}"),
    "braces": re.compile(r"(?<!\$)\{env:(\w+)\}"),
    "shell": re.compile(r"\$([A-Za-z_]\w*)", re.ASCII),
}
_TEMPLATES = {"plain": "${%s}", "shell": "${%s}", "env": "${env:%s}", "braces": "{env:%s}"}


def to_ours(text: str, dialect: Dialect, *, for_shell: bool) -> str:
    """Only the client's own syntax is touched: any other `$x` was meant for the program."""
    if dialect.syntax in _THEIR_REFERENCES and not (dialect.syntax == "shell" and for_shell):
        text = _THEIR_REFERENCES[dialect.syntax].sub(
            lambda match: f"${{{match[1]}}}" if _is_meant_as_variable(match[1], dialect) else match[0], text
        )
    if dialect.syntax == "braces":
        text = re.sub(r"(?<!\$)\{file:([^{}]+)\}", r"${file:\1}", text)
    if dialect.syntax == "plain":
        text = text.replace("${CLAUDE_PROJECT_DIR}", "${workspaceFolder}")
    # VS Code's ${env:VAR} and ${pathSeparator} get pasted into any client's file, so always translate them.
    # A shell's arguments keep ${env:VAR}, which PowerShell expands itself.
    if not for_shell:
        text = _THEIR_REFERENCES["env"].sub(r"${\1}", text)
    return re.sub(r"\$\{(/|pathSeparator)\}", lambda _: os.sep, text)


def _is_meant_as_variable(name: str, dialect: Dialect) -> bool:
    """Where an unset $name stays as typed, `pa$sword` works, and has to stay text."""
    return dialect.syntax != "shell" or dialect.empties_unset or name.isupper() or name in os.environ


def has_accidental_reference(text: str, dialect: Dialect) -> bool:
    """Whether the client would take some of our literal text for a variable."""
    pattern = _THEIR_REFERENCES.get(dialect.syntax)
    return bool(pattern and pattern.search(REFERENCE.sub(" ", text)))


def reference(name: str, dialect: Dialect) -> str:
    return _TEMPLATES[dialect.syntax] % name


def to_theirs(
    text: str, dialect: Dialect, note: Callable[[str], None], keep: Callable[[str], bool]
) -> str | None:
    """None if the client cannot expand a reference in it. `keep` selects variables to leave as written."""
    expressible = True

    def translate(match: re.Match[str]) -> str:
        nonlocal expressible
        name, default = match.groups()
        if name == "userHome" and not dialect.has_folders:
            return str(Path.home())
        if (name in FOLDERS and dialect.has_folders) or (name not in FOLDERS and keep(name)):
            return match[0]
        if name in FOLDERS or dialect.syntax == "none":
            expressible = False
            return match[0]
        if default is not None and dialect.syntax in ("plain", "shell"):
            return f"${{{name}:-{default}}}"
        if default is not None:
            note(f"the default of ${{{name}}}")
        if dialect.variables_caveat:
            note(f"${{{name}}} for certain: {dialect.variables_caveat}")
        return reference(name, dialect)

    translated = REFERENCE.sub(translate, text)
    return translated if expressible else None
