"""Whatever the order of commands, mcpctl has no conflict with its own work."""

import json
import random

import pytest

from support.harness import rounds
from support.oauth import Guard, log_in

FILES = {"cursor": ".cursor/mcp.json", "gemini": ".gemini/settings.json", "claude-code": ".claude.json"}
KEY = "Zx81kQp0vLm3Tt7YbN42"


@pytest.mark.parametrize("command", [("sync", "cursor"), ("export", "cursor", "--write")])
@pytest.mark.parametrize(("key", "code"), [(KEY, 0), (KEY[::-1], 1)])
def test_a_clients_copy_of_a_key_is_replaced_only_if_it_is_the_stored_one(cli, command, key, code):
    cli.servers(tickets={"command": "tickets", "env": {"API_KEY": KEY}})
    theirs = {"tickets": {"command": "tickets", "env": {"API_KEY": key}}}
    file = cli.write(cli.user_home / FILES["cursor"], json.dumps({"mcpServers": theirs}))
    cli("secret", "adopt", "--yes")
    cli(*command, code=code)
    assert (key in file.read_text("utf-8")) == bool(code)


def test_a_linked_client_keeps_its_name_through_import_and_export(cli):
    file = cli.write(cli.user_home / FILES["cursor"], '{"mcpServers": {"my git": {"command": "git"}}}')
    cli.servers()
    for step in (["sync"], ["import"], ["export", "--write"], ["sync"]):
        cli(*step, "cursor")
    assert list(json.loads(file.read_text("utf-8"))["mcpServers"]) == ["my git"]


@pytest.mark.parametrize("seed", rounds(40))
def test_any_order_of_commands_ends_in_step(cli, web, provider, seed):
    url = web(Guard(provider)).url
    keyed = {"command": "tickets", "env": {"API_KEY": KEY}}
    had = {
        "cursor": {"tickets": keyed, "docs": {"url": url}, "my git": {"command": "git"}},
        "gemini": {"db": {"command": "db", "excludeTools": ["drop"]}, "tickets": keyed},
        "claude-code": {"docs": {"type": "http", "url": url}, "time": {"command": "time"}},
    }
    for client, servers in had.items():
        cli.write(cli.user_home / FILES[client], json.dumps({"mcpServers": servers}))
    cli.servers(docs={"url": url})

    pick = random.Random(seed)
    steps = [("secret", "adopt", "--yes"), ("login",)]
    for client in FILES:
        steps += [("import", client), ("sync", client)]
        steps += [("export", client, "--write", *pick.choice([(), ("--proxy",)]))]
    steps += pick.sample([step for step in steps if step != ("login",)], 4)
    pick.shuffle(steps)
    for step in [*steps, ("secret", "adopt", "--yes"), ("sync",), ("sync", "--check")]:
        print(*step)
        said = (log_in(cli, "docs").result if step == ("login",) else cli(*step)).text
        assert "conflict" not in said

    listed = sorted(each["name"] for each in cli("list", "--json").json["servers"])
    assert listed == ["db", "docs", "my-git", "tickets", "time"]
    for client, file in FILES.items():
        text = (cli.user_home / file).read_text("utf-8")
        entries = json.loads(text)["mcpServers"]
        assert KEY not in text
        assert len(entries) == len(listed)
        assert had[client].keys() <= entries.keys()
