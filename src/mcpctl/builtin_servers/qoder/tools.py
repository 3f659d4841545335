"""ask-qoder, list-sessions and list-models. Each returns an MCP tool result as plain data."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mcpctl import masking
from mcpctl.builtin_servers.qoder import cli_output, command
from mcpctl.builtin_servers.qoder.definitions import DEFINITIONS
from mcpctl.builtin_servers.qoder.runner import Run, Runner
from mcpctl.builtin_servers.qoder.settings import Settings
from mcpctl.config.secrets import for_masking
from mcpctl.errors import Code, McpctlError
from mcpctl.tools import arguments
from mcpctl.tools.tool_json import result

LIST_TIMEOUT_MS = 60_000
MAX_CONTENT_CHARACTERS = 2_000_000
STDERR_TAIL_CHARACTERS = 4_000

_LOGIN_HINT = "run `qodercli login`, or set QODER_PERSONAL_ACCESS_TOKEN in this server's env"


class QoderTools:
    def __init__(self, settings: Settings, workspace: Path) -> None:
        self._settings, self._workspace = settings, workspace
        self._runner = Runner(settings)
        # Qoder gets the whole environment, and may repeat any of it.
        for_masking.remember_environment(os.environ)

    async def call(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        tools = {"ask-qoder": self._ask, "list-sessions": self._sessions, "list-models": self._models}
        # Models often send null or "" for a parameter that they mean to leave out.
        given = {key: value for key, value in given.items() if key == "prompt" or value not in (None, "")}
        try:
            arguments.check(DEFINITIONS[name]["inputSchema"], given)
            text, data = await tools[name](given)
        except McpctlError as error:
            return result(masking.mask(error.describe()), failed=True)
        return result(masking.mask_data(text), masking.mask_data(data), failed=data.get("is_error", False))

    async def _ask(self, given: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        permissions, folder = (
            command.resolve_permissions(given, self._settings.permission_mode),
            self._folder(given),
        )
        timeout_ms = given.get("timeout_ms", self._settings.timeout_ms)
        run = await self._runner.run(command.build(given, permissions, str(folder)), folder, timeout_ms)
        data = cli_output.answer(run.stdout, given.get("output_format", "json"))
        data |= {
            "content": _mask_and_truncate(data["content"]),
            "is_error": data["is_error"] or run.exit_code != 0 or run.truncated,
            "timed_out": run.timed_out,
            "truncated": run.truncated or len(data["content"]) > MAX_CONTENT_CHARACTERS,
            "permission_mode": permissions.mode,
        }
        if run.exit_code is not None:
            data["exit_code"] = run.exit_code
        stderr = _stderr_tail(run)
        notes = [*_exit_notes(run, timeout_ms), *_notes(run, data, permissions)]
        parts = [data["content"], stderr and f"stderr: {stderr}", "\n".join(f"[{note}]" for note in notes)]
        return "\n\n".join(filter(None, parts)), data

    async def _sessions(self, given: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        text = await self._list("--list-sessions", self._folder(given))
        return text, {"content": text, "sessions": cli_output.sessions(text)}

    async def _models(self, given: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        text = await self._list("--list-models", self._folder(given))
        return text, {"content": text, "models": cli_output.models(text)}

    async def _list(self, flag: str, folder: Path) -> str:
        run = await self._runner.run([flag], folder, LIST_TIMEOUT_MS)
        if run.exit_code == 0 and not run.truncated:
            return _mask_and_truncate(run.stdout.strip())
        if _says_logged_out(run.stdout, run.stderr):
            raise McpctlError(Code.LOGIN_REQUIRED, "Qoder is not logged in", _LOGIN_HINT)
        message = f"qodercli {flag} failed: {'; '.join(_exit_notes(run, LIST_TIMEOUT_MS))}"
        raise McpctlError(Code.EXITED, message, stderr=_stderr_tail(run))

    def _folder(self, given: Mapping[str, Any]) -> Path:
        folder: Path = self._workspace / os.path.expanduser(given.get("cwd", ""))
        if not os.path.isdir(folder):
            hint = f"a relative cwd starts at {self._workspace}"
            raise McpctlError(Code.BAD_CWD, f"the cwd {str(folder)[:500]} is not a folder", hint)
        return folder.resolve()


def _mask_and_truncate(text: str) -> str:
    """Mask before the final cut, which could otherwise leave half a secret."""
    return masking.mask_data(text[: 2 * MAX_CONTENT_CHARACTERS])[:MAX_CONTENT_CHARACTERS]


def _stderr_tail(run: Run) -> str:
    return masking.mask_log(run.stderr[-16 * STDERR_TAIL_CHARACTERS :]).strip()[-STDERR_TAIL_CHARACTERS:]


def _says_logged_out(*texts: str) -> bool:
    return any("not logged in" in text[:2000].lower() for text in texts)


def _exit_notes(run: Run, timeout_ms: int) -> Iterator[str]:
    if run.timed_out:
        yield f"timed out after {timeout_ms} ms, and was stopped"
    elif run.truncated:
        yield "the output passed QODERCLI_MAX_OUTPUT_MB, so Qoder was stopped"
    elif run.exit_code is None:
        yield "Qoder was ended by a signal"
    elif run.exit_code:
        yield f"exit code {run.exit_code}"


def _notes(run: Run, data: Mapping[str, Any], permissions: command.Permissions) -> Iterator[str]:
    if data["truncated"]:
        yield "the answer is cut short"
    if data["is_error"] and _says_logged_out(data["content"], run.stderr):
        yield f"Qoder is not logged in: {_LOGIN_HINT}"
    if denied := dict.fromkeys(
        str(item.get("tool_name", "a tool")) for item in data.get("permission_denials", ())
    ):
        yield f"denied: {', '.join(denied)}; a wider sandbox may allow that"
    overruled = (
        f", which overrules sandbox={permissions.overruled_sandbox}" if permissions.overruled_sandbox else ""
    )
    yield f"permission mode: {permissions.mode}, from {permissions.source}{overruled}"
    if "session_id" in data and not data["is_error"]:
        yield f"session_id: {data['session_id']}"
