"""The parser of references such as ${TOKEN}. A Syntax says which forms mcpctl, or another client, reads."""

import re
from collections.abc import Callable
from enum import Enum
from functools import cache
from typing import Literal, NamedTuple

# The folders that mcpctl fills in.
FOLDERS = frozenset({"workspaceFolder", "workspaceFolderBasename", "userHome"})
# A default may hold one reference without a default.
_OUR_DEFAULT = r"(?::-[^${}]*+(?:\$\{\w++\}[^${}]*+)?)?"

# Only the client can know the value of a "client" reference: it prompts, reads a file or runs a command.
Kind = Literal["variable", "folder", "client"]


class Form(Enum):
    """One way to write a reference. A folder comes before the variable that it would also match.

    Each pattern has one group, for the name and its default. None looks further than the second
    next "{", which keeps parsing linear.
    """

    OUR_FOLDER = "folder", rf"\$\{{(?:env:)?((?:{'|'.join(FOLDERS)}){_OUR_DEFAULT})\}}"
    EDITOR_FOLDER = "folder", r"\$\{(workspaceFolder(?:Basename)?|workspaceRoot|userHome|pathSeparator|/)\}"
    PROJECT_DIR = "folder", r"\$\{(CLAUDE_PROJECT_DIR)\}"
    # ${VAR} or ${env:VAR}, either with :-default
    OUR_VARIABLE = "variable", rf"\$\{{(?:env:)?(\w++{_OUR_DEFAULT})\}}"
    # The same up to its default, so that a reference inside the default is found too, however deep.
    OUR_OPENING = "variable", r"\$\{(?:env:)?(\w++(?::-|(?=\})))"
    # ${VAR} or ${VAR:-default}
    PLAIN = "variable", r"\$\{([A-Za-z_]\w*+(?::-[^{}]*+)?)\}"
    BARE = "variable", r"\$([A-Za-z_]\w*+)"
    ENV = "variable", r"\$\{env:(\w++)\}"
    BRACES = "variable", r"\{env:(\w++)\}"
    INPUT = "client", r"\$\{input:([^${}]++)\}"
    EDITOR_VALUE = "client", r"\$\{(?:input|file|command|cmd|config|workspaceFolder(?!:-)):([^${}]*+)\}"
    FILE = "client", r"\{file:([^{}]++)\}"

    def __init__(self, kind: Kind, pattern: str) -> None:
        self.kind = kind
        self.pattern = pattern


class Reference(NamedTuple):
    form: Form
    # As it is written, such as "${PORT:-80}".
    text: str
    name: str
    default: str | None

    @property
    def kind(self) -> Kind:
        return self.form.kind


class Syntax:
    def __init__(self, *forms: Form, empties_unset: bool = False) -> None:
        self.forms = frozenset(forms)
        # Whether an unset variable becomes empty. Otherwise it stays as typed.
        self.empties_unset = empties_unset

    def __contains__(self, form: Form) -> bool:
        return form in self.forms

    def parse(self, text: str) -> list[str | Reference]:
        """The literal pieces and the references, in order: "a${B}" gives "a" and the reference to B."""
        if not may_hold_any_form(text):
            return [text] if text else []
        forms, pattern = _compiled(self.forms)
        pieces: list[str | Reference] = []
        end = 0
        for match in pattern.finditer(text):
            assert match.lastindex
            form, body = forms[match.lastindex - 1], match[match.lastindex]
            name, has_default, default = (body, "", "") if form.kind == "client" else body.partition(":-")
            pieces += (
                text[end : match.start()],
                Reference(form, match[0], name, default if has_default else None),
            )
            end = match.end()
        return [piece for piece in (*pieces, text[end:]) if piece]

    def references(self, text: str) -> list[Reference]:
        if not may_hold_any_form(text):
            return []
        return [piece for piece in self.parse(text) if isinstance(piece, Reference)]

    def whole(self, text: str) -> Reference | None:
        """The reference, if the text is one and nothing else."""
        return next((found for found in self.references(text) if found.text == text), None)

    def fill(self, text: str, value: str | Callable[[Reference], str | None]) -> str:
        """Replace each reference with its value. One whose value is None stays as it is written."""
        if not may_hold_any_form(text):
            return text

        def filled(reference: Reference) -> str:
            found = value if isinstance(value, str) else value(reference)
            return reference.text if found is None else found

        return "".join(piece if isinstance(piece, str) else filled(piece) for piece in self.parse(text))

    def write(self, name: str) -> str:
        """A reference to this variable."""
        if Form.BRACES in self:
            return f"{{env:{name}}}"
        return f"${{env:{name}}}" if Form.ENV in self else f"${{{name}}}"


def may_hold_any_form(text: str) -> bool:
    """Most texts hold none, and passing over them keeps a long list of servers fast."""
    return "$" in text or "{" in text


@cache
def _compiled(forms: frozenset[Form]) -> tuple[list[Form], re.Pattern[str]]:
    in_order = [form for form in Form if form in forms]
    return in_order, re.compile("|".join(form.pattern for form in in_order) or "(?!)", re.ASCII)


OURS = Syntax(Form.OUR_FOLDER, Form.OUR_VARIABLE)
# What may stand in our file, but only another client can fill in.
FOREIGN = Syntax(Form.EDITOR_VALUE)


def may_hold_reference(text: str) -> bool:
    """Whether the text's final value may be unknown yet. A malformed reference counts too."""
    return "${" in text
