"""Random edits on both sides of a sync, over every dialect, and kills during one."""

import json
import random
import re
import tomllib
from pathlib import Path

import pytest
import tomlkit

from mcpctl.config.dialects.known_clients import DIALECTS
from support.harness import posix_only, rounds
from support.killing import killed_runs

CLIENTS = {name: dialect for name, dialect in DIALECTS.items() if name != "codewhale"}
NAMES = ("a", "b", "c", "d")
SECRET = "Zx81kQp0vLm3Tt7YbN42"
JSON_FILE = """{\n  // keep\n  "theme": [1,2 ,3],\n  "ROOT": {\n    "foreign": {"command":   "x"} /* too */\n  }\n}\n"""
TOML_FILE = "# keep\ntheme = [1,2 ,3]\n\n[ROOT.foreign]\ncommand =   'x' # too\n\n# next\n[tui]\na = 1\n"
FOREIGN_BYTES = {
    False: ('  // keep\n  "theme": [1,2 ,3],\n', '"foreign": {"command":   "x"}', " /* too */\n"),
    True: (TOML_FILE.replace("ROOT", "mcp_servers"),),
}


def random_server(dice):
    mark = f"v{dice.randrange(10**6)}"
    local = dice.random() < 0.6
    entry = {"command": "node", "args": [mark]} if local else {"url": f"https://example.com/{mark}"}
    extras = [
        {"disabled": True},
        {"disabled_tools": [mark]},
        {"enabled_tools": ["y", "x"]},
        {"connect_timeout": 9},
    ]
    if local:
        extras += [{"env": {"A": "${A}", "B": "b"}}, {"env": {"API_KEY": SECRET}}, {"cwd": "/srv"}]
    else:
        extras += [
            {"transport": "sse"},
            {"bearer_token_env_var": "T"},
            {"scopes": ["r"]},
            {"headers": {"X-Team": "t"}},
        ]
    for extra in dice.sample(extras, dice.randrange(3)):
        entry |= extra
    return entry


class ClientFile:
    def __init__(self, dialect, path):
        self.dialect, self.path = dialect, Path(path)

    @property
    def text(self):
        return self.path.read_text("utf-8")

    @property
    def entries(self):
        parsed = (
            tomllib.loads(self.text)
            if self.dialect.is_toml
            else json.loads(re.sub(r"// keep|/\* too \*/", "", self.text))
        )
        return parsed[self.dialect.root]

    def save(self, entries):
        """The foreign part stays as it was typed."""
        text = (TOML_FILE if self.dialect.is_toml else JSON_FILE).replace("ROOT", self.dialect.root)
        own = {name: entry for name, entry in entries.items() if name != "foreign"}
        if self.dialect.is_toml:
            text += "\n" + tomlkit.dumps({self.dialect.root: own}) if own else ""
        else:
            lines = "".join(f"    {json.dumps(name)}: {json.dumps(entry)},\n" for name, entry in own.items())
            text = text.replace('    "foreign"', lines + '    "foreign"')
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(text.encode())


def assert_has(file, servers):
    entries = file.entries
    has_switch = "disabled" in file.dialect.keys
    assert set(entries) == {
        "foreign",
        *(name for name, s in servers.items() if has_switch or not s.get("disabled")),
    }
    for name in entries.keys() - {"foreign"}:
        server, entry, text = servers[name], entries[name], json.dumps(entries[name])
        assert (entry.get("disabled") is True or entry.get("enabled") is False) == ("disabled" in server)
        if f'"proxy", "--user", "{name}"' not in text:
            needed = re.findall(r"v\d+|\"x\"|/srv|X-Team", json.dumps(server))
            assert all(text.count(word) == needed.count(word) for word in needed), (server, entry)
            assert "API_KEY" not in str(server)


@pytest.mark.parametrize("seed", rounds(40))
def test_random_edits_converge_and_no_foreign_byte_changes(cli, seed):
    dice, servers = random.Random(seed), {}
    cli.servers()
    found = cli("sync", *CLIENTS, "--json").json["clients"]
    files = {each["client"]: ClientFile(CLIENTS[each["client"]], each["file"]) for each in found}
    for file in files.values():
        file.save({})

    for _ in range(8):
        for name in dice.sample(NAMES, 2):
            servers[name] = random_server(dice)
        servers.pop(dice.choice(NAMES), None)
        cli.servers(**servers)
        conflicts = {}
        for client in dice.sample(list(files), dice.randrange(4)):
            entries = files[client].entries
            if own := sorted(entries.keys() - {"foreign"}):
                conflicts[client] = name = dice.choice(own)
                entries[name] = {"command": ["edited"] if client == "opencode" else "edited"}
                files[client].save(entries)

        done = cli("sync", "--json", code=1 if conflicts else 0).json["clients"]
        assert {
            c["client"]: n for c in done for n, state in c["servers"].items() if state == "conflict"
        } == conflicts
        assert all("edited" in str(files[client].entries[name]) for client, name in conflicts.items())
        if conflicts:
            cli("sync", "--force")
        texts = [file.text for file in files.values()]
        for file in files.values():
            assert_has(file, servers)
            assert all(piece in file.text for piece in FOREIGN_BYTES[file.dialect.is_toml]), file.text
            assert SECRET not in file.text
        cli("sync")
        assert texts == [file.text for file in files.values()]


@posix_only
def test_the_next_sync_mends_a_killed_one_even_after_another_edit(cli):
    def entry(word):
        return {"command": word}

    cli.servers(changed=entry("old"), removed=entry("old"))
    cli("sync", "cursor")
    cli.servers(changed=entry("new"), added=entry("new"))
    for _ in killed_runs(cli, "sync"):
        cli.servers(changed=entry("newer"), removed=entry("back"))
        cli("sync")
        synced = json.loads((cli.user_home / ".cursor" / "mcp.json").read_bytes())["mcpServers"]
        assert synced == cli.entries()
        assert not list(cli.user_home.rglob(".mcp.json.*.mcpctl"))
