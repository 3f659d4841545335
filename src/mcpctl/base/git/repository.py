"""Where a git repository begins, and which folders are its worktrees. This reads files, and never runs git."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_MAX_PATH_BYTES = 64 * 1024


def up_to_root(start: Path) -> list[Path]:
    """The folder and its parents, up to the repository's root. Empty outside a repository."""
    home = Path.home().resolve()
    # Even with dotfiles in git, the home folder and what is above it are not a repository.
    below_home = [folder for folder in (start, *start.parents) if not home.is_relative_to(folder)]
    root = next((n for n, folder in enumerate(below_home) if os.path.lexists(folder / ".git")), -1)
    return below_home[: root + 1]


def git_folder(root: Path) -> Path:
    """The folder that all worktrees of the repository share."""
    own = _own_git_folder(root)
    return (own / _first_line(own / "commondir")).resolve()


def _own_git_folder(root: Path) -> Path:
    # In a submodule or a linked worktree, `.git` is a file that names the folder.
    dot_git = root / ".git"
    return root / _first_line(dot_git).removeprefix("gitdir: ") if dot_git.is_file() else dot_git


def _first_line(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return os.fsdecode(file.readline(_MAX_PATH_BYTES)).strip()


def _worktrees(root: Path) -> list[Path]:
    """The main one first. An unpacked archive can claim any repository, so both sides must name each other."""
    shared = git_folder(root)
    linked = [
        (record / _first_line(record / "gitdir")).resolve().parent
        for record in sorted(shared.glob("worktrees/*/"))
    ]
    main = shared.parent if shared.name == ".git" else shared
    roots = [main, *(each for each in linked if git_folder(each) == shared)]
    return roots if root in roots else [root]


def in_each_worktree(path: Path) -> list[Path]:
    """This real path as it is in each worktree of its repository, the main one first."""
    if folders := up_to_root(path):
        with suppress(OSError, ValueError):
            return [root / path.relative_to(folders[-1]) for root in _worktrees(folders[-1])]
    return [path]


@cache
def in_main_worktree(path: str) -> str:
    return str(in_each_worktree(Path(path))[0])
