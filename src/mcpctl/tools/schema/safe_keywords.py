"""Replaces the keywords of jsonschema that can hang on a pattern, or that divide in floating point."""

import json
import math
import time
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, cast

from jsonschema import validators
from jsonschema.exceptions import ValidationError
from jsonschema.protocols import Validator
from referencing import Registry

from mcpctl.base.safe_regex import Budget, Pattern, PatternError
from mcpctl.base.text import Json

CPU_SECONDS = 0.5

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
# The keywords through which unevaluatedProperties looks into other schemas.
_IN_PLACE = {*_REFERENCES, "allOf", "anyOf", "oneOf", "if", "dependentSchemas"}

_Errors = Iterator[ValidationError]
_compiled = lru_cache(maxsize=16)(Pattern)


class Undecided(Exception):
    """Only the server can judge the value. Unlike a ValidationError, `not` and `anyOf` cannot invert this."""


def validator(dialect: type[Validator], schema: Any) -> Validator:
    """For one check, which raises Undecided or TimeoutError if it has no verdict."""
    keywords = _Keywords(dialect, schema)
    replacements = {
        "pattern": keywords.pattern,
        "patternProperties": keywords.pattern_properties,
        "additionalProperties": keywords.additional_properties,
        "unevaluatedProperties": keywords.unevaluated_properties,
        **dict.fromkeys(("multipleOf", "divisibleBy"), _multiple_of),
    }
    known = {name: keyword for name, keyword in replacements.items() if name in dialect.VALIDATORS}
    extended = cast(Any, validators).extend(dialect, known)
    evolve = extended.evolve

    # jsonschema calls this for each subschema, and goes back to its own keywords at any that has `$schema`.
    def evolve_and_keep_keywords(self: Any, **changes: Any) -> Any:
        inner = changes.get("schema", self.schema)
        if isinstance(inner, dict) and inner.keys() & _REFERENCES:
            # References can make a small schema take exponential time.
            keywords.budget.seconds_left()
        if isinstance(inner, dict) and "$schema" in inner:
            if validators.validator_for(inner, default=dialect) is not dialect:
                raise Undecided
            changes["schema"] = {key: value for key, value in inner.items() if key != "$schema"}
        return evolve(self, **changes)

    extended.evolve = evolve_and_keep_keywords
    return cast(Validator, extended(schema, registry=Registry()))


class _Keywords:
    def __init__(self, dialect: type[Validator], root: Any) -> None:
        self._original: Any = dialect.VALIDATORS
        self._root = root

    @cached_property
    def budget(self) -> Budget:
        # CPU time, so that a busy machine gives the same verdict.
        return Budget(CPU_SECONDS, time.process_time)

    @cached_property
    def _has_pattern_properties(self) -> bool:
        return '"patternProperties"' in json.dumps(self._root)

    def _matches(self, pattern: str, text: str) -> bool:
        try:
            return _compiled(pattern).is_found_in(text, self.budget)
        except PatternError as error:
            raise Undecided from error

    def pattern(self, _validator: Any, pattern: str, value: Any, _schema: Json) -> _Errors:
        if isinstance(value, str) and not self._matches(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    def pattern_properties(self, validator: Any, schemas: Json, value: Any, _schema: Json) -> _Errors:
        if isinstance(value, dict):
            for pattern, inner in schemas.items():
                for key in value:
                    if self._matches(pattern, key):
                        yield from validator.descend(value[key], inner, path=key, schema_path=pattern)

    def additional_properties(self, validator: Any, inner: Any, value: Any, schema: Json) -> _Errors:
        if isinstance(value, dict):
            plain = self._without_patterns(schema, value)
            for error in self._original["additionalProperties"](validator, inner, value, plain):
                if inner is False and (patterns := schema.get("patternProperties")):
                    error.message += f"; other names must match {' or '.join(map(repr, patterns))}"
                yield error

    def unevaluated_properties(self, validator: Any, inner: Any, value: Any, schema: Json) -> _Errors:
        if not isinstance(value, dict):
            return
        plain = self._without_patterns(schema, value)
        if value.keys() <= plain["properties"].keys():
            return
        # jsonschema would match the other schemas' patterns with `re`, and has no hook for that.
        if schema.keys() & _IN_PLACE and self._has_pattern_properties:
            raise Undecided
        yield from self._original["unevaluatedProperties"](validator, inner, value, plain)

    def _without_patterns(self, schema: Json, value: Json) -> Json:
        """The schema, with the keys that match its patternProperties listed under `properties` instead."""
        plain = dict(schema)
        patterns = plain.pop("patternProperties", ())
        matched = {key: True for pattern in patterns for key in value if self._matches(pattern, key)}
        return plain | {"properties": matched | schema.get("properties", {})}


def _multiple_of(validator: Any, divisor: float, value: Any, _schema: Json) -> _Errors:
    if validator.is_type(value, "number") and _as_written(value) % _as_written(divisor):
        yield ValidationError(f"{value!r} is not a multiple of {divisor}")


def _as_written(number: float) -> Fraction:
    """0.01 as 1/100, which the nearest float is not."""
    if isinstance(number, int):
        return Fraction(number)
    if not math.isfinite(number):
        raise Undecided
    return Fraction(repr(number))
