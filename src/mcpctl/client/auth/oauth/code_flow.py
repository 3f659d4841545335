"""The authorization code flow: the browser is redirected to a loopback port, or the user pastes that URL."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import parse_qs

from mcp.client.oauth import OAuthError, UserAuth

from mcpctl.client.auth.oauth import callback, errors
from mcpctl.client.auth.oauth.account import Account, Steps
from mcpctl.client.auth.oauth.tokens import DraftStore
from mcpctl.errors import McpctlError

_SESSION = "terminal"


class LoginUI(Protocol):
    """A front end's callbacks for a login: open a URL, show a code, warn, read a pasted URL."""

    def open_url(self, url: str) -> None: ...

    def show_code(self, url: str, code: str) -> None: ...

    def warn(self, message: str) -> None: ...

    async def pasted_url(self) -> str | None:
        """The next line that the user pastes, or None at the end of input."""


@dataclass(frozen=True)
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


async def in_browser(attempt: LoginAttempt, port: int | None) -> None:
    account, ui = attempt.account, attempt.ui
    address = callback.Address.of(account, port)
    outcome: asyncio.Future[McpctlError | None] = asyncio.get_running_loop().create_future()
    finish_lock = asyncio.Lock()
    state: str | None = None

    async def finish(url: str) -> None:
        if parse_qs(url.partition("?")[2].partition("#")[0]).get("state") != [state]:
            # A stale tab or another local program must not be able to end the login.
            ui.warn("Ignored a redirect whose state is not this login's.")
            raise McpctlError("oauth-failed", "the redirect's state is not this login's", "log in again")
        async with finish_lock:
            if not outcome.done():
                outcome.set_result(await _complete(attempt, auth, url))
        if failure := outcome.result():
            raise failure

    async def read_pasted_urls() -> None:
        failure = None
        while (line := await ui.pasted_url()) is not None:
            try:
                if line.strip():
                    await finish(line.strip().strip("'\""))
            except McpctlError as error:
                failure = error
        if failure and not outcome.done():
            outcome.set_result(failure)

    async with callback.listen(address, account.server.name, finish) as port:
        # A pre-registered client needs a fixed redirect URI. Otherwise the path holds a hash of the
        # issuer, which prevents mix-up attacks.
        fixed = bool(address.url or attempt.issuer or account.option("client_metadata_url"))
        uri = address.url or f"http://127.0.0.1:{port}{'' if fixed else '/{issuer_hash}'}/callback"
        settings = account.settings(
            attempt.issuer, scopes=attempt.scopes, redirect_uri=uri, allow_fixed_redirect_uri=fixed
        )
        auth = account.auth(settings, attempt.draft, attempt.steps)
        request = await auth.start_authorization(session_id=_SESSION)
        state = request.state
        ui.open_url(request.url)
        pasting = asyncio.create_task(read_pasted_urls())
        try:
            failure = await asyncio.shield(outcome)
        finally:
            pasting.cancel()
    if failure:
        raise failure


async def _complete(attempt: LoginAttempt, auth: UserAuth, url: str) -> McpctlError | None:
    try:
        await auth.finish_authorization(url, session_id=_SESSION)
        await attempt.save(auth)
    except OAuthError as error:
        return errors.translate(attempt.account.server.name, error)
    except McpctlError as error:
        return error
    return None
