"""The three tools as clients see them."""

from typing import Any

from mcpctl.servers.whalecode.choosing import RECOMMENDED

MODES = ("agent", "plan")
# WhaleCode's other modes, for which the Runtime API has no equal.
MISSING_MODES = ("ask", "multitask", "project", "debug")
DEFAULT_TIMEOUT_MS = 900_000
MAX_TIMEOUT_MS = 86_400_000

INSTRUCTIONS = (
    "Hands a task to a Codewhale that runs on this machine. With several windows, take a sessionId from "
    "list_sessions. This server approves nothing: when needsApproval is true, ask the user to decide in "
    "Codewhale."
)


def _string(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _object(*required: str, **properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": [*required],
        "additionalProperties": False,
    }


_TOOLS: list[dict[str, Any]] = [
    {
        "name": "list_sessions",
        "description": "List the open Codewhale windows, each with its sessionId and workspace folders.",
        "inputSchema": _object(),
        "annotations": {"readOnlyHint": True},
    },
    {
        "name": "run_agent",
        "description": (
            "Send a message to an open Codewhale window, and wait until its run is finished, cancelled, "
            "failed or timed out. Progress notifications carry the runId. A run that timed out goes on "
            "until cancel_run stops it."
        ),
        "inputSchema": _object(
            "text",
            text=_string("The message. It must not be empty."),
            mode=_string("Default: the conversation's own, and agent for a new one.") | {"enum": [*MODES]},
            model=_string(f"A model's id. Default: the first available of {', '.join(RECOMMENDED)}."),
            workspace=_string("Chooses the window that has this path. Default: this server's folder."),
            sessionId=_string("Chooses the window exactly. It beats workspace."),
            conversationId=_string("An existing conversation. Default: the folder's latest, or a new one."),
            newChat={"type": "boolean", "description": "Start a new conversation. It beats conversationId."},
            timeoutMs={
                "type": "number",
                "description": "How long to wait for the run to end.",
                "exclusiveMinimum": 0,
                "maximum": MAX_TIMEOUT_MS,
                "default": DEFAULT_TIMEOUT_MS,
            },
        ),
        "annotations": {"readOnlyHint": False, "destructiveHint": True},
    },
    {
        "name": "cancel_run",
        "description": "Cancel a run. One that has ended keeps its status.",
        "inputSchema": _object(
            "runId",
            runId=_string("From run_agent's progress notifications or result."),
            sessionId=_string("The window to try first."),
        ),
        "annotations": {"readOnlyHint": False, "idempotentHint": True},
    },
]
DEFINITIONS = {tool["name"]: tool for tool in _TOOLS}
