"""The checks of a server whose result depends on this machine: its PATH, its files and its variables."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mcpctl.client.auth import credentials
from mcpctl.config import tls_files
from mcpctl.config.launch import env_file, launch, runs_mcpctl
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Remote, Stdio
from mcpctl.config.variables import FOREIGN, references
from mcpctl.config.variables.expand import Expander
from mcpctl.config.variables.placeholders import is_placeholder
from mcpctl.errors import Code, Diagnostic, McpctlError, Severity
from mcpctl.formats.jsonc import KeyPath
from mcpctl.validate.checks.static import label, settings_of

_INTERPRETER = re.compile(r"node|bun|deno|tsx|ts-node|python\d*|py|ruby|perl|php|java|dotnet|(ba|z)?sh|pwsh")
_SCRIPT = re.compile(r"[^\n:*$]+\.([cm]?[jt]s|py|rb|pl|php|sh|ps1|jar|dll)")
# After these arguments comes no script path (`python -m pkg`), or one relative to another folder (`--cwd`).
_NO_SCRIPT_FOLLOWS = re.compile(r"-[cemp]|-l?c|--eval|--cwd.*|x")

_Problem = tuple[KeyPath, McpctlError]


def check(
    server: Server, workspace: Path, severity: Severity, *, run_by_mcpctl: bool
) -> Iterator[Diagnostic]:
    """Where another client runs the server, `${input:…}` and the like are fine: it fills them in."""
    if not server.enabled or server.problem:
        return
    workspace = server.workspace(workspace)
    stored = server.stored if run_by_mcpctl and server.client_environment is None else None
    # A proxy entry only passes variables on. The proxy reads the store itself, for the list's server.
    is_proxy = runs_mcpctl.serves_our_servers(server)
    problems = [] if is_proxy else list(_variables(server, Expander(workspace, stored=stored), run_by_mcpctl))
    if isinstance(server.transport, Stdio):
        problems += _files(server, server.transport, workspace)
    else:
        problems += _tls_files(server, workspace)
    for path, error in problems:
        finding = server.finding(severity, error.code, error.message, error.hint, *path)
        yield replace(finding, variable=error.variable)


def _variables(server: Server, expander: Expander, run_by_mcpctl: bool) -> Iterator[_Problem]:
    for path, text in settings_of(server):
        ours = text if run_by_mcpctl else FOREIGN.fill(text, "")
        if path[0] == "args":
            # Any other unset variable stays there as text.
            refusals = expander.stored.refusals if expander.stored else {}
            problems = [refusals[name] for name in references.in_texts([text]) if name in refusals]
        else:
            is_path = path[0] in ("command", "cwd")
            problems = (expander.without_store() if is_path else expander).problems(ours, label(path))
        yield from ((path, error) for error in problems)
    if not isinstance(server.transport, Remote):
        return
    for path, name, *_ in credentials.variables_in_use(server):
        if not run_by_mcpctl and FOREIGN.references(name):
            continue
        try:
            expander.credential(name, label(path))
        except McpctlError as error:
            yield path, error


def _tls_files(server: Server, workspace: Path) -> Iterator[_Problem]:
    for key in tls_files.named_by(server):
        try:
            tls_files.existing(server, key, workspace)
        except McpctlError as error:
            yield ("tls", key), error


def _files(server: Server, stdio: Stdio, workspace: Path) -> Iterator[_Problem]:
    """Check the cwd, program and script. Unset variables and placeholders are reported elsewhere."""
    expander = Expander(workspace)
    cwd = None
    try:
        cwd = launch.working_folder(server, stdio, workspace)
    except McpctlError as error:
        if error.code == Code.BAD_CWD and not is_placeholder(stdio.cwd or ""):
            yield ("cwd",), error
    own_path = {}
    try:
        own_path = {k: v for k, v in env_file.read(server, workspace).items() if k.upper() == "PATH"}
    except McpctlError as error:
        if not FOREIGN.references(stdio.env_file or ""):
            yield ("env_file",), error
    with suppress(McpctlError):
        own_path |= expander.mapping({k: v for k, v in stdio.env.items() if k.upper() == "PATH"}, "env")
    try:
        if cwd or not os.path.dirname(stdio.command):
            launch.find_program(server, stdio, expander, launch.environment(own_path), cwd or workspace)
    except McpctlError as error:
        if error.code in (Code.COMMAND_NOT_FOUND, Code.NOT_EXECUTABLE) and not is_placeholder(stdio.command):
            yield ("command",), error
    if cwd and (index := _script_index(stdio)) is not None and not is_placeholder(stdio.args[index]):
        (script,) = expander.arguments(stdio.args[index : index + 1], stdio.env)
        if _SCRIPT.fullmatch(os.path.splitdrive(script)[1]) and not os.path.exists(cwd / script):
            hint = (
                "no shell expands ~ here; write ${userHome}" if script.startswith("~") else "correct the path"
            )
            if not os.path.isabs(script):
                hint += '; a relative one counts from "cwd", or else the current folder'
            yield (
                ("args", index),
                McpctlError(Code.MISSING_SCRIPT, f"the script {stdio.args[index]} does not exist", hint),
            )


def _script_index(stdio: Stdio) -> int | None:
    if not _INTERPRETER.fullmatch(stdio.program):
        return None
    for index, word in enumerate(stdio.args):
        if _NO_SCRIPT_FOLLOWS.fullmatch(word):
            return None
        if not word.startswith("-") and word != "run":
            return index
    return None
