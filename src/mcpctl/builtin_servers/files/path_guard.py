"""The paths that the tools may use: those in the workspace, except configuration and credentials."""

import os
import re
import stat
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from mcpctl.base import managed_files
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import SERVER_FILE_VARIABLES, Paths, path_from_environment
from mcpctl.base.text import printable
from mcpctl.errors import Code, McpctlError

MAX_ENTRIES_PER_FOLDER = 10_000

_CONFIG_FOLDERS = frozenset({".codewhale", ".deepseek"})
_SECRET_SUBFOLDERS = ("mcpctl", "secrets", "credentials")
_SYSTEM_FOLDERS = [managed_files.OWN_FOLDER, managed_files.CODEWHALE_FOLDER]
if os.name != "nt":
    # It shows the environment of every process, tokens included.
    _SYSTEM_FOLDERS.append(Path("/proc"))
_FILE_VARIABLES = (*SERVER_FILE_VARIABLES, "CODEWHALE_CONFIG_PATH", "MCPCTL_MANAGED_POLICY")
# Names that Windows treats specially: streams ("a:b"), devices ("nul") and a trailing dot or space.
_WINDOWS_ALIAS = re.compile(r".*(:.*|[^.][. ]+)|(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)


def workspace_refusal(paths: Paths) -> str | None:
    """An error message if the workspace defaulted to `/` or home, where desktop clients start servers."""
    if paths.workspace_given:
        return None
    if paths.workspace == paths.workspace.parent:
        what = "the root of the file system"
    elif _file_id(paths.workspace) == _file_id(Path.home()):
        what = "the home folder"
    else:
        return None
    return (
        f"calls are refused because the workspace would be {what} ({paths.workspace}); "
        "start the server in a project folder, or name one with --workspace"
    )


@frozen
class PathGuard:
    """A snapshot of the protected files, by path and inode."""

    root: Path
    folders: tuple[str, ...]
    files: tuple[str, ...]
    file_ids: frozenset[tuple[int, int]]

    @classmethod
    def build(cls, paths: Paths, protected: Sequence[Path]) -> "PathGuard":
        homes = {
            paths.home,
            *(base / name for base in (Path.home(), paths.workspace) for name in _CONFIG_FOLDERS),
        }
        secret_folders = [home / name for home in homes for name in _SECRET_SUBFOLDERS]
        folders = [*homes, *secret_folders, *_SYSTEM_FOLDERS]
        overrides = [
            paths.settings_file,
            paths.only_server_file,
            *map(path_from_environment, _FILE_VARIABLES),
        ]
        files = [*protected, *filter(None, overrides)]
        # Protect the targets of symlinks too: the real files may be in a dotfiles repository.
        home_files = [entry for home in homes for entry in _files_in(home, depth=1)]
        home_files += [entry for folder in secret_folders for entry in _files_in(folder, depth=3)]
        files += [Path(entry) for entry in home_files if entry.is_symlink()]
        return cls(
            paths.workspace,
            tuple({fold(os.path.realpath(folder)) + os.sep for folder in folders}),
            tuple({fold(path) for file in files for path in _real_paths(file)}),
            frozenset(filter(None, map(_file_id, [*folders, *files, *map(Path, home_files)]))),
        )

    def resolve(self, given: str, *, writing: bool = False) -> Path:
        """The real path, with every link followed, if the tools may use it."""
        if "\0" in given:
            raise McpctlError(Code.BAD_PATH, "a path cannot contain a NUL character")
        named = self.absolute(given)
        outside = McpctlError(
            Code.OUTSIDE_WORKSPACE, f"{given} leads outside the workspace", f"use a path within {self.root}"
        )
        # Merely resolving \\host\share would make Windows sign in to that host.
        if named.drive.startswith("\\\\") and named.drive.lower() != self.root.drive.lower():
            raise outside
        if os.name == "nt" and any(map(_WINDOWS_ALIAS.fullmatch, named.parts[1:])):
            raise McpctlError(Code.BAD_PATH, f"{given} is not an ordinary file name on Windows")
        real = Path(os.path.realpath(named))
        # At a loop of links realpath gives up, and leaves the rest of the path unresolved.
        if any(map(os.path.islink, (real, *real.parents))):
            raise McpctlError(Code.BAD_PATH, f"{given} leads through a loop of symbolic links")
        if not real.is_relative_to(self.root):
            raise outside
        names = {fold(part) for part in (*Path(os.path.normpath(named)).parts, *real.parts)}
        if names & _CONFIG_FOLDERS or any(map(self.is_protected, (real, *real.parents))):
            message = (
                f"{given} is protected: it belongs to mcpctl's or Codewhale's configuration or credentials"
            )
            raise McpctlError(Code.PROTECTED_PATH, message)
        if writing and ".git" in names:
            message = f"{given} is protected: a change under .git can make git run a program"
            raise McpctlError(Code.PROTECTED_PATH, message)
        return real

    def absolute(self, given: str) -> Path:
        return self.root / (os.path.expanduser(given) if Path(given).parts[:1] == ("~",) else given)

    def is_protected(self, real: Path) -> bool:
        """Whether this file or folder itself is protected. The caller must check its parents."""
        folded = fold(str(real))
        folder, name = os.path.split(folded)
        # NAME.lock, NAME.bak and the temporary .NAME.x go with NAME.
        companions = (f"{folded}.", os.path.join(folder, f"{name.removeprefix('.')}."))
        return (
            name in _CONFIG_FOLDERS
            or (folded + os.sep).startswith(self.folders)
            or any(companion.startswith(f"{file}.") for file in self.files for companion in companions)
            or _file_id(real) in self.file_ids
        )

    def show(self, real: Path) -> str:
        return printable(real.relative_to(self.root).as_posix())


def fold(text: str) -> str:
    """Normalise case and Unicode, as a case-insensitive file system does."""
    if text.isascii():
        return text.lower()
    return "".join(
        c for c in unicodedata.normalize("NFD", text).casefold() if unicodedata.category(c) != "Cf"
    )


def _real_paths(file: Path) -> tuple[str, str]:
    """The file's target and its own path. They differ for a symlink, whose lock file is beside the link."""
    return os.path.realpath(file), os.path.join(os.path.realpath(file.parent), file.name)


def _file_id(path: Path) -> tuple[int, int] | None:
    """Device and inode, which are the same through hard links, bind mounts and Windows short names."""
    try:
        status = path.stat()
    except OSError:
        return None
    is_usable = status.st_ino and (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode))
    return (status.st_dev, status.st_ino) if is_usable else None


def _files_in(folder: Path, *, depth: int) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in islice(entries, MAX_ENTRIES_PER_FOLDER):
            if not os.path.isdir(entry):
                yield entry
            elif depth > 1:
                yield from _files_in(Path(entry), depth=depth - 1)
