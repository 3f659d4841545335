"""How two versions of an entry differ, field by field, with secrets masked."""

import json
from typing import Any, NamedTuple

from mcpctl import masking
from mcpctl.base.text import to_json


class Difference(NamedTuple):
    # Such as "args" or "env.PORT".
    field: str
    # None where the field is not set.
    ours: Any
    theirs: Any

    def describe(self, their_name: str) -> str:
        ours, theirs = ("not set" if side is None else to_json(side, indent=None) for side in self[1:])
        return f"{self.field}: {ours} in mcpctl, {theirs} in {their_name}"


def between(ours: Any, theirs: Any) -> list[Difference]:
    # A TOML file may hold a date, which JSON lacks.
    ours, theirs = json.loads(json.dumps([ours, theirs], default=str))
    our_fields, their_fields = _fields(ours), _fields(theirs)
    our_shown, their_shown = _fields(masking.mask_setting(ours)), _fields(masking.mask_setting(theirs))
    return [
        Difference(field, our_shown.get(field), their_shown.get(field))
        for field in our_fields | their_fields
        if our_fields.get(field) != their_fields.get(field)
    ]


def _fields(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict):
        return {"entry": entry}
    fields: dict[str, Any] = {}
    for key, value in entry.items():
        fields |= (
            {f"{key}.{inner}": item for inner, item in value.items()}
            if isinstance(value, dict)
            else {key: value}
        )
    return fields
