"""Agreeing on a protocol revision: `server/discover` for 2026-07-28, `initialize` for the earlier ones."""

import asyncio
import logging
import re

from mcpctl.base.text import Json
from mcpctl.client.rpc.session import Session
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol import message_shapes, rpc_errors
from mcpctl.protocol.revisions import DISCOVER, HANDSHAKE_VERSIONS, INITIALIZE, MODERN, Handshake
from mcpctl.protocol.rpc_errors import ServerError

log = logging.getLogger(__name__)

# How long `server/discover` may go unanswered before `initialize` is sent too.
_SILENCE_SECONDS = {"stdio": 1.0, "http": 2.0}
# Failures that say nothing about the server's revision, so that the other request would only repeat them.
_FINAL_CODES = rpc_errors.UNREACHABLE | {Code.TOO_LARGE, Code.EXITED}


async def handshake(session: Session) -> Handshake:
    attempt = session.attempt
    if attempt.avoids_discover or attempt.transport == "sse" or attempt.client_info.version != MODERN:
        handshake = await _initialize_first(session)
    else:
        handshake = await _discover_first(session)
    session.is_modern = handshake.protocol == MODERN
    if session.is_modern:
        attempt.avoids_discover = False
        return handshake
    newest = handshake.protocol
    # Some servers agree to any revision, and then refuse it in the header of the next message.
    while refusal := await _refusal_of_initialized(session):
        older = [version for version in HANDSHAKE_VERSIONS if version < min(handshake.protocol, newest)]
        if not older or not re.search(r"(?i)protocol.?version", refusal.said):
            break
        handshake = await _initialize(session, newest := older[-1])
    return handshake


async def _initialize_first(session: Session) -> Handshake:
    try:
        return await _initialize(session)
    except ServerError as refusal:
        if not _suggests_modern(refusal):
            raise
    return await _discover(session)


async def _discover_first(session: Session) -> Handshake:
    """Add `initialize` after a refusal or a silence, and take the first success."""
    silence = _SILENCE_SECONDS[session.attempt.transport]
    discovering = session.in_background(_discover(session))
    initializing = None
    try:
        await asyncio.wait([discovering], timeout=silence)
        if discovering.done() and not _is_worth_initializing(discovering.exception()):
            return discovering.result()
        initializing = session.in_background(_initialize(session))
        await asyncio.wait([discovering, initializing], return_when=asyncio.FIRST_COMPLETED)
        if discovering.done() and not discovering.exception():
            return discovering.result()
        try:
            handshake = await initializing
        except ServerError as refusal:
            return await _after_initialize_refused(session, refusal, discovering, silence)
        session.attempt.avoids_discover = not discovering.done()
        return handshake
    finally:
        discovering.cancel()
        if initializing:
            initializing.cancel()


async def _after_initialize_refused(
    session: Session, refusal: ServerError, discovering: "asyncio.Task[Handshake]", silence: float
) -> Handshake:
    # The server is evidently running, so it gets little more time, unless it says that it is a new one.
    await asyncio.wait([discovering], timeout=None if refusal.is_modern else silence)
    if not discovering.done():
        raise refusal
    about_discover = discovering.exception()
    if about_discover is None:
        return discovering.result()
    if _suggests_modern(refusal):
        # The first failure may have been a passing one, or a token that has been replaced since.
        return await _discover(session)
    if isinstance(about_discover, ServerError) and about_discover.is_modern:
        raise about_discover
    raise refusal


def _is_worth_initializing(discover_failure: BaseException | None) -> bool:
    return isinstance(discover_failure, McpctlError) and discover_failure.code not in _FINAL_CODES


def _suggests_modern(refusal: ServerError) -> bool:
    return refusal.is_modern or refusal.rpc_code == rpc_errors.METHOD_NOT_FOUND


async def _discover(session: Session) -> Handshake:
    params = {"_meta": session.attempt.client_info.modern_meta}
    try:
        result = await session.request(DISCOVER, params)
    except ServerError as refusal:
        if MODERN not in refusal.supported_versions:
            raise
        result = await session.request(DISCOVER, params)
    versions = result.get("supportedVersions")
    if not isinstance(versions, list) or MODERN not in versions:
        raise rpc_errors.unsupported_version(versions)
    return Handshake.of(MODERN, result)


async def _initialize(session: Session, newest: str = MODERN) -> Handshake:
    """A server should respond with a revision of its own. One that refuses ours is offered older ones."""
    client_info, first_refusal = session.attempt.client_info, None
    offers = [version for version in HANDSHAKE_VERSIONS if version <= min(client_info.version, newest)]
    while True:
        offered = offers.pop()
        params = {
            "protocolVersion": offered,
            "capabilities": client_info.capabilities,
            "clientInfo": client_info.info,
        }
        try:
            result = await session.request(INITIALIZE, params)
        except ServerError as refusal:
            log.info("%s: %s", session.attempt.server_name, refusal.message)
            first_refusal = first_refusal or refusal
            if not (offers := _older_offers(refusal, offered, offers)):
                raise first_refusal from None
            continue
        if first_refusal:
            session.attempt.tolerate("refuses a newer protocol revision, where it should answer with its own")
        return Handshake.of(_agreed_version(session, offered, result), result)


def _older_offers(refusal: ServerError, refused: str, untried: list[str]) -> list[str]:
    if MODERN in refusal.supported_versions:
        return []
    if refusal.supported_versions:
        return sorted(v for v in refusal.supported_versions if isinstance(v, str) and v < refused)[-4:]
    # Before 2026-07-28 no error code means this, so only the server's words can tell.
    if named := [version for version in untried if version in refusal.said]:
        return named
    is_about_version = refusal.code is Code.UNSUPPORTED_PROTOCOL or re.search(
        r"(?i)version|revision|protocol", refusal.said
    )
    is_unexplained = refusal.rpc_code == rpc_errors.INVALID_PARAMS or refusal.status in (400, 412, 422, 426)
    return untried if is_about_version or is_unexplained else []


def _agreed_version(session: Session, offered: str, result: Json) -> str:
    version = result.get("protocolVersion")
    if version in HANDSHAKE_VERSIONS:
        return str(version)
    if not version and not ("capabilities" in result or "serverInfo" in result):
        raise rpc_errors.protocol_error("the answer to initialize names no protocol version")
    is_date = isinstance(version, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", version, re.ASCII)
    if is_date and str(version) > MODERN:
        raise rpc_errors.unsupported_version(version)
    session.attempt.tolerate(
        f"answers initialize with the protocol revision {message_shapes.excerpt(repr(version))}"
    )
    return str(version) if is_date and version != MODERN else offered


async def _refusal_of_initialized(session: Session) -> ServerError | None:
    try:
        await session.notify("notifications/initialized")
    except ServerError as refusal:
        session.attempt.tolerate(f"refuses notifications/initialized ({refusal.message})")
        return refusal
    return None
