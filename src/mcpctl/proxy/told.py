"""What a client has been told, and the answers that a lazy server's cache gives in its place."""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from mcpctl import masking
from mcpctl.base.text import Json
from mcpctl.client import cached_lists, tool_definitions
from mcpctl.config.model import Config, Server
from mcpctl.protocol import message_shapes, revisions, rpc_errors
from mcpctl.protocol.revisions import LIST_KEYS, ClientInfo, Handshake
from mcpctl.proxy import translation

if TYPE_CHECKING:
    from mcpctl.services.calls.lock_guard import LockGuard

ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
URIS = "resourceSubscriptions"
KINDS = ("tools", "prompts", "resources")
FLAGS = {f"notifications/{kind}/list_changed": f"{kind}ListChanged" for kind in KINDS}
# For each method that reads: the built-in tool by which a rule names it.
READS = {
    "resources/read": "mcp_read_resource",
    "resources/subscribe": "mcp_read_resource",
    "resources/list": "list_mcp_resources",
    "resources/templates/list": "list_mcp_resource_templates",
    "prompts/get": "mcp_get_prompt",
    "prompts/list": "list_mcp_prompts",
}


@dataclass
class ToldList:
    digests: set[int] = field(default_factory=set)
    # False while the client has not asked for the last page.
    is_whole: bool = False

    def differs_from(self, items: list[Any]) -> bool:
        live = digests_of(items)
        return live != self.digests if self.is_whole else not live >= self.digests


def digests_of(items: list[Any]) -> set[int]:
    """Masked, as the cache is."""
    return {hash(json.dumps(item, sort_keys=True)) for item in masking.mask_data(items)}


@dataclass
class Told:
    handshake: Handshake | None = None
    log_level: str | None = None
    lists: dict[str, ToldList] = field(default_factory=dict)
    tool_names: set[str] = field(default_factory=set)

    def note_list(self, method: str, params: Json, result: Json) -> None:
        """`result` is as the server gave it. That of any other method is ignored."""
        if not (key := LIST_KEYS.get(method)):
            return
        if params.get("cursor") is None or method not in self.lists:
            self.lists[method] = ToldList()
        told, items = self.lists[method], result.get(key)
        told.digests |= digests_of(items if isinstance(items, list) else [])
        told.is_whole = result.get("nextCursor") is None

    def offered(self, server: Server, method: str, result: Json) -> Json:
        """The result without the tools that the server's filters hide."""
        if method != "tools/list":
            return result
        self.tool_names.update(tool["name"] for tool in result["tools"])
        return result | {"tools": [tool for tool in result["tools"] if server.offers(tool["name"])]}

    def answer_from_cache(
        self, config: Config, server: Server, client: ClientInfo, request: Json, lock: "LockGuard | None"
    ) -> Json | None:
        """None if it takes the server. The request has passed the gate."""
        method, params = request["method"], request["params"]
        if method in ("ping", "logging/setLevel"):
            self.log_level = level_in(method, params) or self.log_level
            return translation.result_for(client, method, {})
        is_greeting = method in (revisions.INITIALIZE, revisions.DISCOVER)
        if not is_greeting and (method not in LIST_KEYS or params.get("cursor") is not None):
            return None
        if not (cached := cached_lists.read(config, server, client)):
            return None
        if lock and (is_greeting or method == "tools/list"):
            sound = (
                each for each in cached.items.get("tools/list") or () if not tool_definitions.problem(each)
            )
            tools = (tool_definitions.repair(each, cached.protocol).definition for each in sound)
            if not lock.admits_all(tools, cached.greeting.get("instructions")):
                return None
        if is_greeting:
            self.handshake = cached.handshake
            return translation.handshake_result(self.handshake, client, server.name)
        if method not in cached.items:
            return None
        if (items := cached.items[method]) is None:
            raise rpc_errors.refusal(rpc_errors.METHOD_NOT_FOUND, "Method not found")
        self.log_level = level_in(method, params) or self.log_level
        self.note_list(method, params, result := {LIST_KEYS[method]: items})
        return self.offered(server, method, translation.result_for(client, method, result))


def level_in(method: str, params: Json) -> Any:
    if method == "logging/setLevel":
        return params.get("level")
    return message_shapes.field(params, "_meta", revisions.LOG_LEVEL_KEY)


def listens_only_to_lists(request: Json) -> bool:
    wanted = request["params"].get("notifications")
    return (
        request["method"] == revisions.LISTEN
        and isinstance(wanted, dict)
        and not any(value for key, value in wanted.items() if key not in FLAGS.values())
    )


def list_flags_in(wanted: Json) -> Json:
    return {flag: True for flag in FLAGS.values() if wanted.get(flag)}
