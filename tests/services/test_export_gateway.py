import tomllib

import pytest


@pytest.fixture(autouse=True)
def servers(cli):
    cli.servers(
        local={"command": "x", "args": ["${TEAM}", "${userHome}"], "env": {"K": "${API_KEY:-${OTHER}}"}},
        remote={"url": "https://${HOST}/mcp", "bearer_token_env_var": "TOKEN", "env_headers": {"X-A": "A"}},
        off={"command": "x", "env": {"K": "${UNUSED_KEY}"}, "disabled": True},
    )
    cli.env |= {"API_KEY": "value-of-the-key", "NO_PROXY": "localhost"}


def test_the_entry_asks_for_the_variables_that_the_client_would_withhold(cli):
    codex = cli("export", "codex", "--gateway", "--show-secrets").out
    names = tomllib.loads(codex)["mcp_servers"]["mcpctl"]["env_vars"]
    assert names == ["A", "API_KEY", "HOST", "NO_PROXY", "OTHER", "TEAM", "TOKEN"]
    assert "value-of-the-key" not in codex
    gemini = cli("export", "gemini", "--gateway").json["mcpServers"]["mcpctl"]
    assert gemini["env"] == {"API_KEY": "${API_KEY}", "TOKEN": "${TOKEN}"}
    assert "env" not in cli("export", "claude-code", "--gateway").json["mcpServers"]["mcpctl"]
    assert "env.API_KEY" in cli("export", "claude-desktop", "--gateway").err


def test_a_client_that_cannot_be_asked_gets_a_warning_with_the_flag(cli):
    for client in ("gemini", "opencode", "cline"):
        assert "--mode full-access" in cli("export", client, "--gateway").err
    assert cli("export", "opencode", "--gateway", "--mode", "full-access").err == ""
    assert cli("export", "qoder", "--gateway").err == ""


def test_a_broken_server_file_does_not_stop_the_export(cli):
    cli.write(cli.config, "{")
    result = cli("export", "cursor", "--gateway")
    assert "[syntax]" in result.err
    assert list(result.json["mcpServers"]) == ["mcpctl"]


def test_a_gateway_beside_synced_entries_is_pointed_out_in_either_order(cli):
    cli.servers(a={"command": "a"}, b={"command": "b"})
    cli("export", "cursor", "--gateway", "--write")
    assert "cursor gets each tool of a, b twice" in cli("sync", "cursor").text
    assert "twice" not in cli("sync", "zed").text
    assert "zed gets each tool of a, b twice" in cli("export", "zed", "--gateway", "--write").text


def test_sync_says_that_a_gateway_still_serves_what_is_off_for_its_client(cli):
    cli.servers(a={"command": "a"})
    cli("export", "cursor", "--gateway", "--write")
    cli("sync", "cursor")
    cli("disable", "a", "--client", "cursor")
    assert "cursor still gets a, though turned off" in cli("sync").text
