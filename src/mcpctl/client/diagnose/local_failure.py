"""Why a local server failed, and the command that fixes it.

Only a variable's or a program's name passes from the server's output into a command.
"""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from mcpctl import masking
from mcpctl.base import hints, programs
from mcpctl.client.diagnose import stderr_log
from mcpctl.config.launch import launch as launching
from mcpctl.config.launch.launch import Launch
from mcpctl.config.launch.program_advice import arguments_setting, what_to_install
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables import OURS
from mcpctl.errors import McpctlError

MAX_VARIABLES = 5

_NAME = re.compile(r"(?<![\w-])[A-Za-z][A-Za-z0-9_]{2,63}(?![\w-])", re.ASCII)
_ASKS = re.compile(
    r"requir|missing|not (?:set|defined|provided)|unset|environment|env var|KeyError|\b(?:set|pass|provide)\b",
    re.IGNORECASE,
)
_ERROR_CODE = re.compile(r"E(?:RR(?:OR)?)?_.*|.*_(?:NOT_FOUND|ERROR|FAILED|DENIED|REQUIRED|MISSING|INVALID)")
_SHELLS_OWN = frozenset({"PWD", "OLDPWD", "SHLVL", "HOSTNAME", "DEBUG"})
# Programs that read these variables, and fail without naming them.
_READ_SILENTLY = {
    r"docker": ("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY"),
    r"podman": ("CONTAINER_HOST", "CONTAINER_CONNECTION"),
    r"kube(?:rnetes|ctl|config)|\bk8s|\bhelm\b|openshift": ("KUBECONFIG",),
}
_MISSING_PROGRAM = re.compile(
    r"\benv: \W?(\w[\w.+-]{0,40})\W?: No such file|: (\w[\w.+-]{0,40}): (?:command )?not found", re.ASCII
)


def add_advice(error: McpctlError, server: Server, launch: Launch, said: Sequence[str]) -> None:
    """Put what is known about the cause before the error's general hint."""
    advice = list(advise(server, launch, said))
    # Another client may pass on every variable.
    if not advice and not error.hint and server.client_environment is None:
        advice = [
            f'{server.command("get")} shows how it starts; it gets its "env", but few of your own variables'
        ]
        if server.origin.scope == "unsaved":
            advice = ["it gets few of your variables; give it others with --env KEY=VALUE"]
    error.hint = "\n".join([*advice, *filter(None, [error.hint])])


def advise(server: Server, launch: Launch, said: Sequence[str]) -> Iterator[str]:
    stdio = server.transport
    assert isinstance(stdio, Stdio)
    yield from _unset_in_arguments(stdio, launch)
    yield from _missing_program(server, stdio, launch, said)
    yield from _variables(server, stdio, launch, said)


def _unset_in_arguments(stdio: Stdio, launch: Launch) -> Iterator[str]:
    line = " ".join(launch.argv[1:])
    names = [found.name for found in OURS.references(line) if found.name not in launch.env]
    # A shell's script may define a variable itself.
    names = [name for name in names if not (stdio.is_shell and re.search(rf"\b{name}(=| in )", line))]
    for name in list(dict.fromkeys(names))[:MAX_VARIABLES]:
        yield f'the variable {name} is not set, so "args" kept ${{{name}}} as text; set it, and try again'
        yield f"a secret can be stored instead, with {hints.command('secret', 'set', name)}"


def _missing_program(server: Server, stdio: Stdio, launch: Launch, said: Sequence[str]) -> Iterator[str]:
    """A launcher such as nvm's npx needs the node beside it, which a full path does not put on PATH."""
    if not (match := _MISSING_PROGRAM.search("\n".join(said))):
        return
    name, program = match[1] or match[2], launch.argv[0]
    if programs.find(name, launch.env.get("PATH", os.defpath)):
        return
    beside = [os.path.dirname(program), os.path.dirname(os.path.realpath(program))]
    if found := programs.find(name, os.pathsep.join([*beside, os.environ.get("PATH", "")])):
        search_path = os.pathsep.join([os.path.dirname(found), stdio.env.get("PATH", "${PATH}")])
        yield f"it needs {name}, which is not on its PATH; run {server.set_command(f'env.PATH={search_path}')}"
    elif "PATH" in launch.env:
        yield f"it needs {name}, which is not on PATH; install {what_to_install(name)}"


def _variables(server: Server, stdio: Stdio, launch: Launch, said: Sequence[str]) -> Iterator[str]:
    given = {*launch.env, *map(str.upper, launch.env)}
    usual = _read_silently(stdio, said)
    is_container = stdio.program in ("docker", "podman") and "run" in stdio.args
    forwarded = _forwarded(stdio.args) if is_container else []
    # A container gets a variable only if the arguments name it too. The usual ones are for docker itself.
    listed = {*usual, *(word.partition("=")[0] for word in forwarded)}
    written_out = {word.partition("=")[0] for word in forwarded if "=" in word}
    reaches = (given & listed) | written_out if is_container else given
    named = [name for name in _named(said, reaches) if not launching.is_inherited(name)]
    silent = [name for name in (*usual, *forwarded) if os.environ.get(name) and name not in (*given, *named)]
    yield from _what_it_lacks(named, silent, given)
    settings = [f"env.{name}=${{{name}}}" for name in (*named, *silent) if name not in given]
    if is_container and (flags := [word for name in named if name not in listed for word in ("-e", name)]):
        after_run = stdio.args.index("run") + 1
        if arguments := arguments_setting([*stdio.args[:after_run], *flags, *stdio.args[after_run:]]):
            settings.append(arguments)
        else:
            yield f'add {" ".join(flags)} after "run" in "args"'
    if settings:
        yield f"to pass it on, run {server.set_command(*settings)}"
    for name in filter(masking.is_secret_name, named):
        if not os.environ.get(name) and name not in given and server.origin.is_codewhales:
            yield f"to keep {name} out of your shell, store it with {hints.command('secret', 'set', name)}"


def _what_it_lacks(named: Sequence[str], silent: Sequence[str], given: set[str]) -> Iterator[str]:
    if withheld := [name for name in named if os.environ.get(name) or name in given]:
        yield f"the server asked for {', '.join(withheld)}, which is set but does not reach it"
    if unset := [name for name in named if name not in withheld]:
        yield f"the server asked for {', '.join(unset)}, which is not set; set that in your shell first"
    if silent:
        yield f"your shell sets {', '.join(silent)}, which the server may need but does not get"
    for name in filter(_is_credential, (*named, *silent)):
        yield f"{name} looks like a credential, so give it only to a server that you trust"


def _read_silently(stdio: Stdio, said: Sequence[str]) -> list[str]:
    context = "\n".join([stdio.program, *stdio.args, *said[: stderr_log.usage_start(said)]]).lower()
    return [
        name for program, names in _READ_SILENTLY.items() if re.search(program, context) for name in names
    ]


def _forwarded(arguments: Sequence[str]) -> list[str]:
    """The values of docker's -e: NAME, or NAME=VALUE."""
    joined = [word.removeprefix("--env=") for word in arguments if word.startswith("--env=")]
    return [*(value for flag, value in pairwise(arguments) if flag in ("-e", "--env")), *joined]


def _named(said: Sequence[str], reaches: set[str]) -> list[str]:
    """The variables that the server lacks. A help text lists optional ones, so the reasons come first."""
    reasons = [said[index] for index in stderr_log.reasons(said)]
    before_help = said[: stderr_log.usage_start(said)]
    for lines in (reasons, before_help, () if reasons else said):
        names = [name for line in lines for name in _asked_for_in(line) if name not in reaches]
        if names:
            return list(dict.fromkeys(names))[:MAX_VARIABLES]
    return []


def _asked_for_in(line: str) -> list[str]:
    words = _NAME.findall(line)
    # Python's pydantic-settings names its variables in lower case.
    spelled = [word.upper() if "_" in word and word not in os.environ else word for word in words]
    in_shell = [name for name in spelled if os.environ.get(name) and (name.isupper() or "_" in name)]
    in_shell = [name for name in in_shell if name not in _SHELLS_OWN]
    unset = [
        word
        for word in words
        if word.isupper() and "_" in word and word not in in_shell and not _ERROR_CODE.fullmatch(word)
    ]
    if not _ASKS.search(line):
        return in_shell
    # Of alternatives, one is enough.
    return (in_shell or unset)[:1] if re.search(r"\bor\b", line) else [*in_shell, *unset]


def _is_credential(name: str) -> bool:
    return masking.is_secret_name(name) or bool(masking.find(os.environ.get(name, "")))
