"""Keeping a file out of `git status`, without changing anything that is committed."""

import os
import re
from contextlib import suppress
from pathlib import Path

from mcpctl.base import edits
from mcpctl.base.git import repository
from mcpctl.errors import McpctlError


def exclude(path: Path) -> None:
    """List the file in `.git/info/exclude`, if it is in a repository. A failure is no reason to stop."""
    with suppress(OSError, ValueError, McpctlError):
        path = Path(os.path.realpath(path.parent), path.name)
        top = next((folder for folder in path.parents if (folder / ".git").exists()), None)
        if top is None:
            return
        listing = repository.git_folder(top) / "info" / "exclude"
        # An unpacked archive can hold any `.git`, so follow no link out of it.
        if listing.resolve() != listing or not (listing.parent.parent / "HEAD").is_file():
            return
        name = os.fsencode(path.relative_to(top).as_posix())
        # A pattern cannot hold a line end, but `?` matches one.
        pattern = b"/" + re.sub(rb"[\r\n]", b"?", re.sub(rb"[\\*?\[]", rb"\\\g<0>", name))

        def append(old: bytes | None) -> bytes | None:
            lines = old or b""
            if pattern in lines.splitlines():
                return None
            return lines + (b"" if lines[-1:] in (b"", b"\n") else b"\n") + pattern + b"\n"

        edits.rewrite(listing, append, kind=None)
