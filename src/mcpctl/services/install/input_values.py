"""The user's values for an entry's inputs, checked."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.config.variables import Form, Syntax, may_hold_reference
from mcpctl.errors import UsageError, did_you_mean
from mcpctl.registry.inputs import Input
from mcpctl.secrets import vault_references


@dataclass
class Answers:
    inputs: Sequence[Input]
    values: dict[str, list[str]] = field(default_factory=dict)
    # What was typed at a prompt, and goes to the secret store.
    secrets: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def open(self) -> list[Input]:
        return [each for each in self.inputs if each.key not in self.values and each.key not in self.secrets]

    def take_options(self, pairs: Sequence[str]) -> None:
        """From `--input KEY=VALUE`. No error quotes a value, which may be a secret."""
        for pair in pairs:
            key, equals, value = pair.partition("=")
            if not equals or not value:
                raise UsageError("expected --input KEY=VALUE")
            wanted = self._named(key)
            if (wanted.is_secret or masking.find(value)) and not _is_only_a_reference(value):
                line = hints.command("secret", "set", "NAME")
                hint = f"leave it out, or store it with {line} and give --input '{wanted.key}=${{NAME}}'"
                raise UsageError(f"{wanted.key} is a secret, which others could see in an argument", hint)
            if wanted.key in self.values and not wanted.is_repeated:
                raise UsageError(f"{wanted.key} is given twice")
            self.values.setdefault(wanted.key, []).append(_checked(wanted, value))

    def take_typed(self, wanted: Input, typed: str) -> None:
        if (wanted.is_secret or masking.find(typed)) and not _is_only_a_reference(typed):
            if not vault_references.reader(typed, must_be_a_key=True):
                masking.remember(typed)
            self.secrets[wanted.key] = typed
        else:
            self.values[wanted.key] = [_checked(wanted, typed)]

    def require_complete(self) -> None:
        """A secret may follow later, so only the other inputs count."""
        if missing := [
            each for each in self.open if each.is_required and not each.is_secret and each.default is None
        ]:
            lines = (
                f"--input {each.key}={'|'.join(each.choices) or 'VALUE'}  {each.description}".strip()
                for each in missing
            )
            raise UsageError(f"it needs {', '.join(each.key for each in missing)}", "\n".join(lines))

    def _named(self, key: str) -> Input:
        bare = key.lstrip("-")
        exact = [each for each in self.inputs if each.key == bare]
        similar = [
            each for each in self.inputs if bare.lower() in (each.key.lower(), each.other_name.lower())
        ]
        if bare and (found := exact or similar):
            return found[0]
        keys = [each.key for each in self.inputs]
        hint = did_you_mean(bare, keys) or f"its inputs are: {', '.join(keys) or 'none'}"
        raise UsageError(f"it has no input {hints.word_or('of that name', bare)}", hint)


def _is_only_a_reference(value: str) -> bool:
    """Such as ${TOKEN}, or Bearer ${TOKEN}."""
    reference = Syntax(Form.PLAIN).whole(re.sub(r"^\w{1,20} ", "", value))
    return reference is not None and reference.default is None


def _checked(wanted: Input, value: str) -> str:
    if may_hold_reference(value):
        return value
    choices = ("true", "false") if wanted.format == "boolean" else wanted.choices
    if choices and value not in choices:
        raise UsageError(f"{wanted.key} must be one of: {', '.join(choices)}")
    if wanted.format == "number" and not re.fullmatch(r"-?\d+(\.\d+)?", value):
        raise UsageError(f"{wanted.key} must be a number")
    return os.path.expanduser(value) if wanted.format == "filepath" else value
