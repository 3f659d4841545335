"""Fills in the references of a text as one client does, and leaves the others as they are typed."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mcpctl.config.dialects.base import Dialect
from mcpctl.config.secrets import for_masking

_BRACED = r"\$\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^{}]*))?\}"
# "theirs" is what only the client can know, such as the answer to a prompt.
_REFERENCES = {
    "none": r"(?!)",
    "plain": _BRACED,
    "shell": _BRACED + r"|\$(?P<bare>[A-Za-z_]\w*)",
    "env": r"\$\{env:(?P<name>\w+)\}|(?P<theirs>\$\{(?:input|file|command|config):[^{}]*\})",
    "braces": r"\{env:(?P<name>\w+)\}|(?P<theirs>\{file:[^{}]+\})",
}


@dataclass(frozen=True)
class Filler:
    dialect: Dialect
    workspace: Path
    environment: Mapping[str, str]
    # What could not be filled in so far: the names of variables, and references that need the client.
    unset: list[str] = field(default_factory=list)
    unknowable: list[str] = field(default_factory=list)

    def fill(self, text: str) -> str:
        folders = (re.escape(reference) for reference in self._folders())
        pattern = "|".join([*folders, _REFERENCES[self.dialect.syntax]])
        return re.sub(pattern, self._value, text, flags=re.ASCII)

    def variable(self, name: str) -> str | None:
        value = self.environment.get(name)
        if value is None:
            self.unset.append(name)
        else:
            for_masking.remember_environment({name: value})
        return value

    def _folders(self) -> dict[str, str]:
        if not self.dialect.has_folders:
            return {"${CLAUDE_PROJECT_DIR}": str(self.workspace)} if self.dialect.syntax == "plain" else {}
        return {
            **dict.fromkeys(("${workspaceFolder}", "${workspaceRoot}"), str(self.workspace)),
            **dict.fromkeys(("${pathSeparator}", "${/}"), os.sep),
            "${workspaceFolderBasename}": self.workspace.name,
            "${userHome}": str(Path.home()),
        }

    def _value(self, match: re.Match[str]) -> str:
        if folder := self._folders().get(match[0]):
            return folder
        parts = match.groupdict()
        if not (name := parts.get("name") or parts.get("bare")):
            self.unknowable.append(match[0])
            return match[0]
        if (default := parts.get("default")) is not None and name not in self.environment:
            return default
        if (value := self.variable(name)) is not None:
            return value
        return "" if self.dialect.empties_unset or self.dialect.syntax in ("env", "braces") else match[0]
