"""The three tools as clients see them."""

from mcpctl.base.text import Json
from mcpctl.builtin_servers.whalecode.selection import RECOMMENDED
from mcpctl.tools.tool_json import closed_object, field

MODES = ("agent", "plan")
# WhaleCode's other modes, which the Runtime API does not have.
UNSUPPORTED_MODES = ("ask", "multitask", "project", "debug")
DEFAULT_TIMEOUT_MS = 900_000
MAX_TIMEOUT_MS = 86_400_000

INSTRUCTIONS = (
    "Hands a task to a Codewhale that runs on this machine. With several windows, take a sessionId from "
    "list_sessions. This server approves nothing: when needsApproval is true, ask the user to decide in "
    "Codewhale."
)


_TOOLS: list[Json] = [
    {
        "name": "list_sessions",
        "description": "List the open Codewhale windows, each with its sessionId and workspace folders.",
        "inputSchema": closed_object(),
        "annotations": {"readOnlyHint": True},
    },
    {
        "name": "run_agent",
        "description": (
            "Send a message to an open Codewhale window, and wait until its run is finished, cancelled, "
            "failed or timed out. Progress notifications carry the runId. A run that timed out goes on "
            "until cancel_run stops it."
        ),
        "inputSchema": closed_object(
            "text",
            text=field("string", "The message. It must not be empty."),
            mode=field("string", "Default: the conversation's own, and agent for a new one.", enum=[*MODES]),
            model=field("string", f"A model's id. Default: the first available of {', '.join(RECOMMENDED)}."),
            workspace=field(
                "string", "Chooses the window that has this path. Default: this server's folder."
            ),
            sessionId=field("string", "Chooses the window exactly. It beats workspace."),
            conversationId=field(
                "string", "An existing conversation. Default: the folder's latest, or a new one."
            ),
            newChat=field("boolean", "Start a new conversation. It beats conversationId."),
            timeoutMs=field(
                "number",
                "How long to wait for the run to end.",
                exclusiveMinimum=0,
                maximum=MAX_TIMEOUT_MS,
                default=DEFAULT_TIMEOUT_MS,
            ),
        ),
        "annotations": {"readOnlyHint": False, "destructiveHint": True},
    },
    {
        "name": "cancel_run",
        "description": "Cancel a run. One that has ended keeps its status.",
        "inputSchema": closed_object(
            "runId",
            runId=field("string", "From run_agent's progress notifications or result."),
            sessionId=field("string", "The window to try first."),
        ),
        "annotations": {"readOnlyHint": False, "idempotentHint": True},
    },
]
DEFINITIONS = {tool["name"]: tool for tool in _TOOLS}
