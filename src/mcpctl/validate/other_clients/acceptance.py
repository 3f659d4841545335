"""Judges another client's file as that client does, by what its dialect says that it accepts."""

import re
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import Any

from mcpctl.base.frozen import frozen
from mcpctl.config.dialects import known_clients
from mcpctl.config.dialects.accepts import Accepts, Shape
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.import_entry import raw_entries, read_entry
from mcpctl.config.model import ServerFile, Source
from mcpctl.errors import Code, Diagnostic, Location
from mcpctl.formats.jsonc import BOM, Document, KeyPath
from mcpctl.validate.other_clients import unfilled_variables

_MISSING = object()


@frozen
class _Rejection:
    cause: str
    hint: str
    key: str = ""


def check_file(file: ServerFile) -> Iterator[Diagnostic]:
    if file.document and not file.is_codewhales:
        yield from check_document(
            file.document, {name for name, each in file.servers.items() if each.enabled}
        )


def check_document(document: Source, started: Container[str] = ()) -> Iterator[Diagnostic]:
    """The variables of the `started` servers are checked too."""
    # The owner must be certain. A JSON file's shape is a guess, and no ground for an error.
    if not (dialect := known_clients.owner_of(document)):
        return
    if dialect.accepts.not_for and re.search(dialect.accepts.not_for, document.path.as_posix()):
        return
    if isinstance(document, Document):
        for what, location in _refused_syntax(document, dialect.accepts):
            message = f"{dialect.name} loads no server from this file: it has {what}"
            yield Diagnostic(
                "error", Code.CLIENT_REJECTS_FILE, message, "remove it, and any others", None, location
            )
    roots = {(dialect.root,), *dialect.more_roots(Path.cwd())}
    if (folder := dialect.accepts.plugin_folder) and (document.path.parent / folder).is_dir():
        roots.add(())
    for at, raw in raw_entries(document.value or {}, dialect, Path.cwd()):
        name = str(at[-1])
        if at[:-1] not in roots and dialect.accepts.shapes:
            problem = _Rejection(f'it is not under "{dialect.root}"', f'move it into "{dialect.root}"')
            yield _finding(document, dialect, at, problem, rejects=False)
            continue
        found = list(_check_entry(document, dialect, at, raw))
        # Converting an entry is slow, and most need none.
        if (found or name in started) and not (imported := read_entry(name, at, raw, dialect)).is_override:
            yield from found
            yield from unfilled_variables.check(document, dialect, imported) if name in started else ()


def _refused_syntax(document: Document, accepts: Accepts) -> Iterator[tuple[str, Location]]:
    if document.text.startswith(BOM) and not accepts.bom:
        yield "a byte order mark (BOM)", document.location(0)
    if document.comments and not accepts.comments:
        yield "a comment", document.location(document.comments[0][0])
    if document.trailing_commas and not accepts.trailing_commas:
        yield "a trailing comma", document.location(min(document.trailing_commas))


def _check_entry(document: Source, dialect: Dialect, at: KeyPath, entry: Any) -> Iterator[Diagnostic]:
    accepts = dialect.accepts
    if accepts.shapes and (problem := _misfit(entry, accepts.shapes)):
        is_a_switch = accepts.switch_key and isinstance(_look_up(entry, accepts.switch_key), bool)
        yield _finding(document, dialect, at, problem, rejects=accepts.all_or_nothing and not is_a_switch)
    elif accepts.name and not re.fullmatch(accepts.name, str(at[-1])):
        problem = _Rejection(
            "its name has a character that is not allowed", "use only letters, digits, - and _"
        )
        yield _finding(document, dialect, at, problem, rejects=False)


def _finding(
    document: Source, dialect: Dialect, at: KeyPath, problem: _Rejection, *, rejects: bool
) -> Diagnostic:
    effect = "loads no server from this file" if rejects else "skips it"
    message = f"{dialect.name} {effect}: {problem.cause}"
    location = document.locate((*at, *filter(None, problem.key.split("."))))
    code = Code.CLIENT_REJECTS_FILE if rejects else Code.CLIENT_SKIPS_SERVER
    return Diagnostic.about_server("error", code, message, problem.hint, str(at[-1]), location)


def _look_up(value: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        value = value.get(key, _MISSING) if isinstance(value, dict) else _MISSING
    return value


def loads(dialect: Dialect, entry: Any) -> bool:
    """Whether the entry has a shape that the client takes."""
    return not dialect.accepts.shapes or not _misfit(entry, dialect.accepts.shapes)


def _misfit(entry: Any, shapes: tuple[Shape, ...]) -> _Rejection | None:
    """None if the entry fits a shape. Otherwise what keeps it from the one that was most likely meant."""
    if not isinstance(entry, dict):
        return _Rejection("the entry is not an object", "write its settings between { and }")
    problems = [_problem(entry, shape) for shape in shapes if _look_up(entry, shape.required) is not _MISSING]
    if not problems:
        keys = " or ".join(dict.fromkeys(f'"{s.required}"' for s in shapes if "." not in s.required))
        return _Rejection(f"it has no {keys}", f"give it {keys}")
    return problems[0] if all(problems) else None


def _problem(entry: Mapping[str, Any], shape: Shape) -> _Rejection | None:
    declared = _look_up(entry, shape.type_key)
    if shape.types and (None if declared is _MISSING else declared or "") not in shape.types:
        choices = " or ".join(f'"{word}"' for word in shape.types if word)
        state = "missing" if declared is _MISSING else "not one that it takes"
        hint = f'with "{shape.required}", set "{shape.type_key}" to {choices}'
        return _Rejection(f'"{shape.type_key}" is {state}', hint, shape.type_key)
    for key, kind in shape.kinds.items():
        if (value := _look_up(entry, key)) is not _MISSING and not kind.fits(value):
            return _Rejection(f'"{key}" must be {kind.description}', f'correct "{key}"', key)
    return None
