"""Codewhale's config.toml, and the managed file that overrides it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from mcpctl.base import files, managed_files
from mcpctl.base.frozen import frozen
from mcpctl.base.json_values.json_paths import value_at
from mcpctl.base.paths import absolute_path, codewhale_file, path_from_environment
from mcpctl.errors import Code, Location, McpctlError
from mcpctl.formats.toml import parse_toml

T = TypeVar("T")

_TYPE_NAMES: dict[type, str] = {str: "a string", int: "a whole number", bool: "true or false", list: "a list"}


def read_toml(path: Path) -> dict[str, Any]:
    text = files.read_text(path, files.MAX_SETTINGS_BYTES)
    return parse_toml(text, path) if text else {}


@frozen
class Settings:
    # The managed files first, as they win.
    layers: tuple[tuple[Path, Mapping[str, Any]], ...]

    # The file that requirements_path names. It holds allowed_approval_policies.
    requirements: Path | None = None

    @classmethod
    def load(cls, path: Path) -> "Settings":
        user = (path, read_toml(path))
        # The default config.toml is read even with --config, and the system's managed file always is,
        # so that no flag or variable can turn off an administrator's settings.
        default_file = codewhale_file("config.toml")
        user_settings = cls(
            (user,) if path == default_file else ((default_file, read_toml(default_file)), user)
        )
        candidates = [
            *managed_files.codewhale_files("managed_config.toml"),
            user_settings.path("managed_config_path"),
            path_from_environment("CODEWHALE_MANAGED_CONFIG_PATH"),
        ]
        managed = tuple((file, read_toml(file)) for file in candidates if file)
        return cls((*managed, user), cls((*managed, *user_settings.layers)).path("requirements_path"))

    @property
    def user_file(self) -> Path:
        return self.layers[-1][0]

    def find(self, kind: type[T], *keys: str) -> tuple[T, Path] | None:
        """A setting, and the file that sets it."""
        for path, data in self.layers:
            value = value_at(data, keys)
            if type(value) is kind:
                return value, path
            if value is not None:
                message = f"{'.'.join(keys)} must be {_TYPE_NAMES.get(kind, 'a table')}"
                raise McpctlError(
                    Code.WRONG_TYPE, message, "correct it or remove it", location=Location(path)
                )
        return None

    def get(self, kind: type[T], *keys: str) -> T | None:
        found = self.find(kind, *keys)
        return found[0] if found else None

    def path(self, key: str) -> Path | None:
        """A path setting. A relative one is resolved from its file's folder, not from the current one."""
        found = self.find(str, key)
        if not found or not found[0].strip():
            return None
        return absolute_path(found[1].parent / os.path.expanduser(found[0]))
