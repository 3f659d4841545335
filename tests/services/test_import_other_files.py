"""Other managers' files, slips, and files that are no list of servers."""

import json

import pytest

URL = "https://mcp.test/mcp"


def test_mcporters_file_keeps_its_filters_tokens_and_folder(cli):
    servers = {
        "web": {"baseUrl": URL, "bearerTokenEnv": "T", "headers": {"X-A": "$env:A"}, "blockedTools": ["rm"]},
        "own": {"command": "node 'my server.js' ./data", "allowed_tools": ["ls"], "lifecycle": "keep-alive"},
        "none": {"executable": "x", "allowedTools": []},
    }
    cli.write(file := cli.user_home / ".mcporter" / "mcporter.json", json.dumps({"mcpServers": servers}))
    cli("import", "mcporter")
    assert cli.entries() == {
        "web": {
            "url": URL,
            "bearer_token_env_var": "T",
            "env_headers": {"X-A": "A"},
            "disabled_tools": ["rm"],
        },
        "own": {
            "command": "node",
            "args": ["my server.js", "./data"],
            "cwd": str(file.parent),
            "enabled_tools": ["ls"],
        },
        "none": {"command": "x", "disabled": True},
    }


def test_mcpms_profiles_become_tags(cli):
    cli("import", "-", stdin=json.dumps({"a": {"name": "a", "url": URL, "profile_tags": ["work"]}}))
    assert cli.entries() == {"a": {"url": URL, "tags": ["work"]}}


def test_mcp_hubs_references_are_translated_and_no_command_is_run(cli):
    env = {"OWN": None, "DB": "${cmd: op read op://vault/db}", "PORT": "80"}
    servers = {
        "a": {"command": "x", "args": ["${PORT}"], "env": env},
        "b": {"url": URL, "autoApprove": ["t"]},
    }
    cli("import", "-", stdin=json.dumps({"mcpServers": servers}))
    assert cli.entries() == {
        "a": {"command": "x", "args": ["80"], "env": {"OWN": "${OWN}", "DB": "${DB}", "PORT": "80"}},
        "b": {"url": URL},
    }


def test_servers_may_be_in_a_list(cli):
    cli("import", "-", stdin=json.dumps({"mcpServers": [{"name": "a", "url": URL}]}))
    assert cli.entries() == {"a": {"url": URL}}


@pytest.mark.parametrize(
    ("root", "meant"),
    [
        ({"mcpServers": {"a": {"comand": "x"}}}, "command"),
        ({"mcpServers": {"a": {"command": "x", "evn": {}}}}, "env"),
        ({"mcpServers": {"a": {"command": "x", "disabledTool": ["t"]}}}, "disabled"),
        ({"mcpservers": {"a": {"command": "x"}}}, "mcpServers"),
    ],
)
def test_a_slip_is_named_with_the_right_spelling(cli, root, meant):
    done = cli("import", "-", stdin=json.dumps(root), code=None)
    assert f'did you mean "{meant}' in done.out + done.err


@pytest.mark.parametrize("command", ["import", "validate"])
@pytest.mark.parametrize(("name", "words"), [("server.json", "mcpctl install"), ("x.mcpb", "MCP bundle")])
def test_a_description_of_one_server_is_recognised(cli, command, name, words):
    cli.write(cli.workspace / name, json.dumps({"name": "com.acme/a", "repository": {"url": URL}}))
    done = cli(command, name, code=1)
    assert words in done.out + done.err
    assert not cli.config.exists()


def test_a_projects_base_name_is_filled_in(cli):
    entry = {"command": "x", "args": ["${workspaceFolderBasename}"], "sandbox": {"network": {}}}
    cli.write(file := cli.workspace / ".vscode" / "mcp.json", json.dumps({"servers": {"a": entry}}))
    assert "no sandbox" in cli("import", str(file)).out
    assert cli.entries()["a"]["args"] == [cli.workspace.name]


def test_another_programs_switch_and_filters_are_kept(cli):
    servers = {"off": {"url": URL, "isActive": False}, "less": {"command": "x", "exclude_tools": ["rm"]}}
    cli("import", "-", stdin=json.dumps({"mcpServers": servers}))
    assert cli.entries() == {
        "off": {"url": URL, "disabled": True},
        "less": {"command": "x", "disabled_tools": ["rm"]},
    }


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("config.yaml", "mcpServers:\n  - name: a\n", "reads no YAML"),
        ("all.json", json.dumps({"servers": [{"server": {"name": "com.acme/a"}}]}), "mcpctl install"),
    ],
)
def test_a_file_of_another_kind_is_named(cli, name, text, words):
    cli.write(cli.workspace / name, text)
    assert words in cli("import", name, code=1).text
