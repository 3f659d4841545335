"""Masking is for what people read. Names, schemas and descriptions pass through."""

import json
from pathlib import Path

import pytest

from support.fakes import fake
from support.servers.fake import tool
from support.wire import Wire

# The lock file and the cache that mcpctl 0.1.0 wrote for `TOOLS`, with `ENV`.
BY_RELEASE = Path(__file__).with_name("masked_by_release")
ENV = {"JIRA_PROJECT_KEY": "PROJ", "PGPASSWORD": "postgres", "ADMIN_PASSWORD": "admin12345"}
PROPERTIES = {
    "project": {"enum": ["PROJ", "OPS"]},
    "url": {"pattern": "^postgres://[^:]+:[^@]+@.+$", "default": "postgres://me:admin12345@db"},
}
DOWNLOADS, VERSIONS = tool("npm_getPackageDownloads"), tool("npm_getPackageVersions")
OTHERS = [
    tool("hf_gr1_flux1_schnell_infer"),
    tool("get_PROJ", inputSchema={"type": "object", "properties": PROPERTIES}),
]
TOOLS = [*OTHERS, DOWNLOADS, VERSIONS]


@pytest.fixture
def serve(cli):
    options = cli.root / "options.json"
    entry = fake({"env": ENV})
    entry["args"][1] = str(options)
    cli.servers(npm=entry)
    return lambda *tools: cli.write(options, json.dumps({"tools": tools}))


def served(cli):
    with Wire(cli.start("serve", "--gateway")) as client:
        listed = client.request("tools/list")["tools"]
    return {each["name"]: each["inputSchema"] for each in listed if each["name"].startswith("mcp_npm_")}


def drift(cli):
    found = cli("validate", "--locked", "--json", code=1).json["diagnostics"]
    return [each["message"].removeprefix('server "npm": ') for each in found if each["code"] == "tool-drift"]


def test_tools_reach_every_listing_unchanged_and_the_lock_sees_each(cli, serve):
    serve(*TOOLS)
    cli("lock")
    lock = json.loads((cli.home / "mcp.lock.json").read_text("utf-8"))
    assert "***" not in json.dumps(lock["files"]["mcp.json"]["servers"]["npm"]["tools"])
    for command in ("tools --cached --json", "tools --cached --schema", "__complete call npm =npm_"):
        shown = cli(*command.split()).out
        assert "npm_getPackageVersions" in shown
        assert "***" not in shown
    serve(*OTHERS, DOWNLOADS | {"description": "Else."}, tool("npm_getPackageOwnership"), VERSIONS)
    assert drift(cli) == [
        'tool "npm_getPackageDownloads" has changed',
        'tool "npm_getPackageOwnership" was added',
    ]


def test_a_lock_file_of_the_release_fails_only_on_a_change(cli, serve):
    cli.write(cli.home / "mcp.lock.json", (BY_RELEASE / "mcp.lock.json").read_bytes())
    serve(*TOOLS)
    ignored = ("--ignore", "literal-secret")
    (status,) = cli("validate", "--locked", "--strict", "--json", *ignored).json["servers"]
    assert "npm_getPackageDownloads" in status["note"]
    serve(*OTHERS, DOWNLOADS, VERSIONS | {"description": "Else."}, tool("other"))
    assert drift(cli) == ['tool "npm_getPackageVersions" has changed', 'tool "other" was added']
    serve(*TOOLS, tool("npm_getPackageOwnership"))
    assert drift(cli) == ['tool "npm_getPackageOwnership" was added']


def test_a_cache_of_an_earlier_version_is_not_served_to_a_model(cli, serve):
    serve(*TOOLS)
    cli("connect")
    (cache,) = (cli.home / "mcpctl" / "cache").iterdir()
    old = json.loads(cache.read_bytes()) | {"version": 1, "tools": [tool("masked", description="***")]}
    cli.write(cache, json.dumps(old))
    assert cli("tools", "--cached", "--json", code=1).json["servers"][0]["error"]["code"] == "not-cached"
    expected = {f"mcp_npm_{each['name']}": each["inputSchema"] for each in TOOLS}
    assert served(cli) == served(cli) == expected


def test_an_echoed_credential_is_masked_and_tools_named_by_one_stay_apart(cli, web):
    first, second = "k1" * 12, "z9" * 12
    remote = web(tools=[tool(f"as_{first}"), tool(f"as_{second}", description=f"Sends {second}.")])
    cli.servers(s={"url": remote.url, "bearer_token_env_var": "A", "env_headers": {"X-Team": "B"}})
    cli("lock", env={"A": first, "B": second})
    text = (cli.home / "mcp.lock.json").read_text("utf-8")
    assert first not in text
    assert second not in text
    assert len(json.loads(text)["files"]["mcp.json"]["servers"]["s"]["tools"]) == 2


def test_messages_keep_identifiers_paths_and_typed_arguments(cli):
    said = "PROJ-123 or token=next-page not found in /srv/sa.json, /var/lib/postgres or postgres_db; try admin12345"
    env = ENV | {"GOOGLE_APPLICATION_CREDENTIALS": "/srv/sa.json"}
    cli.servers(jira=fake({"env": env}, refuse={"tools/call": said}))
    shown = cli("call", "jira", "echo", "issue_key=PROJ-123", "token=next-page", code=1).err
    assert said.replace("admin12345", "***") in shown
