"""`serve --mcp`: the workspace tools as an MCP server."""

import sys
from collections.abc import Sequence
from pathlib import Path

from mcpctl.base.paths import Paths
from mcpctl.base.text import Json, printable
from mcpctl.builtin_servers.files import settings
from mcpctl.builtin_servers.files.definitions import DEFINITIONS
from mcpctl.builtin_servers.files.tools import WorkspaceTools, failure
from mcpctl.config.load import load
from mcpctl.errors import McpctlError
from mcpctl.policy.gate import Gate, Subject
from mcpctl.serving import static_server

NAME = "codewhale-mcp-server"
APPROVAL_REQUIRED = -32001
INVALID_PARAMS = -32602


def serve(paths: Paths, protected: Sequence[Path]) -> None:
    """Block until the client leaves. `protected` names the server file and the settings file in use."""
    chosen = settings.load()
    tools = WorkspaceTools(paths, [*protected, chosen.path], search_timeout=chosen.search_timeout)
    for notice in filter(None, [*chosen.notices, tools.refusal]):
        print(f"warning: {printable(notice)}", file=sys.stderr, flush=True)

    definitions = {name: DEFINITIONS[name] for name in chosen.exposed}

    async def admit(subject: Subject) -> None:
        # This server cannot ask, and no mode stands in for a rule.
        if refusal := Gate.load(load(paths), "ask").refusal_without_asking(subject):
            raise refusal

    async def call(name: str, given: Json, _progress: object) -> Json:
        try:
            return await tools.call(name, given, admit)
        except McpctlError as error:
            return failure(error)

    static_server.serve(NAME, definitions, call, refusals=_refusals(chosen))


def _refusals(chosen: settings.Settings) -> dict[str, tuple[int, str]]:
    hint = f"expose_tools in {chosen.path} chooses the tools"
    hidden = {
        name: (INVALID_PARAMS, f'tool "{name}" is not exposed; {hint}')
        for name in DEFINITIONS
        if name not in chosen.exposed
    }
    return hidden | {
        name: (APPROVAL_REQUIRED, settings.why_withheld(name, chosen.path)) for name in chosen.withheld
    }
