"""Parses the output of the Qoder CLI."""

import json
import re
from contextlib import suppress
from typing import Any

_OPTIONAL_FIELDS: dict[str, tuple[type, ...]] = {
    "session_id": (str,),
    "duration_ms": (int, float),
    "total_credits": (int, float),
    "num_turns": (int,),
}
_SESSION_ROW = re.compile(r"\s*(\d{1,9})\. (.*) \[([^\[\]\s]+)\]\s*")
_CUSTOM_MODEL = re.compile(r".+ \(([^()\s]+)\)")
_TRUNCATED_KEY_LENGTH = 40


def answer(stdout: str, output_format: str) -> dict[str, Any]:
    """`content` and `is_error`, and whichever other fields the run reported."""
    record = None if output_format == "text" else _result_record(stdout)
    if record is None:
        return {"content": stdout.strip(), "is_error": False}
    # `subtype` says "success" even for a run that failed.
    errors = [error if isinstance(error, str) else json.dumps(error) for error in _list(record, "errors")]
    parts = [record["result"]] if isinstance(record.get("result"), str) else []
    failed = bool(record.get("is_error") or (errors and not parts))
    fields = {key: record[key] for key, types in _OPTIONAL_FIELDS.items() if type(record.get(key)) in types}
    denials = [denial for denial in _list(record, "permission_denials") if isinstance(denial, dict)]
    content = "\n".join([*parts, *errors]) or (str(record.get("subtype", "")) if failed else "")
    return {"content": content, "is_error": failed, **fields, "permission_denials": denials}


def _list(record: dict[str, Any], key: str) -> list[Any]:
    return value if isinstance(value := record.get(key), list) else []


def _result_record(stdout: str) -> dict[str, Any] | None:
    """The result object: the whole output, or its last result line, skipping events and banners."""
    for text in (stdout, *reversed(stdout.split("\n"))):
        if text.lstrip().startswith("{"):
            with suppress(ValueError, RecursionError):
                record: dict[str, Any] = json.loads(text, parse_constant=lambda _: None)
                if record.get("type") == "result" or "result" in record:
                    return record
    return None


def sessions(stdout: str) -> list[dict[str, Any]]:
    rows = filter(None, map(_SESSION_ROW.fullmatch, stdout.splitlines()))
    return [{"index": int(row[1]), "summary": row[2], "session_id": row[3]} for row in rows]


def models(stdout: str) -> list[str]:
    """The values that `--model` takes: a name, or a custom model's key unless the listing cut it short."""
    found = []
    for row in map(str.strip, stdout.splitlines()):
        if custom := _CUSTOM_MODEL.fullmatch(row):
            if len(custom[1]) < _TRUNCATED_KEY_LENGTH:
                found.append(custom[1])
        elif row not in ("", "MODEL"):
            found.append(row)
    return found
