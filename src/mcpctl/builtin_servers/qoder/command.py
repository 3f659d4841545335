"""Builds the Qoder command line. Only permission_mode, approval_policy and sandbox grant permissions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mcpctl.base.frozen import frozen
from mcpctl.base.text import shorten
from mcpctl.builtin_servers.qoder.settings import APPROVAL_POLICIES, SANDBOXES
from mcpctl.errors import UsageError

# Linux limits one argument to 128 KiB.
MAX_TEXT_BYTES = 120_000
WRITING_TOOLS = ("Write", "Edit", "Bash", "NotebookEdit", "Monitor")

_PARAMETER_FLAGS = {
    "resume_session_id": "--resume",
    "model": "--model",
    "reasoning_effort": "--reasoning-effort",
    "system_prompt": "--system-prompt",
    "append_system_prompt": "--append-system-prompt",
}
# A prompt that starts with "/" or "!", even after spaces, runs as a command and can change settings.
_CLI_COMMAND = re.compile(r"[\s\ufeff]*[/!]")
_DENY_FLAG = "--disallowed-tools"
_SHORT_FLAGS = {"-c": "--continue", "-d": "--debug", "-n": "--name"}
# An allow-list: the CLI has hidden flags that widen its rights, and may gain more.
EXTRA_SWITCHES = (
    "--continue",
    "--debug",
    "--fork-session",
    "--no-session-persistence",
    "--strict-mcp-config",
)
EXTRA_OPTIONS = (
    "--context-window",
    _DENY_FLAG,
    "--max-model-request-retries",
    "--max-output-tokens",
    "--name",
    "--output-style",
    "--session-id",
    "--thinking",
    "--thinking-budget",
    "--tools",
)


@frozen
class Permissions:
    mode: str
    source: str
    denied: tuple[str, ...] = ()
    overruled_sandbox: str | None = None


def resolve_permissions(given: Mapping[str, Any], default_mode: str) -> Permissions:
    mode, policy, sandbox = (given.get(key) for key in ("permission_mode", "approval_policy", "sandbox"))
    if mode and policy:
        raise UsageError(
            "permission_mode and approval_policy exclude each other", "give one, or only sandbox"
        )
    if mode:
        return Permissions(mode, "permission_mode", overruled_sandbox=sandbox)
    if policy:
        return Permissions(APPROVAL_POLICIES[policy], "approval_policy", overruled_sandbox=sandbox)
    if sandbox:
        return Permissions(SANDBOXES[sandbox], "sandbox", WRITING_TOOLS if sandbox == "read-only" else ())
    return Permissions(default_mode, "the default")


def build(given: Mapping[str, Any], granted: Permissions, folder: str) -> list[str]:
    """Each value is joined to its flag with "=", so that none can be read as a flag itself."""
    for name in ("prompt", *_PARAMETER_FLAGS):
        _check_text(name, given.get(name, ""))
    extras = list(_parse_extra_args(given.get("extra_args", ())))
    # Merge them into one --disallowed-tools, so that a second one cannot replace the sandbox's list.
    denied = [*granted.denied, *(value for flag, value in extras if flag == _DENY_FLAG and value)]
    return [
        "--print",
        *(f"{flag}={given[name]}" for name, flag in _PARAMETER_FLAGS.items() if given.get(name)),
        f"--permission-mode={granted.mode}",
        *([f"{_DENY_FLAG}={','.join(denied)}"] if denied else []),
        f"--output-format={given.get('output_format', 'json')}",
        f"--cwd={folder}",
        *(flag if value is None else f"{flag}={value}" for flag, value in extras if flag != _DENY_FLAG),
        "--",
        _escape_prompt(given["prompt"]),
    ]


def _escape_prompt(prompt: str) -> str:
    """Even after "--", the CLI rejects a leading "--" and runs a lone word such as `update` as a command."""
    if not prompt.strip():
        raise UsageError("the prompt is empty", "say what Qoder should do")
    if _CLI_COMMAND.match(prompt):
        return f"Task: {prompt}"
    return f" {prompt}" if prompt.startswith("-") or len(prompt.split()) == 1 else prompt


def _parse_extra_args(words: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    rest = iter(words)
    for word in rest:
        flag, joined, value = word.partition("=")
        flag = _SHORT_FLAGS.get(flag, flag)
        if flag in EXTRA_SWITCHES and not joined:
            yield flag, None
        elif flag in EXTRA_OPTIONS:
            following = value if joined else next(rest, None)
            if following is None or following.startswith("-"):
                raise UsageError(f"{flag} in extra_args needs a value")
            _check_text(flag, following)
            yield flag, following
        else:
            hint = f"it takes only {', '.join(EXTRA_SWITCHES + EXTRA_OPTIONS)}; use sandbox for more rights"
            raise UsageError(f'extra_args may not hold "{shorten(flag, 60)}"', hint)


def _check_text(name: str, text: str) -> None:
    if "\0" in text:
        raise UsageError(f"{name} holds a NUL character, which no command line can carry")
    if len(text.encode(errors="replace")) > MAX_TEXT_BYTES:
        hint = "put the text in a file, and name it in the prompt as @path"
        raise UsageError(f"{name} is longer than the limit of {MAX_TEXT_BYTES:,} bytes", hint)
