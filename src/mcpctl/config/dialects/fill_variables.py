"""Fills in the references of a text as one client does, and leaves the others as they are typed."""

import os
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path

from mcpctl.base.frozen import frozen
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.secrets import for_masking
from mcpctl.config.variables import Reference


@frozen
class Filler:
    dialect: Dialect
    workspace: Path
    environment: Mapping[str, str]
    # What could not be filled in so far: the names of variables, and references that need the client.
    unset: list[str] = field(default_factory=list)
    unknowable: list[str] = field(default_factory=list)

    def fill(self, text: str) -> str:
        return self.dialect.syntax.fill(text, self._value)

    def variable(self, name: str) -> str | None:
        value = self.environment.get(name)
        if value is None:
            self.unset.append(name)
        else:
            for_masking.remember_environment({name: value})
        return value

    def _value(self, reference: Reference) -> str | None:
        if reference.kind == "folder":
            return self._folder(reference.name)
        if reference.kind == "client":
            self.unknowable.append(reference.text)
            return None
        if reference.default is not None and reference.name not in self.environment:
            return reference.default
        value = self.variable(reference.name)
        return "" if value is None and self.dialect.syntax.empties_unset else value

    def _folder(self, name: str) -> str:
        if name in ("/", "pathSeparator"):
            return os.sep
        if name == "workspaceFolderBasename":
            return self.workspace.name
        return str(Path.home() if name == "userHome" else self.workspace)
