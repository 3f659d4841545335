"""Reading `KEY=VALUE` words as typed settings of a server, and writing them into its entry."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from mcpctl.base import urls
from mcpctl.base.json_values.json_paths import value_at
from mcpctl.base.json_values.json_strings import is_encodable
from mcpctl.base.text import shorten
from mcpctl.config import schema
from mcpctl.config.editing import new_entry
from mcpctl.config.entry import TRANSPORT_WORDS, transport_word
from mcpctl.config.variables import may_hold_reference
from mcpctl.config.variables.expand import is_variable_name
from mcpctl.errors import Code, McpctlError, UsageError
from mcpctl.formats.jsonc import Document, KeyPath
from mcpctl.formats.jsonc_edit import Editor

HEADER_KEYS = ("headers", "env_headers", "env_http_headers")
_ITEM = schema.Key("text", "")
_EXAMPLES = {
    "flag": "{0}=true or {0}=false",
    "seconds": "{0}=30",
    "port": "{0}=8765",
    "list": """{0}=A {0}=B, or '{0}=["A", "B"]'""",
    "map": """{0}.NAME=VALUE, or '{0}={{"NAME": "VALUE"}}'""",
    "object": "{0}.client_id=ID",
}


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def resolve(word: str, keys: Mapping[str, schema.Key] = schema.SERVER_KEYS) -> tuple[KeyPath, schema.Key]:
    """The setting that a dotted key names. In a map the rest is one name, as in headers.X-Api.Key."""
    name, dot, rest = word.partition(".")
    if (key := keys.get(name)) is None:
        raise _unknown_key(name, dot + rest, keys)
    if not dot:
        return (name,), key
    if key.kind == "object":
        inner, key = resolve(rest, key.keys)
        return (name, *inner), key
    if key.kind == "map" and rest:
        return (name, rest), _ITEM
    if key.kind == "list" and re.fullmatch(r"[0-9]{1,6}", rest):
        return (name, int(rest)), _ITEM
    hint = _EXAMPLES.get(key.kind, "{0}=VALUE").format(name)
    raise UsageError(f'there is no setting "{shorten(word, 60)}"', f"write {hint}")


def _unknown_key(name: str, rest: str, keys: Mapping[str, schema.Key]) -> UsageError:
    prefix = "oauth." if keys is schema.OAUTH_KEYS else ""
    if not prefix and (inner := name.removeprefix("oauth_")) in schema.OAUTH_KEYS:
        meant = f"oauth.{inner}"
    elif not prefix and name.isupper() and name.lower() not in keys:
        meant = f"env.{name}"
    elif suggestion := schema.suggestion(name, keys):
        meant = prefix + suggestion
    else:
        meant = None
    hint = f'did you mean "{meant}{rest}"?' if meant else f"the settings are {', '.join(keys)}"
    return UsageError(f'there is no setting "{shorten(prefix + name, 60)}"', hint)


def parse(words: Sequence[str]) -> dict[KeyPath, Any]:
    """No error quotes a value, which may be a secret."""
    if not is_encodable(list(words)):
        raise UsageError("an argument is not valid UTF-8", "check the terminal's encoding")
    values: dict[KeyPath, Any] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals or not name:
            raise UsageError("each setting must be written as KEY=VALUE", "to remove one, write --unset KEY")
        path, key = resolve(name)
        value = _typed(name, key, text)
        if path in values and key.kind != "list":
            raise UsageError(f'"{name}" is given twice', "give it once")
        values[path] = [*values[path], *value] if path in values else value
    for path, value in values.items():
        _check(path, value)
    return values


def _typed(name: str, key: schema.Key, text: str) -> Any:
    if key.kind in ("text", "other"):
        return text
    if key.kind == "list" and not text.lstrip().startswith("["):
        return ([text] if text else []) if name == "args" else new_entry.scopes([text])
    value = None
    with suppress(ValueError, RecursionError):
        value = json.loads(text.lower() if key.kind == "flag" else text)
    if key.kind == "object" and isinstance(value, dict):
        for inner in value:
            resolve(inner, key.keys)
    problems = []

    def report(severity: str, *_finding: object) -> None:
        problems.append(severity)

    checked = schema.check({name: value}, {name: key}, report).get(name)
    if checked is None or "error" in problems or not is_encodable(checked):
        hint = f"write {_EXAMPLES[key.kind].format(name)}"
        raise UsageError(f'"{name}" must be {schema.expected(key.kind)}', hint)
    return int(checked) if isinstance(checked, float) and checked.is_integer() else checked


def _check(path: KeyPath, value: Any) -> None:
    if isinstance(value, dict):
        for name, item in value.items():
            _check((*path, name), item)
    elif isinstance(value, str):
        _check_text(path, value)


def _check_text(path: KeyPath, text: str) -> None:
    name = dotted(path)
    if path == ("url",) and not may_hold_reference(text):
        urls.parse(text)
    if path[0] in HEADER_KEYS and len(path) == 2:
        urls.check_header(str(path[1]), text)
    if schema.names_variable(path) and not is_variable_name(text):
        message = f'"{name}" takes the name of a variable, not its value'
        raise UsageError(message, f"write {name}=MY_TOKEN, without a $")
    if name in ("transport", "type") and transport_word(text) not in TRANSPORT_WORDS:
        raise UsageError(f'"{name}" must be stdio, http or sse', f"to detect it, write --unset {name}")


def removal(word: str, entry: Any) -> KeyPath:
    """The path that `--unset WORD` removes. A key outside the schema counts if the entry has it."""
    for path in ((word,), tuple(word.split(".", 1))):
        parent = value_at(entry, path[:-1])
        if isinstance(parent, dict) and path[-1] in parent:
            return path
    if "=" in word:
        raise UsageError("--unset takes a key without a value", f"write --unset {word.partition('=')[0]}")
    return resolve(word)[0]


def apply(entry: Editor, values: Mapping[KeyPath, Any], removals: Sequence[KeyPath]) -> None:
    """Whole keys are removed first, so that `--unset env env.A=1` starts afresh.

    A list's items are removed last and from its end, so that every position counts as it did before.
    """
    items = {path for path in removals if isinstance(path[-1], int)}
    for path in removals:
        if path not in items:
            _remove(entry, _as_spelled(entry.value, path))
    for path, value in values.items():
        _require_parents(entry.value, path)
        entry.merge(_as_spelled(entry.value, path), value)
    # A server is off if either key says so, so the one that was not given follows.
    for given, other in (("enabled", "disabled"), ("disabled", "enabled")):
        if (given,) in values and (other,) not in values and other in entry.value:
            entry.merge((other,), not values[(given,)])
    for path in sorted(items, reverse=True):
        _remove(entry, path)


def _as_spelled(entry: Any, path: KeyPath) -> KeyPath:
    """A header's name is the same in any letter case."""
    headers = entry.get(path[0])
    if path[0] in HEADER_KEYS and len(path) == 2 and isinstance(headers, dict) and path[1] not in headers:
        return path[0], next((name for name in headers if name.lower() == str(path[1]).lower()), path[1])
    return path


def _require_parents(entry: Any, path: KeyPath) -> None:
    for length in range(1, len(path)):
        parent, name, step = value_at(entry, path[:length]), dotted(path[:length]), path[length]
        kind, what = (list, "a list") if isinstance(step, int) else (dict, "an object")
        if parent is not None and not isinstance(parent, kind):
            raise McpctlError(
                Code.WRONG_TYPE, f'"{name}" is not {what} in the file', f"to replace it, add --unset {name}"
            )
        if isinstance(step, int) and step > len(parent or ()):
            hint = f"positions count from 0; {name}.{len(parent or ())} adds one at the end"
            raise UsageError(f'"{name}" has no item {step}', hint)


def _remove(entry: Editor, path: KeyPath) -> None:
    """An object that this empties goes too, unless it holds a comment."""
    if not entry.document.member(path):
        return
    entry.remove(path)
    while (path := path[:-1]) and value_at(entry.value, path) == {}:
        before = entry.document
        entry.remove(path)
        if len(entry.document.comments) < len(before.comments):
            entry.document = Document(before.text, before.path)
            return


def keys_for(entry: Any, keys: Mapping[str, schema.Key], at: KeyPath = ()) -> Iterator[tuple[str, str]]:
    """What a shell offers before a value, each with its description."""
    for name, key in keys.items():
        path = (*at, name)
        if key.kind == "object":
            yield from keys_for(entry, key.keys, path)
        elif key.kind == "map":
            yield f"{dotted(path)}.", key.description
            if isinstance(present := value_at(entry, path), dict):
                yield from ((f"{dotted(path)}.{inner}=", "") for inner in present)
        else:
            yield f"{dotted(path)}=", key.description


def keys_in(entry: Any, at: KeyPath = ()) -> Iterator[str]:
    """The dotted keys that the entry has."""
    if not isinstance(entry, dict):
        return
    for name, value in entry.items():
        yield dotted((*at, name))
        yield from keys_in(value, (*at, name))
