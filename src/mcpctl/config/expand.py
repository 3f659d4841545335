"""Expanding variables at the moment of connecting. The result is never saved."""

import os
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mcpctl.errors import McpctlError

if TYPE_CHECKING:
    from mcpctl.config.model import Server

REFERENCE = re.compile(r"\$\{(?:env:)?([A-Za-z0-9_]+)(?::-([^${}]*(?:\$\{\w+\}[^${}]*)?))?\}")
# Other clients prompt for these, or read them from a file or a command.
FOREIGN_REFERENCE = re.compile(r"\$\{(?:input|file|command|config):[^${}]*\}")


def unset_variable(name: str, where: str) -> McpctlError:
    state = "empty" if name in os.environ else "not set"
    hint = f"set {name} in the environment that runs mcpctl"
    setting = where if '"' in where else f'"{where}"'
    return McpctlError("unset-variable", f"the variable {name} is {state}, but {setting} needs it", hint)


def secret_variable(name: str, where: str) -> str:
    """Read a credential from an environment variable."""
    if not (value := os.environ.get(name, "").strip()):
        raise unset_variable(name, where)
    return value


@dataclass(frozen=True)
class Expander:
    workspace: Path
    # True if what still looks like a reference is text.
    is_filled: bool = False

    @classmethod
    def of(cls, server: "Server", workspace: Path) -> "Expander":
        return cls(workspace, is_filled=server.client_environment is not None)

    def faults(self, text: str, where: str) -> list[McpctlError]:
        """An error for each reference that cannot be expanded."""
        hint = "replace it with a ${VARIABLE}"
        return [
            McpctlError("unset-variable", f"{where} needs another client to fill in {foreign}", hint)
            for foreign in FOREIGN_REFERENCE.findall(text)
        ] + [
            unset_variable(match[1], where)
            for match in REFERENCE.finditer(text)
            if self._look_up(match) is None
        ]

    def required(self, text: str, where: str) -> str:
        """Expand every reference, or fail naming the first one that cannot be."""
        if self.is_filled or "${" not in text:
            return text
        if faults := self.faults(text, where):
            raise faults[0]
        return REFERENCE.sub(lambda match: self._look_up(match) or "", text)

    def arguments(self, words: tuple[str, ...], left_to_child: Container[str]) -> list[str]:
        """Expand the variables that are set. The rest stay as written, for a shell or wrapper to expand."""

        def substitute(match: re.Match[str]) -> str:
            value = None if self.is_filled or match[1] in left_to_child else self._look_up(match)
            return match[0] if value is None else value

        return [REFERENCE.sub(substitute, word) for word in words]

    def mapping(self, values: Mapping[str, str], where: str) -> dict[str, str]:
        return {key: self.required(value, f'"{where}.{key}"') for key, value in values.items()}

    def _look_up(self, reference: re.Match[str]) -> str | None:
        name, default = reference.groups()
        if name == "workspaceFolder":
            return str(self.workspace)
        if name == "userHome":
            return str(Path.home())
        value = os.environ.get(name)
        if not value and default is not None:
            return REFERENCE.sub(lambda inner: self._look_up(inner) or "", default)
        return value
