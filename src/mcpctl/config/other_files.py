"""Files that describe a server, but are no list of servers."""

from pathlib import Path
from typing import Any

from mcpctl.base import hints
from mcpctl.base.paths import display_path
from mcpctl.config.schema import ROOT_NAMES
from mcpctl.errors import Code, Location, McpctlError

BUNDLE_SUFFIXES = (".mcpb", ".dxt")


def refuse_bundle(path: Path) -> None:
    if path.suffix.lower() in BUNDLE_SUFFIXES:
        message = "this is an MCP bundle, a zip archive with a server's code, which mcpctl does not install"
        raise McpctlError(Code.WRONG_TYPE, message, _bundle_hint("unzip it"), location=Location(path))


def refuse_description(root: dict[str, Any], path: Path) -> None:
    """Raise for a registry's entry, and for a bundle's manifest."""
    if any(isinstance(root.get(key), dict) for key in ROOT_NAMES):
        return
    if "server" in root and root.keys() & {"manifest_version", "mcpb_version", "dxt_version"}:
        message, hint = "this is the manifest of an MCP bundle", _bundle_hint("keep its folder")
    elif _holds_registry_entry(root):
        file = display_path(path) if path.is_file() else "./server.json"
        line = hints.command(
            "install", file if file.startswith((".", "/", "~")) or "\\" in file else f"./{file}"
        )
        message = "this is a registry entry (a server.json), not a list of servers"
        hint = f"add its server with {line}" if path.is_file() else f"save it, and add its server with {line}"
    elif isinstance(listed := root.get("servers"), list) and any(map(_holds_registry_entry, listed)):
        message = "this is a registry's list of entries, not a list of servers"
        hint = f"add each with {hints.command('install', 'NAME')}"
    else:
        return
    raise McpctlError(Code.WRONG_TYPE, message, hint, location=Location(path))


def _holds_registry_entry(value: Any) -> bool:
    return isinstance(value, dict) and (_is_registry_entry(value) or _is_registry_entry(value.get("server")))


def _is_registry_entry(value: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(name := value.get("name"), str):
        return False
    return (
        any(isinstance(value.get(key), list) for key in ("packages", "remotes"))
        or str(value.get("$schema")).endswith("/server.schema.json")
        or ("." in name.rpartition("/")[0] and not value.keys() & {"command", "url"})
    )


def _bundle_hint(first: str) -> str:
    line = hints.command("add", "NAME", "--", "COMMAND")
    return f'open the bundle in Claude Desktop; or {first}, and give its manifest\'s "mcp_config" to {line}'
