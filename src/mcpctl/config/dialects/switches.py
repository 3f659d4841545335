"""Reading the files beside a client's server file that turn its servers off."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from mcpctl.base import files
from mcpctl.errors import McpctlError
from mcpctl.formats.jsonc import Document


def settings_in(path: Path) -> dict[str, Any]:
    """A missing or damaged file turns nothing off, so its servers are still checked."""
    try:
        value = Document(files.read_text(path) or "", path).value
    except McpctlError:
        return {}
    return value if isinstance(value, dict) else {}


def listed_in(paths: Iterable[Path], key: str) -> Callable[[str], bool]:
    lists = [names for path in paths if isinstance(names := settings_in(path).get(key), list)]
    return lambda name: any(name in names for names in lists)
