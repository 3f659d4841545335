"""Validation with servers' JSON Schemas. A `$ref` is followed only inside its schema, never fetched."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, cast

import jsonschema
from jsonschema.exceptions import ValidationError, best_match
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from mcpctl.base.text import shorten
from mcpctl.tools.schema import drafts, safe_keywords

_VALIDATORS: dict[str | None, type[Validator]] = {
    "03": jsonschema.Draft3Validator,
    "04": jsonschema.Draft4Validator,
    "06": jsonschema.Draft6Validator,
    "07": jsonschema.Draft7Validator,
    "2019-09": jsonschema.Draft201909Validator,
    "2020-12": jsonschema.Draft202012Validator,
}


def first_violation(schema: Any, value: Any) -> ValidationError | None:
    """None if the value is valid, or the schema is unusable or too slow: the server validates the call anyway."""
    dialect = _VALIDATORS.get(drafts.of(schema))
    if dialect is None or problem(schema):
        return None
    errors = []
    with suppress(Unresolvable, safe_keywords.Undecided, TimeoutError, RecursionError, OverflowError):
        for error in safe_keywords.validator(dialect, schema).iter_errors(value):
            errors.append(error)
    return cast(ValidationError | None, best_match(errors))


@cache
def _metaschema_validator(dialect: type[Validator]) -> Validator:
    # No format checks: `pattern` is an ECMAScript expression, which Python's `re` may refuse.
    return dialect(dialect.META_SCHEMA)


def problem(schema: Any) -> str | None:
    """Where and why the schema itself is invalid, or None if it is valid or of an unknown dialect."""
    return _cached_problem(json.dumps(schema))


@cache
def _cached_problem(text: str) -> str | None:
    schema = json.loads(text)
    if (dialect := _VALIDATORS.get(drafts.of(schema))) is None:
        return None
    try:
        if error := best_match(_metaschema_validator(dialect).iter_errors(schema)):
            return f"at {error.json_path}, {shorten(error.message, 200)}"
        return next(_broken_references(schema, dialect), None) if '"$ref"' in text else None
    except RecursionError:
        return "it is nested too deeply to check"


def _broken_references(schema: Any, dialect: type[Validator]) -> Iterator[str]:
    root = specification_with(dialect.META_SCHEMA.get("$schema", ""), default=DRAFT202012).create_resource(
        schema
    )
    pending = [(root, Registry().resolver_with_root(root))]
    while pending:
        resource, resolver = pending.pop()
        reference = resource.contents.get("$ref") if isinstance(resource.contents, dict) else None
        if isinstance(reference, str) and reference.startswith("#"):
            try:
                resolver.lookup(reference)
            except (Unresolvable, ValueError, TypeError):
                yield f"$ref {shorten(reference, 200)} points at nothing"
        pending += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]
