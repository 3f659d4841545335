"""The gate's request for approval as an elicitation, for a client to put to its user."""

from typing import Any

from mcpctl import masking
from mcpctl.base import text
from mcpctl.base.text import Json
from mcpctl.policy.gate import Answer, Decision, Subject
from mcpctl.protocol import message_shapes


def params(subject: Subject, arguments: Json, decision: Decision) -> Json:
    where = f' on server "{subject.server.name}"' if subject.server else ""
    asked = text.printable(
        f'Allow "{subject.tool or subject.name}"{where}? Asked because of {decision.cause}.'
    )
    message = masking.mask(f"{asked}\nArguments: {text.to_json(masking.mask_setting(arguments))}")
    choice = {"type": "string", "title": "Allow", "enum": list(decision.answers)}
    return {
        "mode": "form",
        "message": message,
        "requestedSchema": {"type": "object", "properties": {"decision": choice}},
    }


def answer_in(result: Any, decision: Decision) -> Answer:
    chosen = message_shapes.field(result, "content", "decision") or "once"
    if message_shapes.field(result, "action") != "accept" or chosen not in decision.answers or chosen == "no":
        return "no"
    return "always" if chosen == "always" else "once"
