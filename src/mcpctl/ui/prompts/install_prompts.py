"""Asking for an entry's inputs on a terminal."""

from mcpctl.base import text
from mcpctl.errors import UsageError
from mcpctl.registry.inputs import Input
from mcpctl.services.install.input_values import Answers
from mcpctl.ui.output import Output, Styled
from mcpctl.ui.prompts import confirm, secret_input

# An entry with more optional secrets than this is asked only for its required inputs.
_MAX_OPTIONAL_SECRETS = 3


def ask_open(output: Output, answers: Answers, asker: str, *, secrets_too: bool) -> None:
    optional = [each for each in answers.open if each.is_secret and not each.is_required]
    asked = [each for each in answers.open if each.is_required]
    asked += optional if len(optional) <= _MAX_OPTIONAL_SECRETS else []
    if asked := [each for each in asked if secrets_too or not each.is_secret]:
        output.err.message(f"{asker}, asks for:")
    for wanted in asked:
        if wanted.description:
            output.err.message(
                Styled(text.shorten(output.err.clean(wanted.description), 400), "dim"), indent=0
            )
        while typed := _ask(output, wanted):
            try:
                answers.take_typed(wanted, typed)
                break
            except UsageError as error:
                output.err.message(Styled(error.message, "warn"))


def _ask(output: Output, wanted: Input) -> str:
    if wanted.is_secret:
        skipping = "Enter to store it later" if wanted.is_required else "optional"
        return secret_input.ask(f"{output.err.clean(wanted.key)} (hidden; {skipping}): ")
    choices = f" ({', '.join(wanted.choices)})" if wanted.choices else ""
    default = f" [{wanted.default}]" if wanted.default else ""
    return confirm.ask_line(output, f"{wanted.key}{choices}{default}:")
