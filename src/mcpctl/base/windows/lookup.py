"""Finding a program as cmd.exe does, but never in the current folder.

`shutil.which` looks there first. Before Python 3.12 it also adds no extension to a path.
"""

import os

# PATHEXT also lists scripts such as .js, which only a shell can start.
_STARTABLE = (".com", ".exe", ".bat", ".cmd")


def find(command: str, search_path: str) -> str | None:
    listed = [suffix for suffix in os.environ.get("PATHEXT", "").lower().split(";") if suffix in _STARTABLE]
    # Never the bare name: the `npx` beside npx.cmd is a script for sh.
    suffixes = [""] if command.lower().endswith(_STARTABLE) else listed or _STARTABLE
    folders = [""] if os.path.dirname(command) else filter(None, search_path.replace('"', "").split(";"))
    candidates = (os.path.join(folder, command + suffix) for folder in folders for suffix in suffixes)
    return next(filter(os.path.isfile, candidates), None)
