"""Reading the command out of a .cmd file that npm wrote, so that it can start without cmd.exe."""

import os
import re

from mcpctl.base.windows import lookup

# Every line of npm's shim but the last. A shim with any other line does more than start its program.
_PREAMBLE = re.compile(
    r"""@ECHO[ ]off | GOTO[ ]start | :find_dp0 | SET[ ]dp0=%~dp0 | EXIT[ ]/b | :start | SETLOCAL
    | CALL[ ]:find_dp0 | IF[ ]EXIST[ ]"%dp0%\\[\w.-]+"[ ]\( | \)([ ]ELSE[ ]\()?
    | SET[ ]"_prog=(%dp0%\\)?[\w.-]+" | SET[ ]PATHEXT=%PATHEXT:;\.JS;=;%""",
    re.VERBOSE,
)
_LAST_LINE = re.compile(
    r"""(?P<interpreted>
        endLocal[ ]&[ ]goto[ ]\#_undefined_\#[ ]2>NUL[ ]\|\|[ ]title[ ]%COMSPEC%[ ]&[ ]
        (set[ ]PATHEXT=%PATHEXT:;\.JS;=;%[ ]&[ ])? "%_prog%" (?P<options>[\w =.-]*)
    )?
    "%dp0%\\(?P<target>[^"%]+)"[ ]+%\*""",
    re.VERBOSE,
)
_INTERPRETER = re.compile(r'SET "_prog=([\w.-]+)"')
# In the npm.cmd and npx.cmd that come with Node.js.
_BUNDLED_SCRIPT = r"node_modules\npm\bin\{}-cli.js"


def command_in(shim: str, text: str, search_path: str) -> list[str] | None:
    """The program and the first arguments that the shim would run. None for any other batch file."""
    folder, name = os.path.split(shim)
    script = _BUNDLED_SCRIPT.format(name.lower().removesuffix(".cmd"))
    if f"%~dp0\\{script}" in text:
        return _interpreted("node", [os.path.join(folder, script)], folder, search_path)
    *preamble, last_line = [line.strip() for line in text.splitlines() if line.strip()] or [""]
    match = _LAST_LINE.fullmatch(last_line)
    if not match or not all(map(_PREAMBLE.fullmatch, preamble)):
        return None
    target = os.path.normpath(os.path.join(folder, match["target"]))
    if not match["interpreted"]:
        return [target] if target.lower().endswith(".exe") else None
    if interpreter := _INTERPRETER.search(text):
        return _interpreted(interpreter[1], [*match["options"].split(), target], folder, search_path)
    return None


def _interpreted(name: str, arguments: list[str], folder: str, search_path: str) -> list[str] | None:
    program = lookup.find(os.path.join(folder, f"{name}.exe"), "") or lookup.find(name, search_path)
    return [os.path.abspath(program), *arguments] if program and program.lower().endswith(".exe") else None
