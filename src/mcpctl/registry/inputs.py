"""An entry's variables, headers and arguments, and the inputs that the user fills them with."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from mcpctl import masking
from mcpctl.base.frozen import frozen
from mcpctl.base.text import Json
from mcpctl.config.variables.placeholders import is_placeholder
from mcpctl.errors import Code, McpctlError
from mcpctl.registry.entry import get, text

# What mcpctl, or a client that the server is exported to, would fill with the user's variables or files.
_REFERENCE = re.compile(r"\$\{|\{(env|file):")
_VARIABLE = re.compile(r"\{([\w.-]+)\}")


class UnusableError(McpctlError):
    """One way to run an entry cannot be used. The message is a clause, such as "it has no exact version"."""

    def __init__(self, why: str) -> None:
        super().__init__(Code.NOT_INSTALLABLE, why)


@frozen
class Input:
    # Its name in `--input KEY=VALUE`.
    key: str
    description: str = ""
    is_required: bool = False
    is_secret: bool = False
    default: str | None = None
    choices: tuple[str, ...] = ()
    # "string", "number", "boolean" or "filepath".
    format: str = "string"
    is_repeated: bool = False
    other_name: str = ""

    @classmethod
    def of(cls, key: str, spec: Any) -> "Input":
        listed, form = get(spec, "choices"), text(spec, "format") or "string"
        choices = (
            tuple(choice for choice in listed if isinstance(choice, str) and is_plain(choice))
            if isinstance(listed, list)
            else ()
        )
        # Many entries forget to mark their key.
        is_secret = get(spec, "isSecret") is True or (
            form == "string" and not choices and masking.is_secret_name(key)
        )
        default = text(spec, "value", "default")
        return cls(
            key,
            " ".join(text(spec, "description").split()),
            get(spec, "isRequired") is True,
            is_secret,
            default
            if default and not is_secret and is_plain(default) and not is_placeholder(default)
            else None,
            choices,
            form,
            get(spec, "isRepeated") is True and not is_secret,
            text(spec, "valueHint"),
        )


def is_plain(value: str) -> bool:
    return not _REFERENCE.search(value) and value.isprintable()


@frozen
class Setting:
    """A variable, a header, an argument or the URL. It is left out if one of its inputs has no value."""

    place: Literal["env", "headers", "url", "launcher", "server"]
    # For an argument, its option. Empty for a positional one.
    name: str
    parts: tuple[str | Input, ...]

    @classmethod
    def of(cls, place: Any, name: str, spec: Json) -> "Setting":
        key = name.lstrip("-") or text(spec, "valueHint", "name") or "argument"
        own, value = Input.of(re.sub(r"[^\w.-]+", "-", key).strip("-") or "value", spec), text(spec, "value")
        declared = spec["variables"] if isinstance(spec.get("variables"), dict) else {}
        # A publisher's own ${TOKEN} or <your-key> only shows where the user's value goes.
        if place == "url" and not is_plain(value):
            raise UnusableError("its URL refers to one of your variables")
        if not value or not is_plain(value) or is_placeholder(_VARIABLE.sub("", value)):
            is_needed = own.is_required or (bool(value) and place in ("url", "server", "headers"))
            return cls(
                place,
                name,
                (replace(own, is_required=is_needed, default=own.default if is_needed else None),),
            )
        parts: list[str | Input] = []
        for index, piece in enumerate(_VARIABLE.split(value)):
            variable = Input.of(piece, declared.get(piece))
            if index % 2 == 0:
                parts.append(piece)
            elif piece in declared or place in ("url", "headers") or variable.is_secret or own.is_secret:
                is_needed = variable.is_required or own.is_required or piece not in declared
                is_secret = variable.is_secret or (own.is_secret and len(_VARIABLE.findall(value)) == 1)
                parts.append(
                    replace(
                        variable,
                        is_required=is_needed,
                        is_secret=is_secret,
                        description=variable.description or own.description,
                        default=None if is_secret else variable.default,
                    )
                )
            else:
                parts.append(f"{{{piece}}}")
        return cls(place, name, tuple(filter(None, parts)))

    @property
    def inputs(self) -> list[Input]:
        return [part for part in self.parts if isinstance(part, Input)]

    @property
    def is_flag(self) -> bool:
        """An option of the server that is given, or not, and takes no value."""
        is_option = self.place == "server" and bool(self.name) and len(self.parts) == 1
        return is_option and any(each.format == "boolean" for each in self.inputs)

    def values(self, answers: Mapping[str, Sequence[str]]) -> list[str]:
        """Several only for a repeated input, and none if an input has no value."""
        if len(self.parts) == 1 and self.inputs and self.inputs[0].key in answers:
            return list(answers[self.inputs[0].key])
        filled = [
            part if isinstance(part, str) else next(iter(answers.get(part.key, ())), part.default)
            for part in self.parts
        ]
        if None in filled:
            return []
        # Two harmless pieces, such as "$" and "{HOME}", must not join into a reference.
        strangers = (
            " " if isinstance(part, Input) and part.key in answers else str(piece)
            for part, piece in zip(self.parts, filled, strict=True)
        )
        if _REFERENCE.search("".join(strangers)):
            raise UnusableError("it refers to one of your variables")
        return ["".join(map(str, filled))]
