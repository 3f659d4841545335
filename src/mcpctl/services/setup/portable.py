"""An entry in the form that a team can share."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from mcpctl import masking
from mcpctl.base.json_values.json_strings import map_strings
from mcpctl.base.paths import Paths
from mcpctl.config.editing import same_server
from mcpctl.config.variables import OURS
from mcpctl.config.variables.expand import is_variable_name
from mcpctl.config.variables.placeholders import is_placeholder


def entry(paths: Paths, given: dict[str, Any]) -> dict[str, Any]:
    shared = dict(given)
    command, env = given.get("command", ""), given.get("env", {})
    if os.path.isabs(command) and not Path(command).is_relative_to(paths.project) and "PATH" not in env:
        shared["command"] = same_server.as_on_path(command, os.environ.get("PATH", ""))
    if env:
        # "<your-token>" asks each person for a key of their own, as a variable does.
        asked = (name for name in env if masking.is_secret_name(name) and is_placeholder(env[name]))
        shared["env"] = env | {name: OURS.write(name) for name in asked if is_variable_name(name)}
    return dict(map_strings(partial(_without_folders, paths), shared))


def _without_folders(paths: Paths, text: str) -> str:
    """Other machines have the repository and the home folder elsewhere."""
    for folder, variable in ((paths.project, "${workspaceFolder}"), (Path.home(), "${userHome}")):
        if folder != folder.parent:
            spellings = "|".join(map(re.escape, (str(folder), folder.as_posix())))
            text = re.sub(rf"(?<![\w.~}}-])(?:{spellings})(?=$|[\s/\\:;,&|)\"'])", variable, text)
    return text
