"""The back end for Codewhale's Runtime API, where a conversation is a thread and a run is a turn."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

import httpx2

from mcpctl.builtin_servers.whalecode import transport
from mcpctl.builtin_servers.whalecode.backend import Conversation, Model, Run, Status
from mcpctl.builtin_servers.whalecode.open_windows import Window
from mcpctl.builtin_servers.whalecode.transport import HttpStatusError
from mcpctl.errors import Code, McpctlError

T = TypeVar("T")

LISTED_THREADS = 500
SEARCHED_THREADS = 20
MAX_MODEL_PAGES = 100

# Ids become parts of a URL's path.
_ID = re.compile(r"[\w-][\w.-]{0,127}", re.ASCII)
_MODES_THAT_ASK = ("agent", "plan", "operate")
# Without this, Codewhale 0.10.3 gives a new thread "accept_edits", which changes files without asking.
_ASK = {"permission_posture": "ask"}
_TOOL_KINDS = ("tool_call", "file_change", "command_execution")
_STATUSES: dict[str, Status] = {
    "queued": "running",
    "in_progress": "running",
    "completed": "finished",
    "interrupted": "cancelled",
    "canceled": "cancelled",
    "failed": "error",
}


class RuntimeApi:
    def __init__(self, client: httpx2.AsyncClient, window: Window) -> None:
        self._client = client
        self._window = window

    async def folders(self) -> tuple[Path, ...]:
        # Not /health, which does not check the token.
        folder = self._folder(await self._get("/v1/workspace/status"))
        # After `--workspace .` the path is relative, to a folder that the API does not name.
        return (folder,) if folder.is_absolute() else ()

    async def models(self, conversation: Conversation | None) -> list[Model]:
        if conversation and conversation.provider:
            provider, name = conversation.provider, conversation.provider_name
        else:
            provider, name = await self._current_provider()
        models: list[Model] = []
        query = {"model_provider_id": name} if name else {}
        for _ in range(MAX_MODEL_PAGES):
            page = await self._get(
                f"/v1/providers/{provider}/models?{urlencode(query, errors='replace')}".rstrip("?")
            )
            models += [
                Model(provider, self._field(row, "id", str), name)
                for row in self._field(page, "models", list)
            ]
            if not page.get("nextCursor"):
                return models
            query["cursor"] = self._field(page, "nextCursor", str)
        message = f'the models of window "{self._window.id}" fill more than {MAX_MODEL_PAGES} pages'
        raise McpctlError(Code.TOO_LARGE, message, "choose another provider in Codewhale")

    async def _current_provider(self) -> tuple[str, str | None]:
        listing = await self._get("/v1/providers")
        provider = self._id(listing, "current")
        rows = [row for row in self._records(listing.get("providers", [])) if row.get("id") == provider]
        return provider, next(filter(None, (_provider_name(row, provider) for row in rows)), None)

    async def conversation(self, conversation_id: str) -> Conversation | None:
        detail = await self._detail(conversation_id) if _ID.fullmatch(conversation_id) else None
        return None if detail is None else self._conversation(self._field(detail, "thread", dict))

    async def current_conversation(self, folder: Path) -> Conversation | None:
        """The API has no current thread, so use the folder's latest that is not a background task.

        One that accepts edits is passed over too: that is the default of 0.10.3, so refusing it would
        fail in every folder where the user has worked.
        """
        wanted = os.path.realpath(folder)
        for thread in await self._threads():
            thread_folder = self._folder(thread)
            if (
                thread_folder.is_absolute()
                and os.path.realpath(thread_folder) == wanted
                and not thread.get("task_id")
                and thread.get("permission_posture") != "accept_edits"
            ):
                return self._conversation(thread)
        return None

    async def new_conversation(self, folder: Path, model: Model, mode: str | None) -> Conversation:
        named = {"model_provider": model.provider, "model_provider_id": model.provider_name}
        provider = named if model.provider_name else {}
        thread = await self._post(
            "/v1/threads", workspace=str(folder), model=model.id, mode=mode, **provider, **_ASK
        )
        return self._conversation(thread)

    async def start(self, conversation_id: str, text: str, model: Model, mode: str | None) -> Run:
        path = f"/v1/threads/{conversation_id}/turns"
        try:
            response = await self._post(path, prompt=text, model=model.id, mode=mode, **_ASK)
        except HttpStatusError as error:
            if error.status != 409:
                raise
            raise McpctlError(Code.BUSY, error.message, "wait for it, cancel it, or pass newChat") from error
        return Run(self._id(self._field(response, "turn", dict), "id"), conversation_id, model=model.full_id)

    async def read(self, run: Run) -> Run:
        if now := self._run(await self._detail(run.conversation_id), run):
            return now
        raise McpctlError(Code.RUN_NOT_FOUND, f'window "{self._window.id}" no longer has the run {run.id}')

    async def find(self, run_id: str) -> Run | None:
        """The API cannot look up a turn by ID, so search the threads. A running turn is its thread's latest."""
        threads = await self._threads()
        likely = [thread for thread in threads if thread.get("latest_turn_id") == run_id]
        for thread in likely or threads[:SEARCHED_THREADS]:
            thread_id = self._id(thread, "id")
            if run := self._run(await self._detail(thread_id), Run(run_id, thread_id)):
                return run
        return None

    async def interrupt(self, run: Run) -> None:
        try:
            await self._post(f"/v1/threads/{run.conversation_id}/turns/{run.id}/interrupt")
        except HttpStatusError as error:
            # A turn that has ended gives 409, or 400 once its thread is unloaded.
            if error.status not in (400, 409) or (await self.read(run)).status == "running":
                raise

    async def _get(self, path: str) -> Any:
        if (value := await transport.request(self._client, self._window, "GET", path)) is None:
            raise transport.unexpected_response(self._window)
        return value

    async def _post(self, path: str, **fields: str | None) -> Any:
        body = {key: value for key, value in fields.items() if value is not None}
        return await transport.request(self._client, self._window, "POST", path, body or None)

    async def _threads(self) -> list[dict[str, Any]]:
        """The latest first, without the archived ones."""
        return self._records(await self._get(f"/v1/threads?limit={LISTED_THREADS}"))

    async def _detail(self, thread_id: str) -> Any:
        try:
            return await self._get(f"/v1/threads/{thread_id}")
        except HttpStatusError as error:
            if error.status != 404:
                raise
            return None

    def _conversation(self, thread: Any) -> Conversation:
        thread_id = self._id(thread, "id")
        provider = self._id(thread, "model_provider") if thread.get("model_provider") else None
        name = _provider_name(thread, provider)
        return Conversation(thread_id, self._folder(thread), provider, _auto_approve_setting(thread), name)

    def _run(self, detail: Any, run: Run) -> Run | None:
        turns = [] if detail is None else self._records(self._field(detail, "turns", list))
        turn = next((turn for turn in turns if turn.get("id") == run.id), None)
        if turn is None:
            return None
        if (status := _STATUSES.get(self._field(turn, "status", str))) is None:
            raise transport.unexpected_response(self._window)

        def rows_of_turn(key: str) -> list[dict[str, Any]]:
            return [row for row in self._records(detail.get(key, [])) if row.get("turn_id") == run.id]

        items = rows_of_turn("items")
        answers = [
            self._text(item, "detail") or self._text(item, "summary")
            for item in items
            if item.get("kind") == "agent_message"
        ]
        tools = [
            _tool_line(self._text(item, "summary"), ok=item["status"] == "completed")
            for item in items
            if item.get("kind") in _TOOL_KINDS and item.get("status") in ("completed", "failed")
        ]
        approvals = [
            f"{self._text(row, 'tool_name')}: {self._text(row, 'description')}"
            for row in rows_of_turn("pending_approvals")
        ]
        provider, model = self._text(turn, "effective_provider"), self._text(turn, "effective_model")
        return Run(
            run.id,
            run.conversation_id,
            status,
            model=Model(provider, model).full_id if provider and model else model or run.model,
            text="\n\n".join(filter(None, answers)),
            tools=tuple(tools),
            error=self._text(turn, "error") or None,
            approvals=tuple(approvals),
            needs_input=bool(rows_of_turn("pending_user_inputs")),
        )

    def _field(self, record: Any, key: str, kind: type[T]) -> T:
        if not isinstance(record, dict) or not isinstance(value := record.get(key), kind):
            raise transport.unexpected_response(self._window)
        return value

    def _records(self, value: Any) -> list[dict[str, Any]]:
        if not isinstance(value, list) or not all(isinstance(row, dict) for row in value):
            raise transport.unexpected_response(self._window)
        return value

    def _id(self, record: Any, key: str) -> str:
        if not _ID.fullmatch(value := self._field(record, key, str)):
            raise transport.unexpected_response(self._window)
        return value

    def _folder(self, record: Any) -> Path:
        if "\0" in (value := self._field(record, "workspace", str)):
            raise transport.unexpected_response(self._window)
        return Path(value)

    def _text(self, record: dict[str, Any], key: str) -> str:
        return transport.masked(self._window, value) if isinstance(value := record.get(key), str) else ""


def _provider_name(record: dict[str, Any], provider: str | None) -> str | None:
    """A built-in provider only repeats its id there."""
    name = record.get("model_provider_id")
    return name if isinstance(name, str) and name and (name != provider or provider == "custom") else None


def _auto_approve_setting(thread: dict[str, Any]) -> str | None:
    """The thread's setting, if any, that skips approvals. Turns inherit it, whatever their own mode."""
    if thread.get("permission_posture") not in (None, "ask"):
        return f'the permission posture "{thread["permission_posture"]}"'
    if thread.get("mode") not in _MODES_THAT_ASK:
        return f'the mode "{thread.get("mode")}"'
    return next((switch for switch in ("auto_approve", "trust_mode") if thread.get(switch)), None)


def _tool_line(summary: str, *, ok: bool) -> str:
    """Codewhale writes "NAME: OUTPUT" or "NAME failed: ERROR"."""
    outcome = "ok" if ok else "failed"
    parts = re.fullmatch(r"(\S+?)(?: failed)?:(?:\s+(.*))?", summary, re.DOTALL)
    name, output = (parts[1], parts[2] or "") if parts else ("tool", summary)
    return f"{name} {outcome}: {next(iter(output.strip().splitlines()), '')}".rstrip()
