"""Starting a .cmd or .bat file so that each argument arrives unchanged, or is refused.

Windows hands a batch file to cmd.exe, which acts on `&`, `%` and more in the arguments, and Python escapes none
of them. So npm's shims are started without cmd.exe, and other files get only what quotes can protect.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from mcpctl.base.windows import lookup, npm_shims
from mcpctl.base.windows.folders import windows_folder
from mcpctl.errors import Code, McpctlError

# cmd.exe reads at most 8,191 characters, and the batch file adds some of its own.
MAX_LINE_CHARACTERS = 8000
# A longer batch file is not examined, so it gets only plain arguments.
MAX_FILE_BYTES = 64 * 1024

_LINE_VARIABLE = "MCPCTL_COMMAND_LINE"
# While this is set, cmd.exe and Node.js do not look for programs in the current folder.
_NOT_FROM_CURRENT_FOLDER = {"NoDefaultCurrentDirectoryInExePath": "1"}

_CONTROL = r"\x00-\x08\x0a-\x1f"
_UNSAFE_IN_QUOTES = re.compile(f"[%{_CONTROL}]")
_UNSAFE_OUT_OF_QUOTES = re.compile(f'["!^&|<>()%{_CONTROL}]')
# npx starts a package through cmd.exe, and its escapes do not stop a line break or %NAME:a=b%.
_UNSAFE_FOR_NPM = re.compile(f"[{_CONTROL}]|%(?=(?P<variable>[^%:]+)[%:])")
# npm and Node.js add variables of their own, so every name counts but one like a URL's %C3%A9.
_VARIABLE_NAME = re.compile(r"CD|DATE|EDITOR|(?![0-9A-F]{2})[A-Z_=]\S*")
# An argument with which a `cmd /c` entry asks for the shell: an operator, an escaped one, or a variable.
_MEANT_FOR_CMD = re.compile(r"^(\d?[<>]|[&|(])|[&|]$|&&|\^[&|<>^]|%(?![0-9A-Fa-f]{2})\w+%")


def safe_command(
    argv: Sequence[str], env: Mapping[str, str], cwd: Path
) -> tuple[Sequence[str], Mapping[str, str]]:
    program, *arguments = argv
    variables = {name.upper(): value for name, value in env.items()}
    search_path = variables.get("PATH", "")
    if wrapped := _wrapped_in_cmd(argv, search_path, cwd):
        return safe_command(wrapped, env, cwd)
    if not program.lower().endswith((".cmd", ".bat")):
        return argv, env
    text = _read(program)
    command = npm_shims.command_in(program, text, search_path)
    if not command:
        return _through_cmd(program, text, arguments, env, cwd)
    if command[-1].lower().endswith(("npx-cli.js", "npm-cli.js")):
        _check_for_npm(program, arguments, variables)
        env = {**env, **_NOT_FROM_CURRENT_FOLDER}
    return [*command, *arguments], env


def _wrapped_in_cmd(argv: Sequence[str], search_path: str, cwd: Path) -> list[str] | None:
    """`npx …` for `cmd /c npx …`, which entries say only because other clients cannot start a batch file."""
    if len(argv) < 3 or os.path.basename(argv[0]).lower() != "cmd.exe" or argv[1].lower() != "/c":
        return None
    command, *arguments = argv[2:]
    if any(map(_MEANT_FOR_CMD.search, argv[2:])):
        return None
    found = lookup.find(os.path.join(cwd, command) if os.path.dirname(command) else command, search_path)
    return [os.path.abspath(found), *arguments] if found else None


def _read(program: str) -> str:
    with open(program, "rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    return content.decode("utf-8", "replace") if len(content) <= MAX_FILE_BYTES else ""


def _check_for_npm(program: str, arguments: Sequence[str], variables: Mapping[str, str]) -> None:
    for index, argument in enumerate(arguments):
        for match in _UNSAFE_FOR_NPM.finditer(argument):
            name = (match["variable"] or "").upper()
            if not name or name in variables or _VARIABLE_NAME.fullmatch(name):
                hint = "install the package with `npm install --global`, and name its own command"
                raise _refusal(program, index, "a %VARIABLE%" if name else _describe(match[0]), hint)


def _through_cmd(
    program: str, text: str, arguments: Sequence[str], env: Mapping[str, str], cwd: Path
) -> tuple[Sequence[str], Mapping[str, str]]:
    hint = "name the program that this batch file starts instead"
    unsafe = _UNSAFE_IN_QUOTES if _keeps_quotes(text) else _UNSAFE_OUT_OF_QUOTES
    for index, argument in enumerate(arguments):
        if match := unsafe.search(argument):
            raise _refusal(program, index, _describe(match[0]), hint)
    line = " ".join([f'"{program}"', *map(_quote, arguments)])
    if len(line) > MAX_LINE_CHARACTERS:
        message = f"{program} runs through cmd.exe, which takes at most {MAX_LINE_CHARACTERS:,} characters"
        raise McpctlError(Code.BATCH_FILE, message, hint)
    # A launcher's bare `node` must come from PATH. A script may mean a file in its own folder, though.
    means_own_files = Path(program).is_relative_to(cwd) or re.search(r"(?i)(?<!%)\b(cd|chdir|pushd)\b", text)
    # The line goes in a variable, because Python would write its quotes as \", which cmd.exe cannot read.
    env = {**env, **({} if means_own_files else _NOT_FROM_CURRENT_FOLDER), _LINE_VARIABLE: line}
    cmd = str(windows_folder() / "System32" / "cmd.exe")
    # The space makes Python put the quotes around it that /s removes. /d skips the user's AutoRun commands.
    return [cmd, "/d", "/e:on", "/v:off", "/s", "/c", f"%{_LINE_VARIABLE}% "], env


def _keeps_quotes(text: str) -> bool:
    """Whether the file only hands its arguments on as `%*`, where cmd.exe does not parse them once more."""
    if re.search(r"(?i)%(~[a-z]*)?[1-9]|\bshift\b|enabledelayedexpansion|cmdcmdline", text):
        return False
    uses = [line for line in text.splitlines() if "%*" in line]
    for line in uses:
        unquoted = re.sub(r'"[^"]*"', "", line).replace("||", "")
        parses_again = re.search(r'(?i)["|]|\b(call|for|set|start|cmd|powershell|pwsh)\b', unquoted)
        if parses_again or unquoted.count("%*") != line.count("%*"):
            return False
    return bool(uses)


def _quote(argument: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_@+:./\\-]+", argument):
        return argument
    # A doubled quote is one quote to the program, and leaves cmd.exe inside the quotes.
    escaped = re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", argument)
    return f'"{escaped}"'


def _describe(character: str) -> str:
    if character in "\r\n":
        return "a line break"
    return f"the character {character}" if character.isprintable() else "a control character"


def _refusal(program: str, index: int, what: str, hint: str) -> McpctlError:
    """The argument is not quoted, since it may hold a secret."""
    message = (
        f"{program} runs through cmd.exe, which could change or run argument {index + 1}: it holds {what}"
    )
    return McpctlError(Code.BATCH_FILE, message, hint)
