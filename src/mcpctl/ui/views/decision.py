"""The text output of `mcpctl policy`."""

from mcpctl.policy.gate import Decision, Row, Subject
from mcpctl.policy.modes import Mode
from mcpctl.ui.output import Stream, Styled

_ACTION_LABELS = {
    "allow": Styled("allow", "good"),
    "ask": Styled("ask", "warn"),
    "deny": Styled("deny", "bad"),
}


def show(stream: Stream, subject: Subject, decision: Decision, mode: Mode) -> None:
    stream.line(Styled(subject.name, "name"), ": ", _ACTION_LABELS[decision.action])
    is_preapproved = decision.action == "ask" and decision.row == Row.DEFAULT_ASK
    facts = {
        "because of": f"{decision.cause}, row {decision.row} of the gate",
        "mode": f"{mode.name} ({mode.origin})",
        "to allow": decision.remedy,
        "note": "typing `mcpctl call` counts as the answer" if is_preapproved else None,
    }
    for label, fact in facts.items():
        if fact:
            stream.message(Styled(f"  {label:<12}", "dim"), fact, indent=14)
