"""The authorization code flow: a browser comes back to a loopback port, or its URL is pasted."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import parse_qs

from mcp.client.oauth import OAuthError, UserAuth

from mcpctl.client.oauth import callback, errors
from mcpctl.client.oauth.account import Account, Steps
from mcpctl.client.oauth.tokens import Draft
from mcpctl.errors import McpctlError

_SESSION = "terminal"


class Person(Protocol):
    """How a login reaches the user. Each front end has its own."""

    def open_url(self, url: str) -> None: ...

    def show_code(self, url: str, code: str) -> None: ...

    def warn(self, message: str) -> None: ...

    async def pasted_url(self) -> str | None:
        """The next line that the user pastes, or None if there will be none."""


@dataclass(frozen=True)
class Attempt:
    account: Account
    steps: Steps
    issuer: str | None
    scopes: Sequence[str]
    person: Person
    draft: Draft
    # Stores the login for good. It runs before the browser is told that all went well.
    save: Callable[[UserAuth], Awaitable[None]]


async def in_browser(attempt: Attempt, port: int | None) -> None:
    account, person = attempt.account, attempt.person
    address = callback.Address.of(account, port)
    outcome: asyncio.Future[McpctlError | None] = asyncio.get_running_loop().create_future()
    one_at_a_time = asyncio.Lock()
    state: str | None = None

    async def finish(url: str) -> None:
        if parse_qs(url.partition("?")[2].partition("#")[0]).get("state") != [state]:
            # A stale tab or another local program must not be able to end the login.
            person.warn("Ignored a redirect whose state is not this login's.")
            raise McpctlError("oauth-failed", "the redirect's state is not this login's", "log in again")
        async with one_at_a_time:
            if not outcome.done():
                outcome.set_result(await _complete(attempt, auth, url))
        if failure := outcome.result():
            raise failure

    async def take_pastes() -> None:
        failure = None
        while (line := await person.pasted_url()) is not None:
            try:
                await finish(line.strip().strip("'\"")) if line.strip() else None
            except McpctlError as error:
                failure = error
        if failure and not outcome.done():
            outcome.set_result(failure)

    async with callback.listen(address, account.server.name, finish) as port:
        # A provider knows a registered client's URI in advance. Otherwise the path can tell providers apart.
        fixed = bool(address.url or attempt.issuer or account.option("client_metadata_url"))
        uri = address.url or f"http://127.0.0.1:{port}{'' if fixed else '/{issuer_hash}'}/callback"
        settings = account.settings(
            attempt.issuer, scopes=attempt.scopes, redirect_uri=uri, allow_fixed_redirect_uri=fixed
        )
        auth = account.auth(settings, attempt.draft, attempt.steps)
        request = await auth.start_authorization(session_id=_SESSION)
        state = request.state
        person.open_url(request.url)
        pasting = asyncio.create_task(take_pastes())
        try:
            failure = await asyncio.shield(outcome)
        finally:
            pasting.cancel()
    if failure:
        raise failure


async def _complete(attempt: Attempt, auth: UserAuth, url: str) -> McpctlError | None:
    try:
        await auth.finish_authorization(url, session_id=_SESSION)
        await attempt.save(auth)
    except OAuthError as error:
        return errors.translate(attempt.account.server.name, error)
    except McpctlError as error:
        return error
    return None
