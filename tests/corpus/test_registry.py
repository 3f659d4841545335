"""964 real entries of the MCP Registry."""

import json
import os
from collections import Counter

import pytest

from mcpctl.base.paths import Paths
from mcpctl.config.load import load
from mcpctl.errors import McpctlError
from mcpctl.registry import recipes
from mcpctl.registry.entry import Entry
from mcpctl.services.install import install_server
from mcpctl.services.install.input_values import Answers

# docs/reference/tested.md gives this number.
INSTALLABLE = 892
MAKERS = {
    "github": "io.github.github/github-mcp-server",
    "notion": "com.notion/mcp",
    "stripe": "com.stripe/mcp",
    "linear": "app.linear/linear",
    "supabase": "com.supabase/mcp",
    "context7": "io.github.upstash/context7",
    "figma": "com.figma.mcp/mcp",
    "atlassian": "com.atlassian/atlassian-mcp-server",
}


@pytest.fixture
def items(samples):
    return json.loads((samples / "registry" / "servers.json").read_bytes())


@pytest.mark.parametrize("ignores_search", [False, True])
def test_the_makers_entry_leads(cli, registry, items, ignores_search):
    registry.items, registry.ignores_search = items, ignores_search
    assert {word: cli("search", word, "--json").json["servers"][0]["name"] for word in MAKERS} == MAKERS


def example_for(wanted):
    if wanted.key == "url":
        return "https://example.com/mcp"
    return next(iter(wanted.choices), {"number": "1", "boolean": "true"}.get(wanted.format, "example"))


def test_each_entry_installs_and_validates_or_is_refused_with_a_reason(cli, samples, items, monkeypatch):
    """The services are called directly, as a thousand commands would take five minutes."""
    for launcher in recipes.LAUNCHERS.values():
        cli.write(cli.root / "bin" / launcher, "").chmod(0o755)
    cli.env["PATH"] = str(cli.root / "bin")
    monkeypatch.setattr(os, "environ", dict(cli.env))
    monkeypatch.chdir(cli.workspace)
    config, servers, secrets, refusals = load(Paths.find()), {}, {}, Counter()
    files = [Entry.from_file(path) for path in sorted((samples / "registry" / "entries").iterdir())]
    for number, entry in enumerate([*map(Entry.of, items), *files]):
        try:
            recipe = recipes.choose(entry)
            answers = Answers(recipe.inputs)
            needed = (
                each for each in recipe.inputs if each.is_required and not each.is_secret and not each.default
            )
            answers.take_options([f"{each.key}={example_for(each)}" for each in needed])
            planned = install_server.plan(
                config, install_server.Target(f"s{number}", False, False), entry, "x", recipe, answers
            )
        except McpctlError as error:
            refusals[error.code, error.message] += 1
            continue
        servers[number] = planned.entry
        secrets |= dict.fromkeys(planned.missing_secrets, "a-value")

    assert {code for code, _ in refusals} == {"not-installable"}, [
        key for key in refusals if "not" not in key[0]
    ]
    assert all(why.partition("cannot be installed: ")[2] for _, why in refusals)
    assert len(items) == 964
    assert sum(number < len(items) for number in servers) == INSTALLABLE >= 0.85 * len(items)
    cli.servers(**{f"s{number}": server for number, server in servers.items()})
    report = cli("validate", "--offline", "--json", env=secrets).json
    assert {found["code"] for found in report["diagnostics"]} <= {"codewhale-compat"}
