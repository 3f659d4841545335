"""Asking the user's own npm, uv or pip for a package's newest version, so that their settings choose the index."""

import asyncio
import json
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from mcpctl import masking
from mcpctl.base import programs
from mcpctl.base.processes import foreground
from mcpctl.config.launch.packages import Package
from mcpctl.errors import Code, McpctlError
from mcpctl.registry import versions
from mcpctl.registry.entry import get, text

SECONDS = 90
_MAX_OUTPUT_BYTES = 16 * 1024 * 1024
_INDEX_OPTIONS = r"--((@.+:)?registry|userconfig|(default-|extra-)?index(-url)?|index-strategy|find-links)|-i"
_ONLY_FOR_UV = r"--(index=|default-index|index-strategy|no-config)"
_QUIET = {
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_PYTHON_DOWNLOADS": "never",
}


class Published(NamedTuple):
    latest: str
    # Empty if the tool does not say.
    versions: Sequence[str] = ()
    # Why the latest one is deprecated, if it is.
    deprecation: str = ""


async def ask(package: Package, args: Sequence[str], env: Mapping[str, str], folder: Path) -> Published:
    """`args` and `env` are the server's, which may name an index. A range or a tag limits what counts as latest."""
    words = [part for word in args[: package.position] for part in word.split("=", word.startswith("--"))]
    # npm takes a scope's feed only after "=".
    options = [
        f"{'--index-url' if name == '-i' else name}={value}"
        for name, value in pairwise(words)
        if re.fullmatch(_INDEX_OPTIONS, name)
    ]
    options += ["--no-config"] if "--no-config" in words else []
    own = {
        name: value for name, value in env.items() if name.upper().startswith(("NPM_CONFIG_", "UV_", "PIP_"))
    }
    environment = _QUIET | os.environ | own
    wanted = "" if package.is_pinned or package.version == "latest" else package.version
    if package.kind == "npm":
        spec = f"{package.name}@{wanted or 'latest'}"
        said = await _run(
            ["npm", "view", spec, "version", "versions", "deprecated", "--json", *options],
            environment,
            folder,
        )
        published = _from_npm(said)
    else:
        published = await _ask_python(package.name, wanted, options, environment)
    if not published or not re.fullmatch(r"\d[\w.+!-]*", published.latest, re.ASCII):
        raise McpctlError(Code.LOOKUP_FAILED, f"no version of {package.name} was found", "check its name")
    return published


def _from_npm(said: str) -> Published | None:
    try:
        parsed = json.loads(said)
    except ValueError:
        return None
    # A range gives a list, and a single field its bare value.
    found = [
        {"version": item} if isinstance(item, str) else item
        for item in (parsed if isinstance(parsed, list) else [parsed])
    ]
    newest = max(found, key=lambda item: versions.key(text(item, "version")) or ([], 0, []), default=None)
    listed = get(newest, "versions")
    return Published(
        text(newest, "version"), listed if isinstance(listed, list) else (), text(newest, "deprecated")
    )


async def _ask_python(
    name: str, wanted: str, options: Sequence[str], env: Mapping[str, str]
) -> Published | None:
    # In an empty folder, since uvx too ignores the settings of the project that it runs in.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if programs.find("uv"):
            (folder / "wanted.txt").write_text(
                name + (f"=={wanted}" if wanted[:1].isdecimal() else wanted), "utf-8"
            )
            # Building a source package would run its code.
            flags = ["--no-deps", "--no-build", "--no-header", "--no-annotate", "--refresh", *options]
            pinned = re.search(
                r"==(\S+)", await _run(["uv", "pip", "compile", "wanted.txt", *flags], env, folder)
            )
            return Published(pinned[1]) if pinned else None
        if wanted:
            raise McpctlError(
                Code.LOOKUP_FAILED, "only uv can tell the newest version in a range", "install uv"
            )
        if any(re.match(_ONLY_FOR_UV, option) for option in options):
            # pip would take the highest version of any index, a public one's too.
            raise McpctlError(Code.LOOKUP_FAILED, "only uv can ask the index that it names", "install uv")
        said = await _run(
            ["pip" if programs.find("pip") else "pip3", "index", "versions", name, *options], env, folder
        )
    latest = re.search(r"^\S+ \((\S+)\)", said, re.MULTILINE)
    return Published(latest[1]) if latest else None


async def _run(words: Sequence[str], env: Mapping[str, str], folder: Path) -> str:
    if not (program := programs.find(words[0])):
        missing = "npm" if words[0] == "npm" else "uv or pip"
        raise McpctlError(
            Code.COMMAND_NOT_FOUND, f"there is no {missing} on PATH to ask for its versions", "install it"
        )
    try:
        async with asyncio.timeout(SECONDS):
            command = programs.safe_command([program, *words[1:]], env, folder)
            output = await foreground.capture(*command, folder, use_terminal=False, limit=_MAX_OUTPUT_BYTES)
    except OSError as error:
        what = (
            f"gave no answer within {SECONDS} s"
            if isinstance(error, TimeoutError)
            else f"cannot be run: {error.strerror}"
        )
        raise McpctlError(Code.LOOKUP_FAILED, f"{words[0]} {what}", "check that it works by hand") from error
    if output.status:
        lines = masking.mask_log(output.stderr.decode(errors="replace")).strip().splitlines()
        message = f"{words[0]} exited with status {output.status} when asked for its versions"
        raise McpctlError(
            Code.LOOKUP_FAILED,
            message,
            "check the name, and that tool's own settings",
            stderr="\n".join(lines[:6]),
        )
    return output.stdout.decode(errors="replace")
