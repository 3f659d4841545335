"""A handshake without the server. A client names its roots only after one, and the server needs them to start."""

from mcpctl import __version__
from mcpctl.base.text import Json

# For each request that a client makes unasked: the capability that it needs, and its result without that.
_WITHOUT_CAPABILITY: dict[str, tuple[str, Json]] = {
    "tools/list": ("tools", {"tools": []}),
    "prompts/list": ("prompts", {"prompts": []}),
    "resources/list": ("resources", {"resources": []}),
    "resources/templates/list": ("resources", {"resourceTemplates": []}),
    "logging/setLevel": ("logging", {}),
}


def result(name: str, version: str) -> Json:
    lists = {kind: {"listChanged": True} for kind in ("tools", "prompts", "resources")}
    return {
        "protocolVersion": version,
        "capabilities": lists | {"logging": {}},
        "serverInfo": {"name": name, "version": __version__},
    }


def stand_in(method: str, real_greeting: Json) -> Json | None:
    """The result of a request for something that was promised, but that the server turns out to lack."""
    capability, empty = _WITHOUT_CAPABILITY.get(method, ("", None))
    return None if capability in (real_greeting.get("capabilities") or {}) else empty
