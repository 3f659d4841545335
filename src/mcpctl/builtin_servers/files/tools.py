"""Calling a workspace tool: JSON arguments in, an MCP result out."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from mcpctl.base.paths import Paths
from mcpctl.base.text import Json, printable
from mcpctl.builtin_servers.files import file_read, search, write_tools
from mcpctl.builtin_servers.files.definitions import ALIASES, DEFINITIONS, READ_TOOLS, SEARCH_SECONDS
from mcpctl.builtin_servers.files.documents import Documents, SeenHashes, default_file_mode
from mcpctl.builtin_servers.files.path_guard import PathGuard, workspace_refusal
from mcpctl.builtin_servers.files.private_files import NeedsApproval
from mcpctl.errors import Code, McpctlError
from mcpctl.policy.gate import Subject
from mcpctl.tools.arguments import ArgumentError, check
from mcpctl.tools.tool_json import result

_FILE_TOOLS: dict[str, Callable[[Documents, Json], Json]] = {
    "file_read": file_read.file_read,
    "file_write": write_tools.file_write,
    "file_edit": write_tools.file_edit,
    "apply_patch": write_tools.apply_patch,
}


class WorkspaceTools:
    """Runs any tool of `DEFINITIONS`. Whether a client may call it is for the caller to decide."""

    def __init__(
        self, paths: Paths, protected: Sequence[Path], *, search_timeout: float = SEARCH_SECONDS
    ) -> None:
        self.refusal = workspace_refusal(paths)
        self._paths = paths
        self._protected = protected
        self._search_timeout = search_timeout
        self._seen: SeenHashes = {}
        self._new_file_mode = default_file_mode()
        self._lock = asyncio.Lock()
        # With one thread, a write whose call was cancelled still ends before the next call, and before exit.
        self._thread = ThreadPoolExecutor(max_workers=1)

    async def call(
        self, name: str, arguments: Mapping[str, Any], admit: Callable[[Subject], Awaitable[object]]
    ) -> Json:
        """Calls run one at a time, in order. A failure is a result with `isError`.

        `admit` raises to keep a private file from the call. Other calls go on while it asks.
        """
        approved: set[Path] = set()
        while True:
            try:
                return await self._attempt(name, arguments, approved)
            except NeedsApproval as needed:
                await admit(Subject(name if name in READ_TOOLS else "file_read", private_file=needed.cause))
                approved.add(needed.path)

    async def _attempt(self, name: str, arguments: Mapping[str, Any], approved: set[Path]) -> Json:
        try:
            if self.refusal:
                raise McpctlError(Code.NO_WORKSPACE, self.refusal)
            checked = _normalise(name, arguments)
            async with self._lock:
                return await self._run(name, checked, approved)
        except McpctlError as error:
            return failure(error)
        except OSError as error:
            return failure(McpctlError(Code.IO_ERROR, str(error)))
        except UnicodeEncodeError as error:
            return failure(
                McpctlError(Code.BAD_ARGUMENTS, f"an argument is not valid Unicode: {error.reason}")
            )

    async def _run(self, name: str, arguments: Json, approved: set[Path]) -> Json:
        in_thread = asyncio.get_running_loop().run_in_executor
        # Built for each call, because a login or an edit may have replaced a protected file since the last.
        guard = await in_thread(self._thread, PathGuard.build, self._paths, self._protected)
        if name == "search":
            return await search.search(guard, arguments, self._search_timeout, approved)
        documents = Documents(guard, self._seen, self._new_file_mode, approved)
        return await in_thread(self._thread, _FILE_TOOLS[name], documents, arguments)


def failure(error: McpctlError) -> Json:
    text = f"{error.message}; {error.hint}" if error.hint else error.message
    return result(printable(text), {"code": error.code}, failed=True)


def _normalise(name: str, given: Mapping[str, Any]) -> Json:
    """The arguments under their main names, with the defaults filled in."""
    schema, aliases = DEFINITIONS[name]["inputSchema"], ALIASES.get(name, {})
    named: Json = {}
    for spelling, value in given.items():
        key = aliases.get(spelling, spelling)
        # Models often send null for an argument that they mean to leave out.
        if value is not None and named.setdefault(key, value) != value:
            raise ArgumentError(f"{key} is given twice, once through an alias", "give it once")
    check(schema, named)
    # JSON Schema counts 2.0 as an integer.
    named = {key: int(value) if isinstance(value, float) else value for key, value in named.items()}
    return {
        key: field["default"] for key, field in schema["properties"].items() if "default" in field
    } | named
