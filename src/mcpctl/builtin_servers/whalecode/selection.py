"""Selects the window and the model for a request. An ambiguous match is an error."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mcpctl.base.frozen import frozen
from mcpctl.builtin_servers.whalecode.backend import Backend, Model
from mcpctl.errors import Code, McpctlError

RECOMMENDED = ("deepseek-v4-flash", "qwen3-5-397B", "kimi-26")
_MAX_MODELS_IN_HINT = 30


@frozen
class Session:
    """A window and the result of probing it. The tools' API calls this a session."""

    id: str
    url: str
    folders: tuple[Path, ...]
    backend: Backend
    failure: McpctlError | None = None

    def folder_of(self, path: Path) -> Path | None:
        """The innermost of the window's folders that contains `path`."""
        real = Path(os.path.realpath(path))
        containing = [folder for folder in self.folders if real.is_relative_to(os.path.realpath(folder))]
        return max(containing, key=lambda folder: len(os.path.realpath(folder)), default=None)


def listing(sessions: Sequence[Session]) -> dict[str, Any]:
    def public(session: Session) -> dict[str, Any]:
        row = {"sessionId": session.id, "url": session.url, "workspaceFolders": [*map(str, session.folders)]}
        return row | ({"error": session.failure.describe()} if session.failure else {})

    unavailable = [public(session) for session in sessions if session.failure]
    live = [public(session) for session in sessions if not session.failure]
    return {"sessions": live} | ({"unavailable": unavailable} if unavailable else {})


class WindowChoiceError(McpctlError):
    """A failure whose result lists the windows to choose from."""

    def __init__(self, code: Code, message: str, hint: str | None, candidates: Sequence[Session]) -> None:
        super().__init__(code, message, hint)
        self.candidates = candidates


def by_id(sessions: Sequence[Session], session_id: str) -> Session:
    for session in sessions:
        if session.id == session_id:
            return session
    message = f'there is no window with the sessionId "{session_id}"'
    raise WindowChoiceError(Code.NO_WINDOW, message, "pass one of those listed", sessions)


def by_workspace(sessions: Sequence[Session], path: Path) -> Session:
    # A window that is slow or rejects the token still counts: it may be the intended one.
    matches = [
        s for s in sessions if s.folder_of(path) and not (s.failure and s.failure.code is Code.WINDOW_CLOSED)
    ]
    if len(matches) > 1:
        raise WindowChoiceError(
            Code.SEVERAL_WINDOWS, f"{len(matches)} windows have {path}", "pass sessionId", matches
        )
    if not matches:
        hint = "start Codewhale there, or pass another workspace or a sessionId"
        raise WindowChoiceError(Code.NO_WINDOW, f"no open window has {path}", hint, sessions)
    return matches[0]


# A model can be named as "provider::org/model", "org/model" or "model".
_NAME_FORMS: tuple[Callable[[Model], str], ...] = (
    lambda model: model.full_id,
    lambda model: model.id,
    lambda model: model.id.rpartition("/")[2],
)


def model(offered: Sequence[Model], wanted: str | None) -> Model:
    usable = [each for each in dict.fromkeys(offered) if _NAME_FORMS[-1](each).casefold() != "auto"]
    for name in [wanted] if wanted else RECOMMENDED:
        for name_form in _NAME_FORMS:
            matches = [each for each in usable if name_form(each).casefold() == name.casefold()]
            if len(matches) > 1 and wanted:
                message = f'"{wanted}" matches {len(matches)} models'
                raise McpctlError(Code.SEVERAL_MODELS, message, f"pass one of {_names(matches)}")
            if matches:
                return matches[0]
    choices = f"pass one of {_names(usable)}" if usable else "the window offers none"
    if wanted:
        raise McpctlError(Code.NO_MODEL, f"model not available: {wanted}", choices)
    message = f"none of the recommended models is available: {', '.join(RECOMMENDED)}"
    raise McpctlError(Code.NO_MODEL, message, f"enable one in Codewhale's settings; otherwise {choices}")


def _names(models: Sequence[Model]) -> str:
    more = f" and {len(models) - _MAX_MODELS_IN_HINT} more" if len(models) > _MAX_MODELS_IN_HINT else ""
    return ", ".join(each.id for each in models[:_MAX_MODELS_IN_HINT]) + more
