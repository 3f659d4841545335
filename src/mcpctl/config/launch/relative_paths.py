"""Whether a local server works only when it is started in its project's folder."""

import os
import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from mcpctl.config.transport_settings import Stdio

_STARTS_HERE = re.compile(r"\.\.?([/\\]|$)|\.\w+/")
# It may not be built yet, so it need not exist.
_SCRIPT = re.compile(r"\w[\w./\\-]*\.([cm]?[jt]s|py|rb|pl|php|sh|ps1|jar|dll)")
# These look for the project's manifest in the current folder.
_PROJECT_RUNNER = re.compile(
    r"(npm|pnpm|yarn|bun|deno|uv|poetry|pdm|cargo|go|dotnet|bundle) (run|start|exec|task)|docker compose|make .*"
)


def needs_folder(entry: Mapping[str, Any], project: Path) -> bool:
    stdio = Stdio(entry["command"], tuple(entry.get("args", ())))
    words = [part for word in stdio.args for part in (word.split() if stdio.is_shell else [word])]
    arguments = [word.partition("=")[2] if word.startswith("-") else word for word in words]
    modules = [module.partition(".")[0] for flag, module in pairwise(words) if flag == "-m"]
    # With no folder in it, a command is looked up on PATH, and a variable's value is hardly a path.
    others = [text for text in (stdio.command, *entry.get("env", {}).values()) if re.search(r"[/\\.]", text)]
    return (
        bool(_PROJECT_RUNNER.fullmatch(" ".join([stdio.program, *words[:1]])))
        or any(_SCRIPT.fullmatch(word) for word in arguments)
        or any(
            _STARTS_HERE.match(word) or _is_in(project, word)
            for word in (*arguments, *others, *modules, *(f"{module}.py" for module in modules))
        )
    )


def _is_in(project: Path, word: str) -> bool:
    """Its first part is enough, as the server may create the rest: data/new.db."""
    first = re.split(r"[/\\]", word)[0]
    return bool(first) and not os.path.isabs(word) and os.path.lexists(project / first)
