"""Seeded property tests of the reader and the editor, against pyjson5 as an independent parser."""

import json
import random
import re
from pathlib import Path

import pyjson5
import pytest

from mcpctl.errors import McpctlError
from mcpctl.formats.json_nodes import Unread
from mcpctl.formats.jsonc import Document
from mcpctl.formats.jsonc_edit import Editor
from support.harness import rounds
from support.jsonc_texts import comments, written

FILE = Path("mcp.json")
WORDS = ["", "a", "b", "//", "/* x */", '"', "\\", "C:\\x", ",]", "中文", "😀", "\n", "${X}"]


def value(rng, depth=0):
    kind = rng.randrange(6 if depth < 3 else 4)
    if kind == 4:
        return [value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind == 5:
        return mapping(rng, depth + 1)
    return rng.choice([*WORDS, True, False, None, 0, -12, 1.5, 1e20])


def mapping(rng, depth=0):
    return {rng.choice(WORDS): value(rng, depth) for _ in range(rng.randrange(5))}


def containers(data, path=()):
    if isinstance(data, dict | list):
        yield path, data
        for key in data if isinstance(data, dict) else range(len(data)):
            yield from containers(data[key], (*path, key))


@pytest.mark.parametrize("seed", range(4))
def test_the_reader_agrees_with_the_other_parser_and_knows_where_keys_are(seed):
    rng = random.Random(seed)
    for _ in rounds(5000):
        data = mapping(rng)
        text = written(rng, data)
        document = Document(rng.choice(["", "\ufeff"]) + text, FILE)
        assert json.dumps(document.value) == json.dumps(pyjson5.loads(text)) == json.dumps(data)
        for key in data:
            at = document.locate((key,))
            assert json.JSONDecoder().raw_decode(text.split("\n")[at.line - 1], at.column - 1)[0] == key


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_text_is_refused_with_a_position_or_read_as_the_other_parser_reads_it(seed):
    rng = random.Random(seed)
    refusals, compared = [], 0
    for _ in rounds(10_000):
        text = written(rng, mapping(rng))
        cut = rng.randrange(len(text))
        text = text[:cut] + rng.choice(["", *'{}[]",:/*0x']) + text[cut + rng.randrange(3) :]
        try:
            document = Document(text, FILE)
        except McpctlError as error:
            refusals.append(error)
        else:
            # Half of a surrogate pair is valid JSON, but not to pyjson5.
            if document.root and not re.search(
                "[\ud800-\udfff]", json.dumps(document.value, ensure_ascii=False)
            ):
                assert document.value == pyjson5.loads(text)
                compared += 1
    assert min(len(refusals), compared) > 100
    assert all(error.code == "syntax" and error.hint and error.location.column for error in refusals)


@pytest.mark.parametrize("seed", range(4))
def test_edits_give_the_intended_value_and_keep_every_other_comment(seed):
    rng = random.Random(seed)
    for _ in rounds(3000):
        data = mapping(rng)
        editor = Editor(written(rng, data), FILE)
        for _ in range(4):
            path, container = rng.choice(list(containers(data)))
            keys = list(container) if isinstance(container, dict) else list(range(len(container)))
            key = rng.choice([*keys, "new" if isinstance(container, dict) else len(container)])
            before, old = editor.text, editor.document.member((*path, key))
            inside = comments(before[old.start : old.node.end]) if old else []
            if old and rng.random() < 0.5:
                del container[key]
                editor.remove((*path, key))
            else:
                new = value(rng)
                container.append(new) if key == len(container) else container.__setitem__(key, new)
                rng.choice([editor.set, editor.merge])((*path, key), json.loads(json.dumps(new)))
            assert pyjson5.loads(editor.text) == data
            assert [c for c in comments(editor.text) if c not in inside] == [
                c for c in comments(before) if c not in inside
            ]


def places(node):
    members = [(m.key, m.start, m.key_end, m.comma, places(m.node)) for m in node.members]
    return repr(node.value), str(node.value), node.start, node.end, members


def test_plain_json_has_the_same_places_as_the_same_text_with_a_comment():
    rng = random.Random(0)
    for _ in rounds(5000):
        separators = rng.choice([(",", ":"), (" ,\r\n", "\t: "), None])
        text = json.dumps({"a": value(rng), "b": 0}, indent=rng.choice([None, 2]), separators=separators)
        plain, commented = (Document(f"{text[:-1]}{gap}}}", FILE) for gap in ("    ", "/**/"))
        assert commented.comments
        assert places(plain.root) == places(commented.root)


@pytest.mark.parametrize("comment", ["", "/**/"])
def test_the_limit_on_depth_is_exact(comment):
    assert Document("[" * 100 + comment + "]" * 100, FILE).value
    with pytest.raises(McpctlError, match="more than 100 levels"):
        Document("[" * 101 + comment + "]" * 101, FILE)


def outcome(text, only):
    """The text after an edit of the key "a", or the refusal."""
    try:
        editor = Editor(text, FILE, only=only)
        if isinstance(editor.value, dict):
            editor.merge(("a",), {"b": [1]})
            editor.remove(("a", "b", 0))
    except McpctlError as error:
        return error.describe(), error.location
    return editor.text


@pytest.mark.parametrize("seed", range(4))
def test_reading_only_the_edited_part_gives_the_same_text_or_the_same_refusal(seed):
    rng = random.Random(seed)
    skipped = 0
    for _ in rounds(3000):
        data = mapping(rng)
        text = rng.choice([written(rng, data), json.dumps(data), json.dumps(data, indent=2)])
        if rng.random() < 0.5:
            cut = rng.randrange(len(text))
            text = text[:cut] + rng.choice(["NaN", "/**/", *'{}[]",:0']) + text[cut + rng.randrange(3) :]
        else:
            values = Document(text, FILE, only=[("a",)]).value.values()
            skipped += any(isinstance(item, Unread) for item in values)
        # The reader's limit of two digits in an exponent holds only for what it reads.
        if not re.search(r"\de[-+]?\d{3}", text):
            assert outcome(text, [("a",)]) == outcome(text, None)
    assert skipped


def test_unread_parts_are_equal_only_if_their_texts_are():
    def read(prefix, last):
        return Document(prefix + json.dumps({"x": [0] * 50_000 + [last]}), FILE, only=[]).value

    assert read("", 1) == read("  ", 1) != read("", 2)


def test_an_edit_of_one_part_may_take_out_its_only_comment():
    editor = Editor('{"a": {"b": [/* gone */]}, "other": [1]}', FILE, only=[("a",)])
    editor.remove(("a", "b"))
    assert editor.text == '{"a": {}, "other": [1]}'
