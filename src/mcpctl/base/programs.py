"""Finding another program and writing its command line, the same way on every platform."""

import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from mcpctl.base import late_imports

if sys.platform == "win32":
    from mcpctl.base.windows import batch_files, lookup, quoting

NOT_EXECUTABLE_HINT = ("" if sys.platform == "win32" else "run `chmod +x` on it, or ") + (
    "name its interpreter as the command and put the file in args"
)


def find(command: str, search_path: str | None = None) -> str | None:
    """The absolute path of a program. A bare name is looked for only on the path, by default mcpctl's own."""
    if sys.platform == "win32":
        found = lookup.find(command, os.environ.get("PATH", "") if search_path is None else search_path)
    else:
        found = _which(command, os.X_OK, search_path)
    return found and os.path.abspath(found)


def is_present(command: str, search_path: str) -> bool:
    """Whether there is such a file, though it may not be a program."""
    if os.path.dirname(command):
        return os.path.exists(command)
    return sys.platform != "win32" and _which(command, os.F_OK, search_path) is not None


def _which(command: str, mode: int, search_path: str | None) -> str | None:
    # shutil needs these only for archives.
    late_imports.load("shutil", bz2=(), lzma=(), zlib=())
    import shutil

    return shutil.which(command, mode, search_path)


def safe_command(
    argv: Sequence[str], env: Mapping[str, str], cwd: Path
) -> tuple[Sequence[str], Mapping[str, str]]:
    """The argv and environment to start so that a program from `find` gets these arguments unchanged.

    Raises McpctlError if there are none, and OSError if the program cannot be read.
    """
    if sys.platform == "win32":
        return batch_files.safe_command(argv, env, cwd)
    return argv, env


def join(words: Sequence[str]) -> str:
    """The words as one would type them in this system's shell."""
    if sys.platform == "win32":
        return quoting.command_line(words)
    return " ".join(word if re.fullmatch(r"[\w@%+=:,./*-]+", word) else shlex.quote(word) for word in words)


def split(line: str) -> list[str]:
    """The reverse of `join`. It may raise ValueError for a quote that is not closed."""
    if sys.platform == "win32":
        return quoting.split(line)
    return shlex.split(line)
