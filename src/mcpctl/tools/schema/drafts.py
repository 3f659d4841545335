"""Which version of JSON Schema a schema is written in. It needs no jsonschema import."""

import re
from typing import Any

DEFAULT = "2020-12"
# Servers write the address with either scheme, and with or without the "#".
_KNOWN = re.compile(r"https?://json-schema\.org/(?:draft-(0[3467])|draft/(2019-09|2020-12))/schema#?")


def of(schema: Any) -> str | None:
    """Such as "07" or "2020-12". None if `$schema` names a dialect that mcpctl does not know."""
    declared = schema.get("$schema") if isinstance(schema, dict) else None
    if not declared or not isinstance(declared, str):
        return DEFAULT
    known = _KNOWN.fullmatch(declared)
    return (known[1] or known[2]) if known else None
