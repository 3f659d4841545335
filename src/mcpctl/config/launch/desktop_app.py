"""What an app has that was started from a dock or a menu, and how it can still start the shell's program."""

import os
import re
import sys
from functools import cache
from typing import Any

from mcpctl.base import programs

_MACOS = "/usr/bin:/bin:/usr/sbin:/sbin"
_LINUX = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/snap/bin"
SYSTEM_PATH = _MACOS if sys.platform == "darwin" else _LINUX
_OF_SESSION = (
    *("HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "LANG"),
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
)
# In a located entry: the command as the server file has it. With it, any mcpctl can read the entry back.
_WRITTEN_AS = "MCPCTL_COMMAND"
_FIRST_LINE_BYTES = 256


def environment() -> dict[str, str]:
    """Windows gives an app the same variables as a new shell."""
    if os.name == "nt":
        return dict(os.environ)
    return {name: os.environ[name] for name in _OF_SESSION if name in os.environ} | {"PATH": SYSTEM_PATH}


def interpreter(program: str) -> str | None:
    """What a script looks for on PATH to run itself, as npx does with `#!/usr/bin/env node`."""
    try:
        with open(program, "rb") as file:
            match = re.match(rb"#! *\S*/env +(?:-S +)?(\w[\w.-]*)", file.read(_FIRST_LINE_BYTES))
    except OSError:
        return None
    return match[1].decode("ascii") if match else None


def _programs(command: Any, search_path: Any) -> list[str]:
    """The program and any interpreter. Empty if one is missing, or if that depends on the current folder."""
    if not isinstance(command, str) or not isinstance(search_path, str) or "\0" in command + search_path:
        return []
    search_path = os.pathsep.join(filter(os.path.isabs, search_path.split(os.pathsep)))
    program = programs.find(command, search_path) if search_path else None
    if not program or not os.path.isabs(program):
        return []
    if not (name := interpreter(program)):
        return [program]
    return [program, found] if (found := programs.find(name, search_path)) else []


@cache
def _only_the_shell_finds(command: str) -> list[str]:
    found = _programs(command, os.environ.get("PATH"))
    is_same = [*map(os.path.realpath, found)] == [*map(os.path.realpath, _programs(command, SYSTEM_PATH))]
    return [] if is_same else found


def located(entry: dict[str, Any]) -> dict[str, Any]:
    """A client's entry with a full path and a PATH, if the app would not run what this shell does."""
    command, env = entry.get("command"), entry.get("env", {})
    if os.name == "nt" or "PATH" in env or not isinstance(command, str):
        return entry
    if not (found := _only_the_shell_finds(command)):
        return entry
    # The interpreter's folder is first, as the program's may hold an older one.
    folders = os.pathsep.join([*dict.fromkeys(map(os.path.dirname, reversed(found))), SYSTEM_PATH])
    return entry | {"command": found[0], "env": env | {"PATH": folders, _WRITTEN_AS: command}}


def unlocated(entry: Any) -> Any:
    """The entry as it was before `located`, so that it compares equal from any shell."""
    env = entry.get("env") if isinstance(entry, dict) else None
    if not isinstance(env, dict) or not isinstance(command := env.get(_WRITTEN_AS), str):
        return entry
    program = str(entry.get("command"))
    if command not in (program, os.path.basename(program)):
        return entry
    own = {name: value for name, value in env.items() if name not in ("PATH", _WRITTEN_AS)}
    plain = entry | {"command": command, "env": own}
    return {key: value for key, value in plain.items() if key != "env" or own}


def mends(new: dict[str, Any], present: Any) -> bool:
    """Whether `new` is located, and the app cannot start the same entry as it stands, as after an upgrade."""
    if _WRITTEN_AS not in new.get("env", {}) or not isinstance(present, dict):
        return False
    env = present.get("env")
    search_path = env.get("PATH", SYSTEM_PATH) if isinstance(env, dict) else SYSTEM_PATH
    return not _programs(present.get("command"), search_path)
