"""One login in progress, and how it reaches the user."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from mcp.client.oauth import UserAuth

from mcpctl.base.frozen import frozen
from mcpctl.client.auth.oauth.account import Account
from mcpctl.client.auth.oauth.steps import Steps
from mcpctl.client.auth.oauth.tokens import DraftStore


class LoginUI(Protocol):
    """A front end's callbacks for a login: open a URL, show a code, warn, read a pasted URL."""

    def open_url(self, url: str) -> None: ...

    def show_code(self, url: str, code: str) -> None: ...

    def warn(self, message: str) -> None: ...

    async def pasted_url(self) -> str | None:
        """The next line that the user pastes, or None at the end of input."""


@frozen
class LoginAttempt:
    """What the browser flow and the device flow need for one login."""

    account: Account
    steps: Steps
    issuer: str | None
    scopes: Sequence[str]
    ui: LoginUI
    draft: DraftStore
    # Writes the login to disk. It runs before the browser is shown the success page.
    save: Callable[[UserAuth], Awaitable[None]]
