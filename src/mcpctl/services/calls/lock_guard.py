"""What a lock lets through of a running server. Imported only where a lock file exists.

It compares and withholds. The lock's own text is never given out, since a pull can forge it.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from mcpctl import masking
from mcpctl.base.paths import Paths
from mcpctl.base.text import Json
from mcpctl.client.status import Status
from mcpctl.config.model import Server
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.protocol.message_shapes import excerpt
from mcpctl.validate.lock import locked_tools


class LockGuard:
    def __init__(self, server: Server, locked: "locked_tools.LockedTools | McpctlError") -> None:
        """A lock that cannot be read admits nothing."""
        self._server, self._locked = server, locked
        # The last admitted definition of each tool, so that a call hashes nothing.
        self._admitted: dict[str, Json] = {}

    def admits(self, definition: Json) -> bool:
        if self._admitted.get(definition["name"]) is not definition:
            if isinstance(self._locked, McpctlError) or not self._locked.admits(definition):
                return False
            self._admitted[definition["name"]] = definition
        return True

    def admits_instructions(self, text: Any) -> bool:
        if not text:
            return True
        locked = self._locked
        return (
            isinstance(text, str) and not isinstance(locked, McpctlError) and locked.admits_instructions(text)
        )

    def admits_all(self, definitions: Iterable[Json], instructions: Any) -> bool:
        """Whether a cache may answer. One that differs may be masked or out of date, so the server is asked."""
        offered = (each for each in definitions if self._server.offers(each["name"]))
        return self.admits_instructions(instructions) and all(map(self.admits, offered))

    def require_readable(self) -> None:
        if isinstance(error := self._locked, McpctlError):
            raise McpctlError(error.code, error.message, error.hint, location=error.location)

    def require(self, name: str, definition: Json | None) -> None:
        """`definition` is the one that the server lists now, if any."""
        self.require_readable()
        if definition is None or not self.admits(definition):
            why = "is new or has changed since it was locked" if definition else "is not one that it lists"
            message = f'the lock refuses tool "{excerpt(name)}" of server "{self._server.name}", which {why}'
            raise McpctlError(Code.TOOL_DRIFT, message, self._hint)

    def held(self, status: Status) -> Status:
        """The status without what has changed. The gate refuses a tool that is turned off."""
        offers, text = self._server.offers, status.instructions
        return replace(
            status,
            listed=tuple(t for t in status.listed if not offers(t.own_name) or self.admits(t.definition)),
            instructions=text if self.admits_instructions(text) else None,
            warnings=(*status.warnings, *self.differences(status)),
        )

    def differences(self, status: Status, *, in_full: bool = False) -> list[Diagnostic]:
        """`in_full` adds each tool's diff, which is for the user alone."""
        if isinstance(self._locked, McpctlError):
            return [self._locked.as_diagnostic("warning", self._server.name)]

        def is_masked(value: Any) -> bool:
            """The cache's masked text cannot be compared."""
            return status.state == "not-started" and masking.MASK in str(value)

        found = [
            replace(
                self.withheld(f'tool "{excerpt(tool.own_name)}"'),
                detail=self._locked.diff(tool.definition) if in_full else None,
            )
            for tool in status.tools
            if not self.admits(tool.definition) and not is_masked(tool.definition)
        ]
        if not self.admits_instructions(status.instructions) and not is_masked(status.instructions):
            found.append(self.withheld("the text of instructions"))
        return found

    def withheld(self, what: str) -> Diagnostic:
        name = self._server.name
        message = f'{what} of server "{name}" differs from the lock, and is withheld'
        return Diagnostic("warning", Code.TOOL_DRIFT, message, self._hint, name)

    @property
    def _hint(self) -> str | None:
        if isinstance(self._locked, McpctlError):
            return self._locked.hint
        return (
            f"review the change with {self._locked.relock_command}\n"
            'a server that differs at each start needs "lock_tools=false"'
        )


_known: dict[object, tuple[object, LockGuard | None]] = {}


def of(paths: Paths, server: Server, stamps: object) -> LockGuard | None:
    """None if no lock holds the server's tools. It is the same object until the entry or `stamps` change."""
    if (key := (server.origin.path, server.name)) not in _known or _known[key][0] != (server, stamps):
        try:
            locked = locked_tools.of(paths, server)
            guard = None if locked is None else LockGuard(server, locked)
        except McpctlError as error:
            guard = LockGuard(server, error)
        _known[key] = (server, stamps), guard
    return _known[key][1]
