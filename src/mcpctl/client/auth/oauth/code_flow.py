"""The authorization code flow: the browser is redirected to a loopback port, or the user pastes that URL."""

import asyncio
from urllib.parse import parse_qs

from mcp.client.oauth import OAuthError, UserAuth

from mcpctl.client.auth.oauth import callback, errors, redirects
from mcpctl.client.auth.oauth.login_attempt import LoginAttempt
from mcpctl.errors import Code, McpctlError


async def in_browser(attempt: LoginAttempt, port: int | None) -> None:
    account, ui = attempt.account, attempt.ui
    address = callback.Address.of(account, port)
    outcome: asyncio.Future[McpctlError | None] = asyncio.get_running_loop().create_future()
    finish_lock = asyncio.Lock()
    state: str | None = None

    async def finish(url: str) -> None:
        if parse_qs(url.partition("?")[2].partition("#")[0]).get("state") != [state]:
            # A stale tab or another local program must not be able to end the login.
            ui.warn("Ignored an address that is not from this login. Still waiting for the right one.")
            raise McpctlError(Code.OAUTH_FAILED, "the redirect's state is not this login's", "log in again")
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
        auth, request = await redirects.start_authorization(attempt, address, port)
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
        await auth.finish_authorization(url, session_id=redirects.SESSION)
        await attempt.save(auth)
    except OAuthError as error:
        return errors.translate(attempt.account.server, error)
    except McpctlError as error:
        return error
    return None
