"""Where Codewhale's files and mcpctl's own state live."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from mcpctl.base.frozen import frozen
from mcpctl.base.git import repository
from mcpctl.errors import Code, McpctlError, UsageError

SERVER_FILE_VARIABLES = ("CODEWHALE_MCP_CONFIG", "DEEPSEEK_MCP_CONFIG")
_PROJECT_FILE = Path(".codewhale", "mcp.json")
ChosenFile = Literal["user", "project"]


_last_folder: Path | None = None


def current_folder() -> Path:
    """Unlike `Path.cwd()`, this outlasts the folder's deletion, and enters it again once it is back."""
    global _last_folder
    try:
        _last_folder = Path.cwd()
    except FileNotFoundError:
        if not _last_folder:
            raise
        with suppress(OSError):
            os.chdir(_last_folder)
    return _last_folder


def absolute_path(path: str | Path) -> Path:
    """Expand `~` and make the path absolute, without resolving symlinks."""
    path = os.path.expanduser(path)
    return Path(os.path.abspath(path if os.path.isabs(path) else current_folder() / path))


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


class ServerId(NamedTuple):
    """What identifies a server. A bare name does not: two files may each have a "db"."""

    # The real path of the file that declares it.
    file: str
    name: str

    @classmethod
    def of(cls, file: Path, name: str) -> "ServerId":
        return cls(os.path.realpath(file), name)


def _is_users_folder(folder: Path) -> bool:
    """Whether its `.codewhale` is Codewhale's home, as that of `~` is."""
    own = os.path.realpath(folder / ".codewhale")
    return own in (os.path.realpath(home()), os.path.realpath(Path.home() / ".codewhale"))


def _nearest_project(start: Path) -> Path:
    with_file = (folder for folder in repository.up_to_root(start) if os.path.lexists(folder / _PROJECT_FILE))
    return next((folder for folder in with_file if not _is_users_folder(folder)), start)


@frozen
class Paths:
    """The folders and files that one run works with."""

    home: Path
    # --workspace, or the current folder. The file tools reach no further.
    workspace: Path
    workspace_given: bool
    # The workspace, or the nearest folder above it in its repository that has a server file.
    project: Path
    settings_file: Path
    # Set by `--config FILE.json`: no other server file is read.
    only_server_file: Path | None = None
    ca_file: Path | None = None
    # Set by --user or --project: only that file's servers are used.
    chosen_file: ChosenFile | None = None
    # True behind a client that has not named its workspace. `workspace` is then only where it started mcpctl.
    is_workspace_unknown: bool = False
    # Set by `proxy --client`: the user's servers have the filters that this client keeps.
    client: str | None = None

    @classmethod
    def find(
        cls,
        *,
        config: Path | None = None,
        workspace: Path | None = None,
        ca_file: Path | None = None,
        chosen_file: ChosenFile | None = None,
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
        if chosen_file and only_server_file:
            raise UsageError(f"--{chosen_file} and --config name different files", "give only one")
        project = folder if workspace else _nearest_project(folder)
        is_given = workspace is not None
        return cls(home(), folder, is_given, project, settings_file, only_server_file, ca_file, chosen_file)

    def moved_to(self, folder: Path) -> "Paths":
        """As if mcpctl had been started there."""
        return replace(self, workspace=folder, project=_nearest_project(folder), is_workspace_unknown=False)

    @property
    def state(self) -> Path:
        return state_folder(self.home)

    @property
    def backups(self) -> Path:
        return self.state / "backups"

    @property
    def cut_results(self) -> Path:
        return self.state / "results"

    @property
    def project_file(self) -> Path:
        return self.project / _PROJECT_FILE

    @property
    def is_in_project(self) -> bool:
        return not _is_users_folder(self.project)

    def require_project(self) -> None:
        if not self.is_in_project:
            message = f"{self.project_file.parent} is your own settings folder, not a project's"
            raise McpctlError(Code.NOT_A_PROJECT, message, "run this in a project, or pass --workspace")


@cache
def possible_locks(server_file: Path) -> tuple[Path, ...]:
    """Each place that `lock_format.place_of` could name. Without a file there, no code of the lock is loaded."""
    folder = server_file.parent
    near = [folder, folder.parent] if folder.name.startswith(".") else [folder]
    real = (Path(os.path.realpath(each)) for each in near)
    roots = ((repository.up_to_root(each) or [each])[-1] for each in real)
    return tuple({each / "mcp.lock.json" for each in (folder, *roots)})


def lock_stamps(server_file: Path) -> list[tuple[int, int, int]]:
    """Empty if there is no lock. It differs after each change to one."""
    stamps = []
    for path in possible_locks(server_file):
        with suppress(OSError):
            stat = os.stat(path)
            stamps.append((stat.st_mtime_ns, stat.st_size, stat.st_ino))
    return stamps


@cache
def display_path(path: Path) -> str:
    """The path for messages: relative to the current folder, or starting with `~`, where possible."""
    if not path.is_absolute():
        return str(path)
    current = current_folder()
    if path.is_relative_to(current) and current not in (Path.home(), Path(current.anchor)):
        return str(path.relative_to(current))
    if os.name != "nt" and path.is_relative_to(Path.home()):
        return str("~" / path.relative_to(Path.home()))
    return str(path)


def codewhale_is_installed() -> bool:
    """By its program alone, as mcpctl itself creates ~/.codewhale and the files in it."""
    from mcpctl.base import programs

    return programs.find("codewhale") is not None
