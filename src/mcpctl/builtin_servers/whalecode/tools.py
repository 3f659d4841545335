"""list_sessions, run_agent and cancel_run."""

import asyncio
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import anyio

from mcpctl import masking
from mcpctl.base.paths import Paths
from mcpctl.base.text import Json, to_json
from mcpctl.builtin_servers.whalecode import definitions, open_windows, runs, selection
from mcpctl.builtin_servers.whalecode.backend import Backend, Conversation, Run
from mcpctl.builtin_servers.whalecode.open_windows import Window
from mcpctl.builtin_servers.whalecode.selection import Session, WindowChoiceError
from mcpctl.errors import Code, McpctlError
from mcpctl.tools import arguments, tool_json
from mcpctl.tools.arguments import ArgumentError
from mcpctl.tools.tool_json import Progress

PROBE_SECONDS = 5.0
MAX_REMEMBERED_RUNS = 1000


class WhalecodeTools:
    def __init__(self, paths: Paths, connect: Callable[[Window], Backend]) -> None:
        self._paths = paths
        self._connect = connect
        # By run id: the window's id and the conversation's.
        self._started: dict[str, tuple[str, str]] = {}

    async def call(self, name: str, given: Mapping[str, Any], progress: Progress) -> Json:
        """Returns an MCP tool result, with `isError` for a failure."""
        try:
            _check(name, given)
            if name == "run_agent":
                result = await self._run_agent(given, progress)
            elif name == "cancel_run":
                result = await self._cancel_run(given["runId"], given.get("sessionId"))
            else:
                result = await self._list_sessions()
        except McpctlError as error:
            result = {"status": "error"} if name == "run_agent" else {}
            result |= {"error": error.describe(), "code": error.code}
            if isinstance(error, WindowChoiceError):
                result |= selection.listing(error.candidates)
        result = masking.mask_data(result)
        return tool_json.result(to_json(result), result, failed="error" in result)

    async def _list_sessions(self) -> Json:
        sessions = await self._sessions()
        return selection.listing(sessions) | ({} if sessions else {"hint": self._how_to_add_one()})

    async def _run_agent(self, given: Mapping[str, Any], progress: Progress) -> Json:
        session, folder = await self._window(given.get("sessionId"), given.get("workspace", ""))
        backend, mode = session.backend, given.get("mode")
        conversation = None
        if not given.get("newChat"):
            conversation = await _existing_conversation(session, folder, given.get("conversationId"))
        offered = await backend.models(conversation)
        model = selection.model(offered, given.get("model", "").strip())
        if not conversation:
            conversation = await backend.new_conversation(folder, model, mode)
            _require_approvals(conversation, "Codewhale was told to ask; check its permission settings")

        async def report(run: Run) -> None:
            state = "running"
            if run.approvals:
                state = "needs approval"
            elif run.needs_input:
                state = "needs input"
            await progress(masking.mask(f"runId={run.id} sessionId={session.id} {state}"))

        run = await runs.start(backend, backend.start(conversation.id, given["text"], model, mode))
        self._started[run.id] = (session.id, conversation.id)
        if len(self._started) > MAX_REMEMBERED_RUNS:
            del self._started[next(iter(self._started))]
        timeout_ms = given.get("timeoutMs", definitions.DEFAULT_TIMEOUT_MS)
        try:
            await report(run)
            run = await runs.follow(backend, run, timeout_ms / 1000, report)
        except asyncio.CancelledError:
            await runs.abandon(backend, run)
            raise
        return _outcome(session, run, timeout_ms)

    async def _cancel_run(self, run_id: str, session_id: str | None) -> Json:
        sessions = await self._sessions()
        named = selection.by_id(sessions, session_id) if session_id else None
        origin_window, conversation_id = self._started.get(run_id, ("", ""))
        failure = None
        for session in sorted(
            sessions, key=lambda session: (session is not named, session.id != origin_window)
        ):
            if session.failure and session.id not in (session_id, origin_window):
                continue
            try:
                known = Run(run_id, conversation_id) if session.id == origin_window else None
                if not (run := known or await session.backend.find(run_id)):
                    continue
                run = await runs.stop(session.backend, run)
            except McpctlError as error:
                # Windows with the same CODEWHALE_HOME share threads, but only a turn's own can stop it.
                failure = failure or error
                continue
            ended = run.status != "running"
            result = {"ok": ended, "runId": run.id, "status": run.status, "sessionId": session.id}
            slow = f"the run was told to stop, but is still going after {runs.STOP_SECONDS:g} s"
            return result if ended else result | {"error": slow}
        raise failure or WindowChoiceError(Code.RUN_NOT_FOUND, f"run not found: {run_id}", None, sessions)

    async def _window(self, session_id: str | None, workspace: str) -> tuple[Session, Path]:
        """The window, and the folder in it to work in."""
        if not (sessions := await self._sessions()):
            raise WindowChoiceError(Code.NO_WINDOW, "no window is open", self._how_to_add_one(), sessions)
        path = self._paths.workspace / os.path.expanduser(workspace)
        session = (
            selection.by_id(sessions, session_id) if session_id else selection.by_workspace(sessions, path)
        )
        if session.failure:
            raise WindowChoiceError(
                session.failure.code, session.failure.message, session.failure.hint, sessions
            )
        return session, session.folder_of(path) or session.folders[0]

    async def _sessions(self) -> list[Session]:
        return await asyncio.gather(*map(self._probe, open_windows.load(self._paths)))

    async def _probe(self, window: Window) -> Session:
        backend = self._connect(window)
        failure = McpctlError(Code.TIMEOUT, f'window "{window.id}" did not answer in {PROBE_SECONDS:g} s')
        with anyio.move_on_after(PROBE_SECONDS):
            try:
                reported = await backend.folders()
                if folders := window.folders or reported:
                    return Session(window.id, window.url, folders, backend)
                hint = f"give its workspace_folders in {open_windows.file_path(self._paths)}"
                failure = McpctlError(
                    Code.NO_FOLDER, f'window "{window.id}" reports no absolute folder', hint
                )
            except McpctlError as error:
                failure = error
        return Session(window.id, window.url, window.folders, backend, failure)

    def _how_to_add_one(self) -> str:
        return (
            f"start `codewhale app-server --http`, and give it and this server the same "
            f"{open_windows.TOKEN_VARIABLE}; or list the windows in {open_windows.file_path(self._paths)}"
        )


def _check(name: str, given: Mapping[str, Any]) -> None:
    if name == "run_agent" and (mode := given.get("mode")) in definitions.UNSUPPORTED_MODES:
        raise ArgumentError(f'Codewhale has no mode "{mode}"', "use agent, or plan to change nothing")
    arguments.check(definitions.DEFINITIONS[name]["inputSchema"], given)
    for key in ("text", "runId"):
        if key in given and not given[key].strip():
            raise ArgumentError(f'"{key}" must not be empty')
    if "\0" in given.get("workspace", ""):
        raise ArgumentError('"workspace" is not a path')
    if not given.get("timeoutMs", 1) > 0:  # NaN passes every schema
        raise ArgumentError('"timeoutMs" must be above 0')


async def _existing_conversation(session: Session, folder: Path, wanted: str | None) -> Conversation | None:
    if not wanted:
        current = await session.backend.current_conversation(folder)
        return _require_approvals(current) if current else None
    hint = "leave conversationId out, or pass newChat"
    if not (conversation := await session.backend.conversation(wanted)):
        raise McpctlError(Code.NO_CONVERSATION, f'window "{session.id}" has no conversation "{wanted}"', hint)
    if not (conversation.folder.is_absolute() and session.folder_of(conversation.folder)):
        message = f'conversation "{wanted}" works in {conversation.folder}, outside window "{session.id}"'
        raise McpctlError(Code.NO_CONVERSATION, message, hint)
    return _require_approvals(conversation)


def _require_approvals(
    conversation: Conversation, hint: str = "pass newChat, or set its permissions to Ask in Codewhale"
) -> Conversation:
    if setting := conversation.auto_approve_setting:
        message = f'conversation "{conversation.id}" has {setting}, so it could act without asking the user'
        raise McpctlError(Code.UNGUARDED_CONVERSATION, message, hint)
    return conversation


def _outcome(session: Session, run: Run, timeout_ms: float) -> Json:
    result: Json = {
        "runId": run.id,
        "conversationId": run.conversation_id,
        "sessionId": session.id,
        "status": "timeout" if run.status == "running" else run.status,
        "model": run.model,
        "assistantText": run.text,
        "toolSummary": run.tools,
        "needsApproval": bool(run.approvals),
    }
    if run.status == "error":
        result["error"] = run.error or "the run failed, and Codewhale gave no reason"
    elif run.status == "running":
        state = "is still going"
        if run.approvals:
            state = f"waits for the user's approval in Codewhale ({'; '.join(run.approvals)})"
        elif run.needs_input:
            state = "waits for the user's answer in Codewhale"
        result["pendingApproval"] = bool(run.approvals)
        result["error"] = f"after {timeout_ms:,.0f} ms the run {state}; cancel_run stops it"
    return result
