"""The gate's question as an elicitation, for a client to put to its user."""

from typing import Any

from mcpctl.base import redact, text
from mcpctl.base.text import Json
from mcpctl.client import protocol
from mcpctl.policy.gate import Answer, Decision, Subject


def question(subject: Subject, arguments: Json, decision: Decision) -> Json:
    where = f' on server "{subject.server.name}"' if subject.server else ""
    asked = text.printable(
        f'Allow "{subject.tool or subject.name}"{where}? Asked because of {decision.cause}.'
    )
    message = redact.mask(f"{asked}\nArguments: {text.to_json(redact.mask_setting(arguments))}")
    choice = {"type": "string", "title": "Allow", "enum": list(decision.answers)}
    return {
        "mode": "form",
        "message": message,
        "requestedSchema": {"type": "object", "properties": {"decision": choice}},
    }


def answer_in(result: Any, decision: Decision) -> Answer:
    chosen = protocol.field(result, "content", "decision") or "once"
    if protocol.field(result, "action") != "accept" or chosen not in decision.answers or chosen == "no":
        return "no"
    return "always" if chosen == "always" else "once"
