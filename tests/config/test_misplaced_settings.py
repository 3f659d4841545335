"""Servers and filters that were written as for another client, and other clients' commands."""

import json

import pytest

from support.fakes import by_name, fake
from support.pasting import commands_in, paste
from support.servers.fake import tool


def toml(*tables):
    entry = "".join(f"{key} = {json.dumps(value)}\n" for key, value in fake().items())
    return "".join(f"[{table}]\n{entry}" for table in tables)


def test_servers_in_config_toml_are_pointed_out_until_they_are_imported(cli):
    cli.write(cli.home / "config.toml", toml("mcp_servers.x", "mcp.servers.y"))
    said = cli("list").err
    assert "the servers in config.toml are not read" in said
    paste(cli, said.partition("No servers")[0])
    after = cli("connect", "--json")
    assert (list(by_name(after)), after.json["diagnostics"]) == (["x", "y"], [])


def test_the_import_hint_works_for_servers_outside_codexs_table(cli):
    cli.write(cli.home / "config.toml", toml("mcp.servers.y"))
    paste(cli, cli("list").err.partition("No servers")[0])
    assert list(by_name(cli("list", "--json"))) == ["y"]


@pytest.mark.parametrize("command", ["import", "validate"])
@pytest.mark.parametrize("name", ["pyproject.toml", "gemini.toml"])
def test_an_unrelated_toml_file_is_not_taken_for_codexs(cli, command, name):
    file = cli.write(cli.workspace / name, '[servers.alpha]\nip = "10.0.0.1"\n')
    refused = cli(command, file, code=1)
    assert "it has no [mcp_servers] table" in refused.out + refused.err


def test_a_toml_file_with_codexs_table_is_codexs_under_any_name(cli):
    file = cli.write(cli.workspace / "team.toml", toml("mcp_servers.x") + 'bearer_token = "${T}"\n')
    assert "codex loads no server" in cli("validate", file, code=1).out


def test_a_toml_file_at_codexs_path_is_codexs_without_the_table(cli):
    file = cli.write(cli.workspace / ".codex/config.toml", toml("mcp_server.x"))
    assert 'did you mean "mcp_servers"?' in cli("validate", file).out


def test_codexs_file_as_config_says_which_file_was_used(cli):
    cli.servers(time=fake())
    codex = cli.write(cli.user_home / ".codex/config.toml", toml("mcp_servers.time"))
    said = cli("connect", "time", "--config", codex).err
    assert "mcp.json" in said
    (status,) = cli(*commands_in(said)[0], "--json").json["servers"]
    assert (status["state"], status["source"]) == ("connected", str(codex))


def test_a_filter_in_another_clients_spelling_is_obeyed(cli):
    def listed():
        return [each["name"] for each in cli("tools", "--json").json["tools"]]

    tools = [tool("echo"), tool("keep")]
    cli.servers(
        a=fake({"disabledTools": ["echo"]}, tools=tools), b=fake({"includeTools": ["keep"]}, tools=tools)
    )
    assert listed() == ["mcp_a_keep", "mcp_b_keep"]
    cli("call", "a", "echo", code=1)
    assert 'disabled_tools = ["echo"]' in cli("export", "codex").out
    cli("enable", "b", "--tool", "echo")
    for found in cli("validate", "--json").json["diagnostics"]:
        paste(cli, found["hint"])
    assert cli("validate", "--json").json["diagnostics"] == []
    assert listed() == ["mcp_a_keep", "mcp_b_echo", "mcp_b_keep"]


@pytest.mark.parametrize("word", ["test", "logs"])
def test_another_programs_command_leads_to_the_one_that_does_the_job(cli, word):
    cli.write(cli.workspace / "dev.json", json.dumps({"servers": {"s": fake()}}))
    assert "1 tool" in paste(cli, cli(word, "s", "--config", "dev.json", code=2).err).out


def test_a_command_is_not_suggested_for_its_letters_alone(cli):
    assert "remove" not in cli("resume", "a", "b", code=2).err
    assert "did you mean" not in cli("restart", code=2).err
    assert 'did you mean "list"?' in cli("lsit", code=2).err
