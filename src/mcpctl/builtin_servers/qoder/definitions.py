"""The three tools, and the instructions, as a client sees them."""

from collections.abc import Iterable
from typing import Any

from mcpctl.builtin_servers.qoder import command, settings
from mcpctl.tools.tool_json import closed_object, field

INSTRUCTIONS = (
    "ask-qoder hands a task to the local Qoder agent. Pass the project's folder as cwd. It is read-only by "
    "default: a task that changes files needs sandbox=workspace-write, and one that runs commands needs "
    "danger-full-access. permission_mode and approval_policy overrule sandbox, so do not combine them. To go "
    "on with a conversation, pass a result's session_id as resume_session_id, or find one with list-sessions. "
    "Take model names from list-models."
)


def _text(description: str, choices: Iterable[str] = ()) -> dict[str, Any]:
    return field("string", description) | ({"enum": list(choices)} if choices else {})


def _output(required: dict[str, Any], optional: dict[str, Any] | None = None) -> dict[str, Any]:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


_STRING, _BOOLEAN, _NUMBER, _INTEGER = ({"type": name} for name in ("string", "boolean", "number", "integer"))
_CWD = _text("The project's folder. Default: the server's workspace.")

_ASK_INPUT: dict[str, Any] = {
    "prompt": _text("The task or question. @path refers to a file."),
    "cwd": _CWD,
    "model": _text("A name from list-models."),
    "reasoning_effort": _text("Such as low, medium or high; it depends on the model."),
    "sandbox": _text("What Qoder may do. The preferred way to grant rights.", settings.SANDBOXES),
    "permission_mode": _text(
        "Qoder's own mode; dont_ask is read-only. Beats sandbox.", settings.PERMISSION_MODES
    ),
    "approval_policy": _text(
        "untrusted is read-only, on-request is auto, never is full access. Beats sandbox.",
        settings.APPROVAL_POLICIES,
    ),
    "system_prompt": _text("Replaces the system prompt."),
    "append_system_prompt": _text("Is added to the system prompt."),
    "resume_session_id": _text("The session to go on with."),
    "output_format": _text(
        "Default json. With text there is no session_id.", ("json", "stream-json", "text")
    ),
    "extra_args": {
        "type": "array",
        "items": _STRING,
        "maxItems": 100,
        "description": f"More flags, from: {' '.join(command.EXTRA_SWITCHES + command.EXTRA_OPTIONS)}",
    },
    "timeout_ms": {
        **_INTEGER,
        "minimum": 1,
        "maximum": settings.MAX_TIMEOUT_MS,
        "description": "Default: QODERCLI_TIMEOUT_MS, or 600000.",
    },
}
_ASK_OUTPUT = _output(
    {
        "content": _STRING,
        "is_error": _BOOLEAN,
        "timed_out": _BOOLEAN,
        "truncated": _BOOLEAN,
        "permission_mode": _text("The mode that Qoder was given."),
    },
    {
        "session_id": _text("Pass it back as resume_session_id."),
        "exit_code": _INTEGER,
        "duration_ms": _NUMBER,
        "total_credits": _NUMBER,
        "num_turns": _INTEGER,
        "permission_denials": {"type": "array", "items": {"type": "object"}},
    },
)
_SESSION = _output({"index": _INTEGER, "summary": _STRING, "session_id": _STRING})

DEFINITIONS: dict[str, dict[str, Any]] = {
    "ask-qoder": {
        "description": "Hand a task to the local Qoder agent and return its answer. Read-only by default.",
        "inputSchema": closed_object("prompt", **_ASK_INPUT),
        "outputSchema": _ASK_OUTPUT,
        "annotations": {"readOnlyHint": False, "destructiveHint": True, "openWorldHint": True},
    },
    "list-sessions": {
        "description": "List a project's Qoder sessions, to pick a resume_session_id.",
        "inputSchema": closed_object(cwd=_CWD),
        "outputSchema": _output({"content": _STRING, "sessions": {"type": "array", "items": _SESSION}}),
        "annotations": {"readOnlyHint": True},
    },
    "list-models": {
        "description": "List the models that Qoder offers this account.",
        "inputSchema": closed_object(),
        "outputSchema": _output({"content": _STRING, "models": {"type": "array", "items": _STRING}}),
        "annotations": {"readOnlyHint": True},
    },
}
