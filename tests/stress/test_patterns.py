"""No regular expression from a server, a client or an ignore file can block mcpctl."""

import json
import random
import re
import warnings

import pytest

from mcpctl.base.safe_regex import Budget, Pattern
from mcpctl.tools import arguments
from support.fakes import fake
from support.harness import DEADLINE, rounds
from support.servers.fake import tool
from support.workspace import serving

SLOW, TEXT = "^(a|aa)+$", "a" * 80 + "!"
HUGE = [
    "((a{1000}){1000}){1000}",
    "(?:" * 40 + "a" + ")+" * 40,
    "(?x)(a{999} #)\n {999}){999}",
    "a{4000000000}",
]
HOSTILE = [SLOW, r"^([a-zA-Z0-9]+\s?)*$", "(?R)", "(" * 5000 + ")" * 5000, *HUGE]


def schemas_around(pattern):
    """Each with a value, for every way in which jsonschema comes to match a pattern."""
    text, keys = {"pattern": pattern}, {"patternProperties": {pattern: {}}}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return [
        (text, TEXT),
        (dialect | text, TEXT),
        ({"not": text}, TEXT),
        ({"propertyNames": text}, {TEXT: 1}),
        (keys, {TEXT: 1}),
        ({"additionalProperties": False} | keys, {TEXT: 1}),
        ({"unevaluatedProperties": False} | keys, {TEXT: 1}),
        ({"unevaluatedProperties": False, "allOf": [keys]}, {TEXT: 1}),
    ]


def taking(schema):
    return {"type": "object", "properties": {"a": schema}}


def test_a_pattern_without_a_verdict_leaves_the_call_to_the_server(cli):
    cases = [case for pattern in (SLOW, *HUGE) for case in schemas_around(pattern)]
    cli.servers(s=fake(tools=[tool(f"t{n}", inputSchema=taking(cases[n][0])) for n in rounds(40)]))
    for number in rounds(40):
        given = {"a": cases[number][1]}
        assert cli("call", "s", f"t{number}", "--args", json.dumps(given)).json == given


def test_neither_a_long_text_nor_a_tree_of_references_holds_up_the_check():
    levels = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": {}}
    for schema, value in [
        (taking({"pattern": "[ab]*[xy]"}), "a" * 200_000),
        (taking({"$ref": "#/$defs/d0"}) | {"$defs": levels}, 1),
    ]:
        assert arguments.build(schema, {"a": value}, {}) == {"a": value}


@pytest.mark.parametrize(("schema", "value"), schemas_around("^b"))
def test_an_ordinary_pattern_still_decides(schema, value):
    # Only these three refuse no name or text that fails to match, or leave it to the server.
    if "not" in schema or "allOf" in schema or schema.keys() == {"patternProperties"}:
        assert arguments.build(taking(schema), {"a": value}, {}) == {"a": value}
    else:
        with pytest.raises(arguments.ArgumentError, match=TEXT):
            arguments.build(taking(schema), {"a": value}, {})
        good = {"b": 1} if isinstance(value, dict) else "b"
        assert arguments.build(taking(schema), {"a": good}, {}) == {"a": good}


def test_a_search_survives_any_pattern_glob_and_ignore_file(cli):
    glob = "*a" * 30 + "*[bc]"
    cli.write(cli.workspace / "a.txt", TEXT)
    for folder in ("plain", "ignoring"):
        cli.write(cli.workspace / folder / ("a" * 200), "text")
    cli.write(cli.workspace / "ignoring" / ".gitignore", glob)
    searches = [{"path": "ignoring"}, {"path": "plain", "include": [glob]}, {"pattern": HUGE[0]}]
    searches += [{"path": "plain", "exclude": [glob]}, *({"pattern": p, "path": "a.txt"} for p in HOSTILE)]
    with serving(cli, settings="[server]\nsearch_timeout = 0.5\n") as peer:
        for number in rounds(60):
            given = {"pattern": "text"} | searches[number % len(searches)]
            result = peer.request("tools/call", name="search", arguments=given)["result"]
            assert not result["isError"] or result["structuredContent"]["code"] in ("timeout", "bad-pattern")
        assert peer.call("file_read", path="a.txt").endswith("!")


def test_a_random_pattern_matches_what_python_matches():
    rng, compared = random.Random(11), 0
    pieces = [
        *"ab()[]{}|*+?^$.,1e# -\n",
        r"\(",
        r"\]",
        r"\w",
        "{e}",
        "{1,2}",
        "{,2}",
        "(?:",
        "(?x:",
        "(?=",
        "(?#",
    ]
    for _ in rounds(40_000):
        source = rng.choice(["", "", "(?x)", "(?i)"]) + "".join(rng.choices(pieces, k=rng.randrange(7)))
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = re.compile(source)
        except re.error:
            continue
        pattern, compared = Pattern(source), compared + 1
        for text in ("", "aab", "a{e} b", "[(1,]#-", "A\nb{}"):
            ours, theirs = pattern.search(text, Budget(DEADLINE)), expected.search(text)
            assert (ours and ours.span()) == (theirs and theirs.span()), (source, text)
            if any(map(expected.search, text.split("\n"))):
                assert Pattern(source, multiline=True).may_match_a_line(text), (source, text)
    assert compared > 500
