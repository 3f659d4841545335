"""The approval mode: `--mode`, else `approval_policy`, within what an administrator allows."""

from pathlib import Path
from typing import Literal

from mcpctl.base import managed_files
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import display_path, path_from_environment
from mcpctl.config.settings import Settings, read_toml
from mcpctl.errors import Code, Location, McpctlError

Name = Literal["plan", "never", "ask", "full-access"]

_STRICTEST_FIRST: tuple[Name, ...] = ("plan", "never", "ask", "full-access")
_ALIASES: dict[Name, str] = {
    "never": "never deny",
    # Codewhale's auto-review asks a model. mcpctl has none, so it asks the user.
    # Its accept-edits asks about every MCP call, as Ask does.
    "ask": "on-request untrusted ask suggest auto auto-review accept-edits",
    "full-access": "full-access full yolo bypass",
}
# Codewhale 0.9.10 does not load a config.toml that names Full Access, so no hint suggests writing it there.
_HOW_TO_CHOOSE: dict[Name, str] = {
    "ask": 'approval_policy = "on-request"',
    "never": 'approval_policy = "never"',
    "full-access": "--mode full-access",
}


@frozen
class Mode:
    name: Name
    # Where it was set, for messages: "--mode", or "approval_policy in FILE".
    origin: str
    may_ask: bool = True


def _parse_mode(word: object, file: Path) -> Name:
    for name, aliases in _ALIASES.items():
        if str(word).strip().lower().replace("_", "-") in aliases.split():
            return name
    hint = f"use {' or '.join(_HOW_TO_CHOOSE.values())}"
    raise McpctlError(Code.BAD_MODE, f'"{word}" is not an approval policy', hint, location=Location(file))


def resolve(settings: Settings, flag: Name | None) -> Mode:
    """`--mode` overrides the user's setting, but cannot loosen a managed one."""
    mode = Mode(flag, "--mode") if flag else Mode("ask", "the default")
    if found := settings.find(str, "approval_policy"):
        name = _parse_mode(*found)
        configured = Mode(name, f"approval_policy in {display_path(found[1])}", may_ask=name != "never")
        is_managed = found[1] != settings.user_file
        if not flag or (is_managed and _STRICTEST_FIRST.index(flag) > _STRICTEST_FIRST.index(name)):
            mode = configured
        elif is_managed:
            mode = Mode(flag, "--mode", configured.may_ask)
    file_from_environment = path_from_environment("CODEWHALE_REQUIREMENTS_PATH")
    usual_files = managed_files.codewhale_files("requirements.toml")
    for file in filter(None, [*usual_files, settings.requirements, file_from_environment]):
        words = Settings(((file, read_toml(file)),)).get(list, "allowed_approval_policies")
        allowed = {_parse_mode(word, file) for word in words or ()}
        if not allowed or mode.name in allowed or mode.name == "plan":
            continue
        if flag or found:
            message = f"the {mode.name} mode of {mode.origin} is not among allowed_approval_policies"
            hint = " or ".join(_HOW_TO_CHOOSE[name] for name in sorted(allowed))
            raise McpctlError(Code.BAD_MODE, message, f"use {hint}", location=Location(file))
        if "never" in allowed:
            mode = Mode("never", f"allowed_approval_policies in {display_path(file)}", may_ask=False)
    return mode
