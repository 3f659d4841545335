"""The interface to a window, which is one running Codewhale. Every failure is an `McpctlError`."""

from pathlib import Path
from typing import Literal, Protocol

from mcpctl.base.frozen import frozen

Status = Literal["running", "finished", "cancelled", "error"]


@frozen
class Model:
    provider: str
    id: str
    # For a provider that the user has configured under a name. `provider` is then only its kind.
    provider_name: str | None = None

    @property
    def full_id(self) -> str:
        return f"{self.provider}::{self.id}"


@frozen
class Conversation:
    id: str
    folder: Path
    provider: str | None = None
    # The setting, if any, by which a run here would act without asking the user.
    auto_approve_setting: str | None = None
    provider_name: str | None = None


@frozen
class Run:
    id: str
    conversation_id: str
    status: Status = "running"
    model: str | None = None
    text: str = ""
    tools: tuple[str, ...] = ()
    error: str | None = None
    # The tool calls that wait for approval, and whether a question waits for an answer.
    approvals: tuple[str, ...] = ()
    needs_input: bool = False


class Backend(Protocol):
    """One window. Nothing here approves a request or loosens a permission."""

    async def folders(self) -> tuple[Path, ...]:
        """The window's workspace folders, or () if unknown. Fails if it is closed or rejects the token."""

    async def models(self, conversation: Conversation | None) -> list[Model]:
        """The models of the conversation's provider, or of the window's current provider."""

    async def conversation(self, conversation_id: str) -> Conversation | None: ...

    async def current_conversation(self, folder: Path) -> Conversation | None: ...

    async def new_conversation(self, folder: Path, model: Model, mode: str | None) -> Conversation: ...

    async def start(self, conversation_id: str, text: str, model: Model, mode: str | None) -> Run: ...

    async def read(self, run: Run) -> Run:
        """The run as it is now."""

    async def find(self, run_id: str) -> Run | None: ...

    async def interrupt(self, run: Run) -> None:
        """Ask the run to stop, which may take it a moment. One that has ended is left as it is."""
