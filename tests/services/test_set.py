"""`mcpctl set`."""

import json

import pytest

from cli.test_completions import offers
from support.fakes import fake
from support.pasting import paste

URL = "https://example.com/mcp"


def test_values_are_typed_by_the_schema(cli):
    cli.servers(a={"command": "x", "disabled": True, "note": 1}, b={"url": URL, "headers": {"X-A": "1"}})
    words = "env.PORT=80 env.A=b=c args=-y args=a,b args=[1] connect_timeout=5 enabled=true cwd=."
    done = cli("set", "a", *words.split(), "disabled_tools=x,y", "disabled_tools=z", "--json").json
    assert (done["changed"], done["set"][:2]) == (True, ["env.PORT", "env.A"])
    words = "headers.X-Api.Key=k headers.x-a=2 oauth.authorize_params.access_type=offline"
    cli("set", "b", *words.split(), "oauth.callback_port=8765", 'scopes=["a,b"]', "oauth.client_id=1")
    assert cli.entries() == {
        "a": {
            "command": "x",
            "disabled": False,
            "note": 1,
            "env": {"PORT": "80", "A": "b=c"},
            "args": ["-y", "a,b", "1"],
            "connect_timeout": 5,
            "enabled": True,
            "cwd": str(cli.workspace),
            "disabled_tools": ["x", "y", "z"],
        },
        "b": {
            "url": URL,
            "headers": {"X-A": "2", "X-Api.Key": "k"},
            "oauth": {
                "authorize_params": {"access_type": "offline"},
                "callback_port": 8765,
                "client_id": "1",
            },
            "scopes": ["a,b"],
        },
    }
    cli("set", "a", "args.2=last", "args.3=new", "--unset", "args.0", "--unset", "args.1")
    assert cli.entries()["a"]["args"] == ["last", "new"]
    cli("set", "b", 'env_headers={"X-B": "B"}')
    assert cli.entries()["b"]["env_headers"] == {"X-B": "B"}


def test_only_the_setting_changes_and_unset_undoes_it(cli):
    before = '\ufeff{\r\n\t// mine\r\n\t"mcpServers": {\r\n\t\t"a": {\r\n\t\t\t"lazy": true, // why\r\n'
    before += '\t\t\t"command": "x"\r\n\t\t}\r\n\t}\r\n}\r\n'
    cli.write(cli.config, before)
    backup = cli("set", "a", "lazy=false", "env.A=1", "--json").json["backup"]
    added = '"x",\r\n\t\t\t"env": {\r\n\t\t\t\t"A": "1"\r\n\t\t\t}'
    assert cli.config.read_bytes().decode() == before.replace("true", "false").replace('"x"', added)
    assert (cli.root / backup).read_bytes().decode() == before
    cli("set", "a", "lazy=true", "--unset", "env.A")
    assert cli.config.read_bytes().decode() == before
    again = cli("set", "a", "--unset", "env.A", "--json").json
    assert not again["changed"]
    assert any('"env.A" is not set' in found["message"] for found in again["diagnostics"])


def test_a_dry_run_masks_the_old_and_the_new_secret(cli):
    cli.servers(a={"command": "x", "env": {"API_KEY": "old-secret-1"}})
    shown = cli("set", "a", "env.API_KEY=new-secret-2", "--dry-run").text
    assert shown.count('"API_KEY": "***"') == 2
    assert "-secret-" not in shown
    assert cli.entries()["a"]["env"] == {"API_KEY": "old-secret-1"}


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["web", "evn.A=1"], 2, 'did you mean "env.A"?'),
        (["web", "oauth.asume_pkce=true"], 2, 'did you mean "oauth.assume_pkce"?'),
        (["web", "required=true", "connect_timeout=NaN"], 2, "must be a positive number"),
        (["web", "bearer_token_env_var=hunter-22"], 2, "the name of a variable"),
        (["web", "hunter-22"], 2, "KEY=VALUE"),
        (["web", "url=ftp://x"], 1, "[bad-url]"),
        (["web", "oauth.authorize_params.state=1"], 1, "[oauth-settings]"),
        (["web", "--unset", "url"], 1, "[no-transport]"),
        (["local", "command=npx -y pkg"], 1, "[command-line]"),
        (["local", "args.3=x"], 2, "has no item 3"),
    ],
)
def test_a_bad_change_is_refused_whole(cli, words, code, said):
    cli.servers(web={"url": URL}, local={"command": "x"})
    before = cli.config.read_bytes()
    refusal = cli("set", *words, code=code).text
    assert said in refusal
    assert "hunter" not in refusal
    assert cli.config.read_bytes() == before


def test_a_faulty_entry_is_mended_a_key_at_a_time(cli):
    good = fake()
    cli.servers(a={"comand": "x", "args": "one", "env": 5})
    assert "[no-transport]" in cli("set", "a", f"args={json.dumps(good['args'])}").err
    assert "--unset env" in cli("set", "a", "env.A=1", code=1).err
    cli("set", "a", f"command={good['command']}", "env.A=1", "--unset", "env", "--unset", "comand")
    assert cli.entries()["a"] == good | {"env": {"A": "1"}}


def test_a_change_of_kind_or_host_says_what_to_drop(cli):
    cli.servers(a={"command": "x", "args": ["y"], "required": True})
    paste(cli, cli("set", "a", f"url={URL}", "bearer_token_env_var=T", code=1).err)
    assert cli.entries()["a"] == {"required": True, "url": URL, "bearer_token_env_var": "T"}
    paste(cli, cli("set", "a", "url=https://example.org/mcp", env={"T": "t"}).err)
    assert cli.entries()["a"] == {"required": True, "url": "https://example.org/mcp"}


def test_the_declaring_file_is_edited(cli):
    cli.servers(a={"command": "x"})
    project = cli.write(cli.workspace / ".codewhale/mcp.json", '{"servers": {"a": {"command": "y"}}}')
    cli("set", "a", "cwd=sub", "--project")
    cli("trust")
    cli("set", "a", "lazy=true")
    assert json.loads(project.read_bytes())["servers"]["a"] == {"command": "y", "cwd": "sub", "lazy": True}
    assert cli.entries() == {"a": {"command": "x"}}


def test_another_clients_file_gets_only_its_own_keys(cli):
    file = cli.write(cli.workspace / ".cursor/mcp.json", '{"mcpServers": {"a": {"command": "x"}}}')
    cli("set", "a", "env.A=1", "--config", file)
    assert "cursor has no such setting" in cli("set", "a", "lazy=true", "--config", file, code=1).err
    assert json.loads(file.read_bytes())["mcpServers"]["a"] == {"command": "x", "env": {"A": "1"}}


def test_keys_complete(cli):
    cli.servers(a={"command": "x", "env": {"PORT": "1"}})
    assert offers(cli, "set", "a", "env.") == ["env.", "env.PORT="]
    assert offers(cli, "set", "a", "lazy=true", "oauth.assu") == ["oauth.assume_pkce="]
    assert offers(cli, "set", "a", "required=t") == ["required=true"]
    assert offers(cli, "set", "a", "--unset", "") == ["command", "env", "env.PORT"]
