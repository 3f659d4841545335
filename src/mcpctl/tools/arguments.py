"""Converts KEY=VALUE words into a tool's arguments, with the types and checks of its input schema."""

import json
import math
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcpctl import masking
from mcpctl.base import files
from mcpctl.base.json_values.json_strings import is_encodable
from mcpctl.base.text import shorten
from mcpctl.errors import Code, McpctlError, UsageError, did_you_mean
from mcpctl.formats.jsonc import BOM, Document
from mcpctl.tools.schema import drafts
from mcpctl.tools.schema.summary import Shape

MAX_INPUT_BYTES = 64 * 1024 * 1024

_BOOLEANS = {"true": True, "false": False, "yes": True, "no": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NOT_JSON = object()


class ArgumentError(UsageError):
    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.code = Code.BAD_ARGUMENTS


def read(source: str, hint: str = "for a value that starts with @, write @@") -> str:
    """A file's text, or stdin's for "-". A pipe such as <(command) works too."""
    try:
        with open(
            sys.stdin.fileno() if source == "-" else Path(source).expanduser(), "rb", closefd=source != "-"
        ) as file:
            data = file.read(MAX_INPUT_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise ArgumentError(f"cannot read {source}: {reason}", hint) from error
    if len(data) > MAX_INPUT_BYTES:
        raise ArgumentError(f"{source} is larger than {MAX_INPUT_BYTES >> 20} MiB", "pass less at once")
    return files.decode(data, Path("stdin" if source == "-" else source)).removeprefix(BOM)


def split(words: Sequence[str]) -> dict[str, list[str]]:
    """The texts of each KEY=VALUE and KEY=@FILE. A key may be repeated, for an array."""
    texts: dict[str, list[str]] = {}
    for number, word in enumerate(words, 1):
        key, equals, value = word.partition("=")
        if not key or not equals:
            raise ArgumentError(f"argument {number} is not KEY=VALUE", "quote a value that has spaces")
        if not is_encodable(word):
            raise ArgumentError(f"argument {number} is not valid UTF-8", "check the terminal's encoding")
        if value.startswith("@@"):
            value = value[1:]
        elif value.startswith("@"):
            value = read(value[1:])
        texts.setdefault(key, []).append(value)
    return texts


def from_json(given: str | None) -> dict[str, Any]:
    """The object of `--args JSON`, `--args @FILE` or `--args -`."""
    if given is None:
        return {}
    text = read(given.removeprefix("@")) if given == "-" or given.startswith("@") else given
    try:
        value = Document(text, Path("--args")).value
    except McpctlError as error:
        at = f" at line {error.location.line}, column {error.location.column}" if error.location else ""
        raise ArgumentError(f"--args is not JSON{at}: {error.message}", error.hint) from error
    if not isinstance(value, dict):
        raise ArgumentError("--args must be a JSON object", 'write {"KEY": VALUE}')
    return dict(_parse_json(json.dumps(value)))


def _finite_float(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _parse_json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_constant=_finite_float, parse_float=_finite_float)
    return _NOT_JSON


def convert(text: str, shape: Shape) -> Any:
    """Convert the text to the schema's type. If it fits none, it stays a string for `check` to report."""
    types, word = shape.types, text.strip()
    if not types:
        value = _parse_json(text)
        # Without a declared type, convert only if nothing is lost: 1.5 becomes a number, 1.10 stays text.
        return (
            text if value is _NOT_JSON or (isinstance(value, str | float) and str(value) != word) else value
        )
    if word == "null" and "null" in types:
        return None
    opener = {"[": "array", "{": "object"}.get(word[:1])
    if opener in types and (value := _parse_json(word)) is not _NOT_JSON:
        return value
    if "string" in types and (not shape.choices or text in shape.choices or len(types) == 1):
        return text
    if "boolean" in types and word.lower() in _BOOLEANS:
        return _BOOLEANS[word.lower()]
    if {"integer", "number"} & set(types) and _NUMBER.fullmatch(word):
        with suppress(ValueError):
            return int(word) if _INTEGER.fullmatch(word) else _finite_float(word)
    if "array" in types and opener != "array" and "string" not in types:
        items = shape.inner("items")
        # A comma can be part of a string, so it separates only numbers and booleans.
        separable = items.types and set(items.types) <= {"integer", "number", "boolean"}
        return [_item(part, items) for part in (text.split(",") if separable else [text]) if word]
    return text


def _item(text: str, items: Shape) -> Any:
    # Nested arrays must be written as JSON, or a recursive schema would recurse forever here.
    return text if "array" in items.types and not text.lstrip().startswith("[") else convert(text, items)


def build(
    schema: Any, base: Mapping[str, Any], texts: Mapping[str, Sequence[str]], *, checked: bool = True
) -> dict[str, Any]:
    shape, arguments = Shape.of(schema), dict(base)
    for key, given in texts.items():
        key_shape = shape.properties.get(key) or shape.inner("additionalProperties")
        if len(given) > 1 and key_shape.types and "array" not in key_shape.types:
            raise ArgumentError(f'"{key}" is given {len(given)} times', "only an array takes several values")
        arguments[key] = (
            [_item(text, key_shape.inner("items")) for text in given]
            if len(given) > 1
            else convert(given[0], key_shape)
        )
    if checked:
        check(schema, arguments)
    return arguments


def check(schema: Any, arguments: Mapping[str, Any]) -> None:
    # Its keywords may mean something else, so only the server can judge.
    if drafts.of(schema) is None:
        return
    shape = Shape.of(schema)
    usage = f"it takes ({shape.parameters()})"
    for key in arguments:
        if key not in shape.properties and key not in shape.required and shape.is_closed:
            shown = shorten(key, 80)
            raise ArgumentError(
                f'there is no argument "{shown}"', did_you_mean(shown, shape.properties) or usage
            )
    if missing := [f'"{key}"' for key in shape.required if key not in arguments]:
        raise ArgumentError(f"{' and '.join(missing)} must be given", usage)
    if shape.passes_simple_check(arguments):
        return
    # Imported late: jsonschema takes about 5% of a cold call's time, and most calls return above.
    from mcpctl.tools.schema import validation

    if error := validation.first_violation(schema, dict(arguments)):
        where = ".".join(map(str, error.absolute_path)) or "the arguments"
        choices = [choice for choice in Shape.of(error.schema).choices if isinstance(choice, str)]
        message = masking.mask(error.message)
        message = message if len(message) < 300 else f"{message[:140]} … {message[-140:]}"
        raise ArgumentError(f"{where}: {message}", did_you_mean(str(error.instance)[:100], choices) or usage)
