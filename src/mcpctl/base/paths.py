"""Where Codewhale's files and mcpctl's own state live."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mcpctl.errors import Code, McpctlError

SERVER_FILE_VARIABLES = ("CODEWHALE_MCP_CONFIG", "DEEPSEEK_MCP_CONFIG")


def absolute_path(path: str | Path) -> Path:
    """Expand `~` and make the path absolute, without resolving symlinks."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def path_from_environment(*names: str) -> Path | None:
    return next((absolute_path(value) for name in names if (value := os.environ.get(name, "").strip())), None)


def home() -> Path:
    return path_from_environment("CODEWHALE_HOME") or Path.home() / ".codewhale"


def state_folder(home: Path) -> Path:
    return home / "mcpctl"


def legacy_home() -> Path:
    return Path.home() / ".deepseek"


def codewhale_file(name: str) -> Path:
    """The file's path in Codewhale's home, or in the legacy ~/.deepseek if it exists only there."""
    current, legacy = home() / name, legacy_home() / name
    if path_from_environment("CODEWHALE_HOME") or os.path.lexists(current) or not os.path.exists(legacy):
        return current
    return legacy


@dataclass(frozen=True)
class Paths:
    """The folders and files that one run works with."""

    home: Path
    workspace: Path
    workspace_given: bool
    settings_file: Path
    # Set by `--config FILE.json`: no other server file is read.
    only_server_file: Path | None = None
    ca_file: Path | None = None

    @classmethod
    def find(
        cls, *, config: Path | None = None, workspace: Path | None = None, ca_file: Path | None = None
    ) -> "Paths":
        folder = absolute_path(workspace or ".").resolve()
        if not folder.is_dir():
            raise McpctlError(
                Code.BAD_WORKSPACE, f"the workspace {folder} is not a folder", "check --workspace"
            )
        settings_file = path_from_environment("CODEWHALE_CONFIG_PATH") or codewhale_file("config.toml")
        only_server_file = None
        if config and config.suffix.lower() == ".toml":
            settings_file = absolute_path(config)
        elif config:
            only_server_file = absolute_path(config)
        ca_file = absolute_path(ca_file) if ca_file else path_from_environment("MCPCTL_CA_FILE")
        return cls(home(), folder, workspace is not None, settings_file, only_server_file, ca_file)

    @property
    def state(self) -> Path:
        return state_folder(self.home)

    @property
    def backups(self) -> Path:
        return self.state / "backups"

    @property
    def project_file(self) -> Path:
        return self.workspace / ".codewhale" / "mcp.json"

    @property
    def workspace_is_project(self) -> bool:
        """False if the workspace's `.codewhale` is Codewhale's home, as when mcpctl runs in `~`."""
        folder = os.path.realpath(self.project_file.parent)
        return folder not in (os.path.realpath(self.home), os.path.realpath(Path.home() / ".codewhale"))


@cache
def display_path(path: Path) -> str:
    """The path for messages: relative to the current folder, or starting with `~`, where possible."""
    if not path.is_absolute():
        return str(path)
    if path.is_relative_to(current := Path.cwd()) and current not in (Path.home(), Path(current.anchor)):
        return str(path.relative_to(current))
    if os.name != "nt" and path.is_relative_to(Path.home()):
        return str("~" / path.relative_to(Path.home()))
    return str(path)
