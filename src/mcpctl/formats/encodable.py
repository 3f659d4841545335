"""The check that a value can be written to a JSON or TOML file."""

from pathlib import Path
from typing import Any

from mcpctl.base.json_values.json_strings import is_encodable
from mcpctl.errors import Code, Location, McpctlError


def require_encodable(value: Any, path: Path) -> None:
    """TOML has no way to write bytes that are not UTF-8, and Codewhale refuses a JSON file that tries."""
    if not is_encodable(value):
        message = "the edit would store a path or other text that is not valid UTF-8"
        hint = "rename the folder, or use a symlink to it that has a UTF-8 name"
        raise McpctlError(Code.ENCODING, message, hint, location=Location(path))
