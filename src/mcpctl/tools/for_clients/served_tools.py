"""A tool's definition as a client of one protocol revision can take it. One bad field fails a whole list."""

import re
from collections.abc import Iterator

from mcpctl import masking
from mcpctl.base.safe_regex import Pattern, PatternError
from mcpctl.base.text import Json
from mcpctl.protocol.revisions import MODERN
from mcpctl.tools.for_clients import optional_fields, schema_repair
from mcpctl.tools.schema import drafts

# Revisions are dates, so they compare as text.
STRUCTURED_SINCE = "2025-06-18"
# Before 2026-07-28 structured content is an object, so any other value goes under this key.
WRAPPER_KEY = "result"

# What Python or Go accept and JavaScript's Unicode mode does not: (?i), (?P<name>…), \A, \_ and the like.
_FOREIGN_PATTERN = re.compile(r"\(\?[^:=!<]|\\[^dDwWsSbBfnrtvux\d^$\\.*+?()\[\]{}|/]|\[\[:|\\[dws]-[^\]]")
_ABOVE_LATIN_1 = re.compile(r"\\u(?!00)[0-9a-fA-F]{4}|[^\x00-\xff]")


def definition(tool: Json, version: str, repaired: list[str]) -> Json:
    """Each field that had to be changed or left out is added to `repaired`."""
    served = optional_fields.sift(tool, optional_fields.TOOL, "", repaired)
    served["inputSchema"] = schema_repair.repair(tool["inputSchema"], "inputSchema", repaired)
    output = served.pop("outputSchema", None)
    if output is not None and version >= STRUCTURED_SINCE:
        output = schema_repair.repair(output, "outputSchema", repaired)
        dropped = list(_drop_uncompilable(output))
        repaired.extend(f"outputSchema's {keyword}" for keyword in dropped)
        if problem := _output_problem(output, lost_keywords=bool(dropped)):
            repaired.append(f"the whole outputSchema ({problem})")
        else:
            served["outputSchema"] = _wrapped(output) if wraps_results(tool, version) else output
    return {**masking.mask_data(served), "name": tool["name"]}


def wraps_results(tool: Json, version: str) -> bool:
    """Whether the tool's output schema, and so each of its results, goes under `WRAPPER_KEY`."""
    return version < MODERN and allows_non_objects(tool)


def allows_non_objects(tool: Json) -> bool:
    output = tool.get("outputSchema")
    return isinstance(output, dict) and output.get("type") != "object"


def _output_problem(schema: Json, *, lost_keywords: bool) -> str | None:
    """Why a client that checks results against this schema might refuse good ones."""
    if drafts.of(schema) is None:
        return "its dialect is unknown"
    for part in schema_repair.subschemas(schema):
        if any(map(_is_foreign, part.get("patternProperties", ()))):
            return "a client may not understand its patternProperties"
        # Inside these, a looser schema can make the whole stricter.
        if lost_keywords and any(part.get(keyword) for keyword in ("oneOf", "not", "if")):
            return "it would mean something else without those keywords"
    if schema_repair.is_plainly_valid(schema):
        return None
    from mcpctl.tools.schema import validation  # slow to import, and large

    return validation.problem(schema)


def _drop_uncompilable(schema: Json) -> Iterator[str]:
    """The TypeScript SDK compiles each output schema as it lists the tools, and throws on these keywords."""
    for part in schema_repair.subschemas(schema):
        is_refused = {
            "id": True,
            "nullable": "type" not in part,
            "$ref": not part.get("$ref", "").startswith("#"),
            "pattern": _is_foreign(part.get("pattern", "")),
            "exclusiveMinimum": isinstance(part.get("exclusiveMinimum"), bool),
            "exclusiveMaximum": isinstance(part.get("exclusiveMaximum"), bool),
        }
        for keyword in [keyword for keyword in part if is_refused.get(keyword)]:
            del part[keyword]
            yield keyword


def _is_foreign(pattern: str) -> bool:
    """Whether a Python or a JavaScript client may fail to compile it."""
    try:
        Pattern(pattern)
        if _FOREIGN_PATTERN.search(pattern):
            return True
        # `re` has no timeout, and takes milliseconds to compile each range as wide as [a-\uffff].
        re.compile(_ABOVE_LATIN_1.sub("\xff", pattern))
    except (PatternError, re.error, OverflowError, RecursionError):
        return True
    return False


def _wrapped(schema: Json) -> Json:
    dialect = {"$schema": schema.pop("$schema")} if "$schema" in schema else {}
    # Without its $id the schema is no longer a root, so each pointer must take the longer way.
    schema.pop("$id", None)
    for part in schema_repair.subschemas(schema):
        if (reference := part.get("$ref", "")) == "#" or reference.startswith("#/"):
            part["$ref"] = f"#/properties/{WRAPPER_KEY}{reference[1:]}"
    return {**dialect, "type": "object", "properties": {WRAPPER_KEY: schema}, "required": [WRAPPER_KEY]}
