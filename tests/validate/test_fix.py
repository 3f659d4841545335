import random
import re
from pathlib import Path

import pyjson5
import pytest

from mcpctl.formats.jsonc_edit import Editor
from mcpctl.validate.fixes import repair
from support.jsonc_texts import comments, written

BEFORE = """\ufeff{
  "servers": {
    "a": {"command": "sh", "env": {"PORT": 3000, "V": 1.10, "API_KEY": "s3cret",}, "args": null} // local
  },
  // pasted
  "mcpServers": {
    // remote
    "b": {
      "type": "sse", // old
      "url": "https://mcp.test/",
      "headers": {
        "Authorization": "Bearer ${TOKEN}"
      },
      "read_timeout": 30.0,
    },
  }
}
"""
AFTER = """{
  "servers": {
    "a": {"command": "sh", "env": {"PORT": "3000", "V": "1.10", "API_KEY": "s3cret"}}, // local
    // remote
    "b": {
      "transport": "sse", // old
      "url": "https://mcp.test/",
      "read_timeout": 30,
      "bearer_token_env_var": "TOKEN"
    }
  }
  // pasted
}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_fix_repairs_once_with_a_backup_and_keeps_every_comment(cli, newline):
    before, after = (text.replace("\n", newline).encode() for text in (BEFORE, AFTER))
    cli.write(cli.config, before)
    preview = cli("validate", "--fix", "--dry-run")
    assert '+      "transport": "sse", // old' in preview.out
    assert "s3cret" not in preview.text
    assert cli.config.read_bytes() == before

    result = cli("validate", "--fix", "--json").json
    assert cli.config.read_bytes() == after
    assert Path(result["fixes"][0]["backup"]).read_bytes() == before
    assert [found["message"] for found in result["diagnostics"] if found["code"] == "codewhale-compat"] == [
        "Codewhale rejects comments"
    ]
    assert cli("validate", "--fix", "--json").json["fixes"] == []


@pytest.mark.parametrize(
    "text",
    [
        '{"servers": {"a": {"url": "https://a"}}, "mcpServers": {"a": {"url": "https://b"}}}',
        '{"servers": {"a": {"url": "https://a", "headers": {"Authorization": /* why */ "Bearer ${A}"}}}}',
        '{"servers": {"a": {"url": "https://a", "headers": {"Authorization": "Bearer ${A}"}, '
        '"bearer_token_env_var": "B"}}}',
    ],
)
def test_a_repair_that_would_lose_something_is_skipped(cli, text):
    cli.write(cli.config, text)
    assert cli("validate", "--fix", "--json", code=None).json["fixes"] == []
    assert cli.config.read_text("utf-8") == text


def test_repairs_of_random_layouts_keep_the_comments_and_settle_at_once():
    rng = random.Random(0)
    entries = [
        {"command": "x", "env": {"A": 1, "B": True}, "args": None},
        {
            "url": "u",
            "type": "sse",
            "transport": None,
            "headers": {"Authorization": "Bearer ${A}", "X": "${B}"},
        },
        {"url": "u", "headers": {"X": "${B}"}, "env_headers": None},
    ]
    for _ in range(300):
        roots = rng.sample(["servers", "mcpServers"], 2)
        data = {
            root: {name: rng.choice(entries) for name in rng.sample("abcd", rng.randrange(3))}
            for root in roots
        }
        text = written(rng, data)
        editor = Editor(text, Path("mcp.json"))
        repair(editor)
        once = editor.text
        assert sorted(comments(once)) == sorted(comments(text))
        assert {n for root in pyjson5.loads(once).values() for n in root} == {
            n for r in roots for n in data[r]
        }
        assert not re.search(r",\s*[}\]]", re.sub(r"//.*|/\*.*?\*/", "", once))
        repair(editor)
        assert editor.text == once
