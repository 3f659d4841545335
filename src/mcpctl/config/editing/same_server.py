"""Telling whether two entries are the same server, however each is spelt."""

import json
import os
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from mcpctl import masking
from mcpctl.base import programs
from mcpctl.base.json_values.json_strings import map_strings
from mcpctl.config import schema
from mcpctl.config.launch import packages
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables import OURS

Entry = Mapping[str, Any]

_NPX_SWITCHES = ("-y", "--yes", "-q", "--quiet")
_REMOTE_KEYS = ("scopes", "oauth", "oauth_resource", "tls")
# The word for each setting, in a sentence such as "another folder".
_WORDS = {"env": "variable", "cwd": "folder", "url": "address", "headers": "header", "command": "program"}


def target(entry: Entry, values: Mapping[str, str] | None = None) -> dict[str, Any]:
    """What a valid entry starts or contacts, and as whom, in one spelling. `values` fills in references."""
    found = _remote(entry) if entry.get("url") and not entry.get("command") else _local(entry)
    if values:
        found = map_strings(lambda text: OURS.fill(text, lambda each: values.get(each.name)), found)
    return {key: value for key, value in found.items() if value}


def identity(entry: Entry, values: Mapping[str, str] | None = None) -> str:
    """Equal for the same server. It may hold a secret, so it is never stored or shown."""
    return json.dumps(target(entry, values), sort_keys=True, default=str)


def _remote(entry: Entry) -> dict[str, Any]:
    named = {**(entry.get("env_http_headers") or {}), **(entry.get("env_headers") or {})}
    headers = {name.lower(): value for name, value in (entry.get("headers") or {}).items()}
    headers |= {name.lower(): f"${{{variable}}}" for name, variable in named.items()}
    if variable := entry.get(schema.BEARER_KEY):
        headers.setdefault("authorization", f"Bearer ${{{variable}}}")
    address, mark, query = entry["url"].strip().partition("?")
    address = re.sub(r"^\w+://[^/@$]*(?=/|$)", lambda origin: origin[0].lower(), address).rstrip("/")
    return {"url": address + mark + query, "headers": headers} | {key: entry.get(key) for key in _REMOTE_KEYS}


def _local(entry: Entry) -> dict[str, Any]:
    command, args, env = entry.get("command") or "", list(entry.get("args") or ()), entry.get("env") or {}
    if Stdio(command).program == "cmd" and len(args) > 1 and args[0].lower() == "/c":
        is_one_line = len(args) == 2 and not re.search(r"""["'&|<>^%\\]""", args[1])
        command, *args = (is_one_line and args[1].split()) or args[1:]
    if "PATH" not in env:
        command = as_on_path(command, os.environ.get("PATH", ""))
    command = re.sub(r"(?i)^([\w.-]+)\.(cmd|exe)$", r"\1", command)
    while command == "npx" and args and args[0] in _NPX_SWITCHES:
        del args[0]
    if (package := packages.launched_by(Stdio(command, tuple(args)))) and package.version == "latest":
        args[package.position] = args[package.position].removesuffix("@latest")
    is_bridge = command == "npx" and len(args) == 2 and args[0] == "mcp-remote"
    if is_bridge and re.match(r"https?://", args[1]) and not env and not entry.get("env_file"):
        return _remote({"url": args[1]})
    cwd = _in_workspace(_without_last_slash(entry.get("cwd") or "."), ".")
    args = [
        word if package and at == package.position else _in_workspace(_without_last_slash(word), cwd)
        for at, word in enumerate(args)
    ]
    return {
        "command": _in_workspace(command, cwd) if "/" in command else command,
        "args": args,
        "env": env,
        "env_file": entry.get("env_file"),
        "cwd": None if cwd == "." else cwd,
    }


def _in_workspace(word: str, cwd: str) -> str:
    """ "./a.py" for "a.py" and "${workspaceFolder}/a.py". Without a script's ending, a bare word may be no path."""
    if cwd == ".":
        word = re.sub(r"^\$\{workspaceFolder\}(?=/|$)", ".", word)
    if re.fullmatch(r"\.?\w[\w./-]*\.(py|[cm]?[jt]s|sh|rb|php|jar)", word):
        return f"./{word}"
    return word.removesuffix("/") if word.startswith("./") else word


def _without_last_slash(word: str) -> str:
    return word.removesuffix("/") if re.match(r"(~?/|https?://)[^/]", word) else word


@lru_cache(maxsize=256)
def as_on_path(command: str, search_path: str) -> str:
    """The bare name, if PATH finds that very file."""
    try:
        found = os.path.isabs(command) and programs.find(os.path.basename(command), search_path)
        if not found or not os.path.samefile(found, command):
            return command
    except (OSError, ValueError):
        return command
    # A virtual environment's python is a link to the system's, but has other packages.
    in_venv = any(os.path.exists(Path(each).parent.parent / "pyvenv.cfg") for each in (found, command))
    is_elsewhere = in_venv and not os.path.samefile(os.path.dirname(found), os.path.dirname(command))
    return command if is_elsewhere else os.path.basename(command)


def software(entry: Entry) -> str:
    """Equal for entries that run the same program, whatever its key, folder or version."""
    found = target(entry)
    if url := found.get("url"):
        return re.sub(r"(?<=://)[^/]*@|\?.*", "", url)
    stdio = Stdio(found.get("command", ""), tuple(found.get("args", ())))
    if (package := packages.launched_by(stdio)) and package.name:
        bridged = next((word for word in stdio.args if re.match(r"https?://", word)), None)
        return software({"url": bridged}) if bridged and package.name == "mcp-remote" else package.name
    if stdio.program in ("docker", "podman"):
        images = (word for word in stdio.args if re.fullmatch(r"\w[\w.-]*(/[\w.-]+)+([:@][\w.:-]+)?", word))
        if image := next(images, None):
            return packages.split_image(image)[0]
    # Without a package, nothing says which of the arguments name the program.
    return json.dumps([stdio.command, stdio.args])


def difference(one: Entry, other: Entry) -> tuple[str, str]:
    """A word for what sets `one` apart, and its value there if that is fit for a name."""
    ours, theirs = target(one), target(other)
    if software(one) != software(other) and ours.get("command") != theirs.get("command"):
        return "program", ""
    keys = [{found.value for found in masking.find_in_setting(each)} for each in (ours, theirs)]
    others = theirs.get("args", [])
    for word in (word for word in ours.get("args", ()) if word not in others):
        if database := re.match(r"(?!http)[\w+]+://.*/([\w-]+)(\?.*)?$", word):
            return "database", database[1]
        if any(key in word for key in keys[0]):
            return "key", ""
        if version := re.search(r"(?:\w@|==|\w:)v?(\d+(?:\.\d+)+)$", word):
            return "version", version[1]
        if re.match(r"~?/|[A-Za-z]:[\\/]", word):
            return "path", re.split(r"[\\/]", word)[-1].partition(".")[0]
    if keys[0] != keys[1]:
        return "key", ""
    if ours.get("args", []) != others:
        return "argument", ""
    key = next((key for key in {**ours, **theirs} if ours.get(key) != theirs.get(key)), None)
    return (_WORDS.get(key, "setting") if key else "login, filter or sandbox"), ""
