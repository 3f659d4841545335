"""What of an output is promised, and whether a later output still keeps that promise."""

import re

STRING, NUMBER, OPTIONAL_STRING = "<string>", "<number>", "<string or null>"
TYPES = {STRING: (str,), NUMBER: (int, float), OPTIONAL_STRING: (str, type(None))}

# Only the type of these is promised: they hold wording, or a measurement.
WORDING = {"message", "reason", "description", "diff", "detail", "notes", "stderr", "error", "target"}
# An object whose keys are names, and whose values are wording.
WORDING_BY_NAME = {"proxied"}
OPTIONAL_WORDING = {"hint", "note"}
MEASUREMENTS = {"seconds", "estimated_tokens", "elapsed_ms", "bytes", "line", "column", "pid", "expires_at"}


def promised(value, local, key=None):
    """The value, with a type in place of wording, measurements and any text that holds one of `local`."""
    if isinstance(value, dict) and key in WORDING_BY_NAME:
        return dict.fromkeys(value, STRING)
    if isinstance(value, dict):
        return {name: promised(item, local, name) for name, item in value.items()}
    if isinstance(value, list):
        return [promised(item, local, key) for item in value]
    if key in OPTIONAL_WORDING:
        return OPTIONAL_STRING
    if isinstance(value, str) and (key in WORDING or any(text in value for text in local)):
        return STRING
    if key in MEASUREMENTS and isinstance(value, int | float):
        return NUMBER
    return value


def broken(old, new, at=""):
    """The ways in which `new` fails a reader of `old`. Added keys and list items are fine."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{at}.{key} is gone" for key in old if key not in new]
        return gone + [
            fault for key in old if key in new for fault in broken(old[key], new[key], f"{at}.{key}")
        ]
    if isinstance(old, list) and isinstance(new, list):
        return broken_items(old, new, at)
    is_type = isinstance(old, str) and old in TYPES
    same = type(new) in TYPES[old] if is_type else (type(old), old) == (type(new), new)
    return [] if same else [f"{at} was {old!r}, and is {new!r}"]


def broken_items(old, new, at):
    """Each old item needs a new one of its own, in any order."""
    faults, unmatched = [], list(new)
    for index, item in enumerate(old):
        candidates = [broken(item, other, f"{at}[{index}]") for other in unmatched]
        if [] in candidates:
            del unmatched[candidates.index([])]
        else:
            faults += min(candidates, key=len, default=[f"{at}[{index}] is gone"])
    return faults


def flags_in(help_text):
    """Each spelling of each flag, with "switch", "value", or the list of its choices."""
    flags = {}
    for names, value in re.findall(r"^ {1,6}(--?\w[\w-]*(?:, -[\w-]+)*)(?: (\S+))?", help_text, re.MULTILINE):
        kind = "value" if value else "switch"
        if value.islower():
            kind = value.strip("<>[]{}").split("|")
        flags |= dict.fromkeys(names.split(", "), kind)
    return flags


def outline(schema):
    """A JSON Schema's names, types and choices, without its wording."""
    kept = {key: schema[key] for key in ("type", "enum", "default") if key in schema}
    if "properties" in schema:
        kept["properties"] = {name: outline(each) for name, each in schema["properties"].items()}
        kept["required"] = schema.get("required", [])
    if "items" in schema:
        kept["items"] = outline(schema["items"])
    return kept


def broken_parameters(old, new, at):
    """As `broken`, for a tool's input: a parameter may become optional, but not the reverse."""
    demanded = set(new.get("required", ())) - set(old.get("required", ()))
    faults = [f"{at}.{name} is now required" for name in sorted(demanded)]
    faults += broken({key: old[key] for key in ("type", "enum", "default") if key in old}, new, at)
    if "enum" in new and "enum" not in old:
        faults.append(f"{at} now takes only {new['enum']}")
    if "items" in old:
        faults += broken_parameters(old["items"], new.get("items", {}), f"{at}[]")
    for name, schema in old.get("properties", {}).items():
        now = new.get("properties", {}).get(name)
        faults += [f"{at}.{name} is gone"] if now is None else broken_parameters(schema, now, f"{at}.{name}")
    return faults
