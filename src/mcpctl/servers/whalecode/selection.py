"""Which window and which model a request means. Among several, nothing is guessed."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcpctl.errors import McpctlError
from mcpctl.servers.whalecode.backend import CLOSED, Backend, Model

RECOMMENDED = ("deepseek-v4-flash", "qwen3-5-397B", "kimi-26")
_MODELS_NAMED = 30


@dataclass(frozen=True)
class Session:
    """A window, as it was found just now."""

    id: str
    url: str
    folders: tuple[Path, ...]
    backend: Backend
    fault: McpctlError | None = None

    def folder_of(self, path: Path) -> Path | None:
        """The innermost of its folders that is the path or holds it."""
        real = Path(os.path.realpath(path))
        holders = [folder for folder in self.folders if real.is_relative_to(os.path.realpath(folder))]
        return max(holders, key=lambda folder: len(os.path.realpath(folder)), default=None)


def listing(sessions: Sequence[Session]) -> dict[str, Any]:
    def public(session: Session) -> dict[str, Any]:
        row = {"sessionId": session.id, "url": session.url, "workspaceFolders": [*map(str, session.folders)]}
        return row | ({"error": session.fault.describe()} if session.fault else {})

    unavailable = [public(session) for session in sessions if session.fault]
    live = [public(session) for session in sessions if not session.fault]
    return {"sessions": live} | ({"unavailable": unavailable} if unavailable else {})


class NoChoice(McpctlError):
    """A failure whose result lists the windows to choose from."""

    def __init__(self, code: str, message: str, hint: str | None, candidates: Sequence[Session]) -> None:
        super().__init__(code, message, hint)
        self.candidates = candidates


def by_id(sessions: Sequence[Session], session_id: str) -> Session:
    for session in sessions:
        if session.id == session_id:
            return session
    message = f'there is no window with the sessionId "{session_id}"'
    raise NoChoice("no-window", message, "pass one of those listed", sessions)


def by_workspace(sessions: Sequence[Session], path: Path) -> Session:
    # A window that is slow or refuses the token is open all the same, and may be the one that is meant.
    matches = [s for s in sessions if s.folder_of(path) and not (s.fault and s.fault.code == CLOSED)]
    if len(matches) > 1:
        raise NoChoice("several-windows", f"{len(matches)} windows have {path}", "pass sessionId", matches)
    if not matches:
        hint = "start Codewhale there, or pass another workspace or a sessionId"
        raise NoChoice("no-window", f"no open window has {path}", hint, sessions)
    return matches[0]


_SPELLINGS: tuple[Callable[[Model], str], ...] = (
    lambda model: model.full_id,
    lambda model: model.id,
    lambda model: model.id.rpartition("/")[2],
)


def model(offered: Sequence[Model], wanted: str | None) -> Model:
    usable = [each for each in dict.fromkeys(offered) if _SPELLINGS[-1](each).casefold() != "auto"]
    for name in [wanted] if wanted else RECOMMENDED:
        for spell in _SPELLINGS:
            matches = [each for each in usable if spell(each).casefold() == name.casefold()]
            if len(matches) > 1 and wanted:
                message = f'"{wanted}" matches {len(matches)} models'
                raise McpctlError("several-models", message, f"pass one of {_names(matches)}")
            if matches:
                return matches[0]
    choices = f"pass one of {_names(usable)}" if usable else "the window offers none"
    if wanted:
        raise McpctlError("no-model", f"model not available: {wanted}", choices)
    message = f"none of the recommended models is available: {', '.join(RECOMMENDED)}"
    raise McpctlError("no-model", message, f"enable one in Codewhale's settings; otherwise {choices}")


def _names(models: Sequence[Model]) -> str:
    more = f" and {len(models) - _MODELS_NAMED} more" if len(models) > _MODELS_NAMED else ""
    return ", ".join(each.id for each in models[:_MODELS_NAMED]) + more
