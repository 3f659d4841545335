"""Asking which side of a sync conflict to keep."""

from mcpctl.services.sync.settle import Question, Side
from mcpctl.ui import messages
from mcpctl.ui.output import Output, Styled
from mcpctl.ui.prompts import confirm


def ask(output: Output, question: Question) -> Side | None:
    """None leaves it for later."""
    sides = question.sides
    output.err.line()
    messages.diagnostics(output.err, [question.finding])
    for side, meaning in sides.items():
        output.err.message("  ", Styled(side[0], "name"), f"  keep {side}: {meaning}", indent=5)
    letters = "/".join(side[0] for side in sides)
    while answer := confirm.ask_line(output, f"Keep which? [{letters}, or Enter to skip]").lower():
        if chosen := [side for side in sides if side.startswith(answer.removeprefix("keep "))]:
            return chosen[0]
    return None
