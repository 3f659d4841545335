"""Why a shared server's last start failed, for the clients that were waiting for that start."""

import json
import os
from typing import Any, NamedTuple

from mcpctl import masking
from mcpctl.base import files
from mcpctl.client import cache
from mcpctl.client.daemon import records, wire
from mcpctl.config.model import Config, Server
from mcpctl.errors import McpctlError
from mcpctl.formats.state_file import StateFormat


class FailedStart(NamedTuple):
    # Tells it from an earlier one with the same error.
    id: str
    error: dict[str, Any]


_FORMAT = StateFormat("the cache", 1, FailedStart, durable=False, indent=None)


def _key(config: Config, server: Server) -> str:
    same_start = [wire.VERSION, wire.fingerprint(config, server), wire.program(server), records.label()]
    return files.digest(json.dumps(same_start))


def last(config: Config, server: Server) -> FailedStart | None:
    return _FORMAT.read_or_none(cache.variant_path(config.paths, server, _key(config, server)))


def note(config: Config, server: Server, error: McpctlError) -> None:
    failed = FailedStart(os.urandom(8).hex(), masking.mask_data(wire.describe(error)) | {"code": error.code})
    cache.write_variant(config.paths, server, _key(config, server), _FORMAT, failed)
