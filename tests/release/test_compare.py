"""The comparison lets additions and new wording through, and nothing else."""

import pytest

from release.compare import broken, broken_parameters, promised

OUTPUT = {"ok": True, "error": None, "found": [{"code": "a", "message": "Old.", "line": 1}] * 2}
FOUND = {"code": "a", "message": "New.", "line": 2}
PARAMETERS = {"properties": {"path": {"type": "string"}, "mode": {"enum": ["a", "b"]}}, "required": ["path"]}


@pytest.mark.parametrize(
    ("change", "is_kept"),
    [
        ({"new": 1, "found": [{"code": "b"}, FOUND, FOUND | {"new": 1}]}, True),
        ({"ok": 1}, False),
        ({"error": {}}, False),
        ({"found": [FOUND]}, False),
        ({"found": [FOUND, FOUND | {"code": "b"}]}, False),
        ({"found": [FOUND, FOUND | {"line": "2"}]}, False),
        ({"found": [FOUND, {"code": "a", "line": 2}]}, False),
    ],
)
def test_output(change, is_kept):
    assert (broken(promised(OUTPUT, local=[]), OUTPUT | change) == []) == is_kept


@pytest.mark.parametrize(
    ("properties", "required", "is_kept"),
    [
        ({"new": {}, "mode": {"enum": ["a", "b", "c"]}}, [], True),
        ({"new": {}}, ["new"], False),
        ({}, ["mode"], False),
        ({"mode": {"enum": ["a"]}}, [], False),
        ({"path": {"type": "array"}}, [], False),
        ({"path": {"type": "string", "enum": ["a"]}}, [], False),
    ],
)
def test_parameters(properties, required, is_kept):
    new = {"properties": PARAMETERS["properties"] | properties, "required": required}
    assert (broken_parameters(PARAMETERS, new, "tool") == []) == is_kept
