"""`validate`: the findings of the files, and a live connection to some of their servers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mcpctl.client.status import Status, Survey
from mcpctl.config.load import load
from mcpctl.config.model import Config, Server
from mcpctl.errors import Diagnostic, McpctlError
from mcpctl.paths import Places
from mcpctl.validate import static

Connect = Callable[[Config, Sequence[Server]], list[Status]]
Start = Literal["none", "required", "all"]


@dataclass(frozen=True)
class Report:
    files: tuple[Path, ...]
    statuses: tuple[Status, ...]
    diagnostics: tuple[Diagnostic, ...]
    strict: bool

    @property
    def ok(self) -> bool:
        failing = [found for found in self.diagnostics if self.strict or found.severity == "error"]
        return not failing and not any(status.error for status in self.statuses)


def validate(places: Places, connect: Connect, *, start: Start, strict: bool) -> Report:
    try:
        config = load(places)
    except McpctlError as error:
        return Report((), (), (error.as_diagnostic(),), strict)
    servers = list(config.servers.values())
    starting = [s for s in servers if s.enabled and (start == "all" or (start == "required" and s.required))]
    live = {status.server.name: status for status in connect(config, starting)}
    survey = Survey.of([live.get(server.name) or Status.idle(server) for server in servers])
    found = [found for server in servers for found in static.check_server(server, places.workspace)]
    paths = tuple(file.path for file in config.files if file.document)
    return Report(paths, survey.statuses, (*config.diagnostics, *found, *survey.diagnostics), strict)
