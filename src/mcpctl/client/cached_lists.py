"""A lazy server's handshake and lists, which are given out while it is not running."""

from typing import Any, NamedTuple

from mcpctl import masking
from mcpctl.client import cache, targets
from mcpctl.config.model import Config, Server
from mcpctl.errors import McpctlError
from mcpctl.formats.state_file import StateFormat
from mcpctl.protocol.revisions import ClientInfo, Handshake


class CachedLists(NamedTuple):
    protocol: str
    # The server's response to the handshake.
    greeting: dict[str, Any]
    # By method, the items of all pages. None where the server does not know the method.
    items: dict[str, list[Any] | None]

    @property
    def handshake(self) -> Handshake:
        return Handshake.of(self.protocol, self.greeting)


_FORMAT = StateFormat("the cache", 1, CachedLists, durable=False, indent=None, limit=cache.MAX_BYTES)


def key_of(config: Config, server: Server, client: ClientInfo) -> str | None:
    """None for a server that cannot be used. Some servers list tools by what the client can do."""
    try:
        fingerprint = targets.fingerprint(config, server)
    except McpctlError:
        return None
    facts: list[object] = [client.version, client.capabilities]
    if "roots" in client.capabilities:
        # The server can learn the workspace from them, whatever its entry says.
        facts.append(None if config.paths.is_workspace_unknown else str(config.paths.workspace))
    return targets.lazy_key(config, server, fingerprint, *facts)


def read(config: Config, server: Server, client: ClientInfo) -> CachedLists | None:
    key = key_of(config, server, client)
    return _FORMAT.read_or_none(cache.variant_path(config.paths, server, key)) if key else None


def write(config: Config, server: Server, key: str, lists: CachedLists) -> None:
    masked = CachedLists(lists.protocol, masking.mask_data(lists.greeting), masking.mask_data(lists.items))
    cache.write_variant(config.paths, server, key, _FORMAT, masked)
