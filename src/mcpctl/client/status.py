"""What became of one server."""

from collections.abc import Mapping
from dataclasses import field
from functools import cached_property
from typing import Literal, NamedTuple

from mcpctl.base.frozen import frozen
from mcpctl.client.catalog import Catalog, Tool
from mcpctl.config.model import Server
from mcpctl.errors import Code, Diagnostic, McpctlError

State = Literal["connected", "failed", "auth-required", "disabled", "not-started"]

AUTH_CODES = frozenset({Code.AUTH_REQUIRED, Code.CREDENTIALS_REJECTED, Code.INSUFFICIENT_SCOPE})


@frozen
class Status:
    server: Server
    state: State
    transport: str
    protocol: str | None = None
    # Everything sound that the server listed, before its filters.
    listed: tuple[Tool, ...] = ()
    error: McpctlError | None = None
    warnings: tuple[Diagnostic, ...] = ()
    seconds: float | None = None
    note: str | None = None
    instructions: str | None = None
    # Where it bends the protocol. Each completes the sentence "The server …".
    deviations: tuple[str, ...] = ()
    # Why a tool is not in `listed`, by the tool's name.
    left_out: Mapping[str, Diagnostic] = field(default_factory=dict)

    @classmethod
    def idle(cls, server: Server) -> "Status":
        return cls(server, "not-started" if server.enabled else "disabled", server.transport_name)

    @classmethod
    def failed(cls, server: Server, error: McpctlError) -> "Status":
        state: State = "auth-required" if error.code in AUTH_CODES else "failed"
        return cls(
            server, "disabled" if error.code == Code.DISABLED else state, server.transport_name, error=error
        )

    @cached_property
    def tools(self) -> list[Tool]:
        return [tool for tool in self.listed if self.server.offers(tool.own_name)]

    @property
    def estimated_tokens(self) -> int:
        return sum(tool.estimated_tokens for tool in self.tools)


def disabled_error(server: Server) -> McpctlError:
    hint = server.advise_switch("turn it on", "enable")
    return McpctlError(Code.DISABLED, f'server "{server.name}" is disabled', hint)


class ConnectResults(NamedTuple):
    """Several servers' statuses, with their tools under one set of names."""

    statuses: tuple[Status, ...]
    catalog: Catalog
    diagnostics: tuple[Diagnostic, ...]

    @classmethod
    def of(cls, statuses: list[Status]) -> "ConnectResults":
        catalog = Catalog(tool for status in statuses for tool in status.tools)
        warnings = [warning for status in statuses for warning in status.warnings]
        return cls(tuple(statuses), catalog, (*warnings, *catalog.collisions.values()))

    @property
    def ok(self) -> bool:
        return not self.catalog.collisions and not any(status.error for status in self.statuses)
