"""Masking in both directions: every planted secret is hidden, and other people's data is not altered."""

import json
import re

import pytest

from support import secret_corpus
from support.fakes import fake

SEEDS = 20
# The three literal secrets in the real configs. Their collector put REDACTED for these, and for some ids.
REAL_SECRET = re.compile(r'"(GITHUB_PERSONAL_ACCESS_TOKEN|N8N_API_KEY|Authorization)": "[^"]*REDACTED"')
WEAK = {
    "PGPASSWORD": "postgres",
    "API_TOKEN": "token",
    "ADMIN_PASSWORD": "password",
    "JIRA_PROJECT_KEY": "PROJ",
}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_planted_secret_is_hidden(cli, seed):
    entries, secrets = secret_corpus.planted(seed)
    assert len(secrets) == 118
    for view, shown in secret_corpus.views(cli, entries).items():
        assert {name: entries[name] for name in secret_corpus.leaks(secrets, shown)} == {}, view


def in_one_order(schema):
    """The lock sorts `required` and `enum`, whose order means nothing."""

    def sort_sets(part):
        sets = [key for key in ("required", "enum") if isinstance(part.get(key), list)]
        return part | {key: sorted(part[key], key=json.dumps) for key in sets}

    return json.loads(json.dumps(schema), object_hook=sort_sets)


def test_real_tools_are_listed_and_locked_unaltered_beside_weak_passwords(cli, samples):
    published = json.loads((samples / "real-tools.json").read_bytes())
    entries = {name: fake({"env": WEAK}) for name in published}
    for name, tools in published.items():
        entries[name]["args"][1] = str(cli.write(cli.root / f"{name}.json", json.dumps({"tools": tools})))
    cli.servers(**entries)
    cli("lock")
    locked = json.loads((cli.home / "mcp.lock.json").read_bytes())["files"]["mcp.json"]["servers"]
    cached = {
        (tool["server"], tool["tool"]): tool for tool in cli("tools", "--cached", "--json").json["tools"]
    }
    for server, tools in published.items():
        for tool in tools:
            record = locked[server]["tools"][tool["name"]]
            for key in ("description", "inputSchema", "outputSchema"):
                assert cached[server, tool["name"]].get(key) == tool.get(key)
                assert in_one_order(record.get(key)) == in_one_order(tool.get(key))
    masks = sum(json.dumps(tools).count("***") for tools in published.values())
    assert cli("tools", "--cached", "--schema").out.count("***") == masks


def test_a_real_config_has_only_its_secrets_masked(cli, samples, sample):
    file = cli.write(cli.workspace / sample["path"], (samples / sample["file"]).read_bytes())
    diff = cli("import", file, "--dry-run", "--json", code=None).json.get("diff", "")
    cli("import", file, code=None)
    written = cli.config.read_text("utf-8").splitlines() if cli.config.exists() else []
    for line, shown in zip(written, diff.splitlines()[3:], strict=True):
        assert (shown[1:] != line) == bool(REAL_SECRET.search(line)), line


def registry_entries(samples):
    """An entry for each package and remote, with the values that its publisher gives, or else a variable."""

    def value(item):
        return str(item.get("value", item.get("default", "${VALUE}")))

    def named(items):
        return {item["name"]: value(item) for item in items or ()}

    servers = json.loads((samples / "registry" / "servers.json").read_bytes())
    assert len(servers) == 964
    for server in (listed["server"] for listed in servers):
        about = {"description": server["description"]}
        yield about | {"command": "x", "args": [server["name"], server.get("repository", {}).get("url", "")]}
        for remote in server.get("remotes") or ():
            yield {"url": remote["url"], "headers": named(remote.get("headers"))}
        for package in server.get("packages") or ():
            given = [*(package.get("runtimeArguments") or ()), *(package.get("packageArguments") or ())]
            words = [word for item in given for word in (item.get("name"), value(item)) if word]
            variables = named(package.get("environmentVariables"))
            yield {"command": "x", "args": [package["identifier"], *words], "env": variables}


def test_no_registry_entry_is_altered(cli, samples):
    cli.servers(**{f"s{number}": entry for number, entry in enumerate(registry_entries(samples))})
    masked, plain = (cli("export", "codewhale", *flags).json["servers"] for flags in ([], ["--show-secrets"]))
    assert len(plain) > 964
    assert [entry for name, entry in masked.items() if entry != plain[name]] == []
