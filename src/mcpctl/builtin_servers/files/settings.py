"""`mcp_server.toml`: which tools the operator exposes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcpctl.base.frozen import frozen
from mcpctl.base.paths import codewhale_file
from mcpctl.builtin_servers.files.definitions import DEFINITIONS, READ_TOOLS, SEARCH_SECONDS
from mcpctl.config.settings import read_toml
from mcpctl.errors import Code, Location, McpctlError, did_you_mean

_DEFAULTS = {"expose_tools": list(READ_TOOLS), "require_approval": True, "search_timeout": SEARCH_SECONDS}


@frozen
class Settings:
    path: Path
    exposed: tuple[str, ...]
    withheld: tuple[str, ...]
    search_timeout: float
    notices: tuple[str, ...]


def load() -> Settings:
    path = codewhale_file("mcp_server.toml")
    document = read_toml(path)

    def wrong(message: str, example: str) -> McpctlError:
        return McpctlError(Code.BAD_SETTING, message, f"for example: {example}", location=Location(path))

    if not isinstance(table := document.get("server", {}), dict):
        raise wrong("server must be a table", "[server]")
    names, approval, timeout = (table.get(key, default) for key, default in _DEFAULTS.items())
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise wrong("expose_tools must be a list of tool names", 'expose_tools = ["file_read", "search"]')
    if not isinstance(approval, bool):
        raise wrong("require_approval must be true or false", "require_approval = false")
    if type(timeout) not in (int, float) or not 0 < timeout <= SEARCH_SECONDS:
        raise wrong(
            f"search_timeout must be above 0 and at most {SEARCH_SECONDS} seconds", "search_timeout = 10"
        )

    known = [name for name in dict.fromkeys(names) if name in DEFINITIONS]
    withheld = tuple(name for name in known if approval and name not in READ_TOOLS)
    exposed = tuple(name for name in known if name not in withheld)
    notices = [f"{path}: {mistake}" for mistake in _mistakes(document, table, names)]
    notices += [why_withheld(name, path) for name in withheld]
    return Settings(path, exposed, withheld, timeout, tuple(notices))


def why_withheld(name: str, path: Path) -> str:
    return f"{name} is withheld because it changes files; to allow it, set require_approval = false in {path}"


def _mistakes(document: dict[str, Any], table: dict[str, Any], names: list[str]) -> Iterator[str]:
    for key in document:
        if key != "server":
            yield f'"{key}" is ignored; settings belong under [server]'
    for kind, given, known in (("key", table, _DEFAULTS), ("tool", names, DEFINITIONS)):
        for word in given:
            if word not in known:
                hint = did_you_mean(word, known) or f"the {kind}s are {', '.join(known)}"
                yield f'unknown {kind} "{word}" is ignored; {hint}'
