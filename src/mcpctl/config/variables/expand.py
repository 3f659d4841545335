"""Expanding variables at the moment of connecting. The result is never saved."""

import os
import re
from collections.abc import Container, Mapping
from pathlib import Path

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.base.frozen import frozen
from mcpctl.config.model import Server, StoredSecrets
from mcpctl.config.variables import FOREIGN, OURS, Reference, may_hold_reference
from mcpctl.errors import Code, McpctlError

VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def is_variable_name(text: str) -> bool:
    """False for a token that was pasted in place of a name."""
    return VARIABLE_NAME.fullmatch(text) is not None and not masking.find(text)


def unset_variable(name: str, where: str, *, may_be_stored: bool) -> McpctlError:
    state = "empty" if name in os.environ else "not set"
    hint = f"set {name} in the environment that runs mcpctl"
    if is_variable_name(bare := name.strip("${}%")) and bare != name:
        hint = f"write the variable's name alone: {bare}"
    elif may_be_stored and is_variable_name(name):
        hint += f", or store it with {hints.command('secret', 'set', name)}"
    setting = where if '"' in where else f'"{where}"'
    return McpctlError(
        Code.UNSET_VARIABLE, f"the variable {name} is {state}, but {setting} needs it", hint, variable=name
    )


@frozen
class Expander:
    """A name resolves from `stored`, which leaves most to the environment, and else from the environment."""

    workspace: Path
    # True if what still looks like a reference is text.
    is_filled: bool = False
    # None where the store is not asked.
    stored: StoredSecrets | None = None

    @classmethod
    def of(cls, server: Server, workspace: Path) -> "Expander":
        workspace = server.workspace(workspace)
        if server.client_environment is not None:
            return cls(workspace, is_filled=True)
        return cls(workspace, stored=None if server.origin.scope == "unsaved" else server.stored)

    def without_store(self) -> "Expander":
        """For a program or a folder, which messages quote and `validate` has to find."""
        return Expander(self.workspace, self.is_filled)

    def problems(self, text: str, where: str) -> list[McpctlError]:
        """An error for each reference that cannot be expanded."""
        hint = "replace it with a ${VARIABLE}"
        found = [
            McpctlError(Code.UNSET_VARIABLE, f"{where} needs another client to fill in {foreign.text}", hint)
            for foreign in FOREIGN.references(text)
        ]
        for reference in OURS.references(text):
            try:
                if self._look_up(reference) is None:
                    found.append(self._unset(reference.name, where))
            except McpctlError as refusal:
                found.append(refusal)
        return found

    def required(self, text: str, where: str) -> str:
        """Expand every reference, or fail naming the first one that cannot be."""
        if self.is_filled or not may_hold_reference(text):
            return text
        if problems := self.problems(text, where):
            raise problems[0]
        return OURS.fill(text, self._look_up)

    def arguments(self, words: tuple[str, ...], left_to_child: Container[str]) -> list[str]:
        """Expand the variables that are set. The rest stay as written, for a shell or wrapper to expand."""

        def value(reference: Reference) -> str | None:
            return None if self.is_filled or reference.name in left_to_child else self._look_up(reference)

        return [OURS.fill(word, value) for word in words]

    def mapping(self, values: Mapping[str, str], where: str) -> dict[str, str]:
        return {key: self.required(value, f'"{where}.{key}"') for key, value in values.items()}

    def credential(self, name: str, where: str) -> str:
        """The value of a variable that a setting names, as a Credential's."""
        if not (value := (self._variable(name) or "").strip()):
            raise self._unset(name, where)
        return value

    def _unset(self, name: str, where: str) -> McpctlError:
        return unset_variable(name, where, may_be_stored=self.stored is not None)

    def _variable(self, name: str) -> str | None:
        """Raises if the store has the name, but not for this server."""
        if self.stored and name in self.stored.refusals:
            refusal = self.stored.refusals[name]
            raise McpctlError(
                refusal.code,
                refusal.message,
                refusal.hint,
                location=refusal.location,
                variable=refusal.variable,
            )
        return (self.stored and self.stored.value(name)) or os.environ.get(name)

    def _look_up(self, reference: Reference) -> str | None:
        if reference.name == "workspaceFolderBasename":
            return Path(self.workspace).name
        if reference.kind == "folder":
            return str(Path.home() if reference.name == "userHome" else self.workspace)
        value = self._variable(reference.name)
        if not value and reference.default is not None:
            return OURS.fill(reference.default, lambda inner: self._look_up(inner) or "")
        return value


def forget_unfilled_variables() -> None:
    """Some clients pass "${KEY}" on as text if KEY is not set. That must not win over the secret store.

    Others pass it on empty, and the server would then start without its key and without a word of it.
    """
    for name, value in list(os.environ.items()):
        as_text = (f"${{{name}}}", f"${{{name}:-}}", f"${{env:{name}}}", f"{{env:{name}}}", f"${name}")
        if value in as_text or (not value and masking.is_secret_name(name)):
            del os.environ[name]
