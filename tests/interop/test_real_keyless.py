"""Real servers that need a key or a cluster, started without one. None of them leaves loopback."""

import json

from support import real
from support.fakes import always
from support.pasting import commands_in, paste


def node_entry(name, oldest=20):
    command, *args = real.node_peer(name, oldest, folder="node-keyless")
    return {"command": command, "args": args}


def test_sentry_gives_its_reason_before_sixty_lines_of_help(cli):
    cli.servers(s=node_entry("sentry-mcp", oldest=22))
    # Its help names this variable too. It is not run again with a token, as it would then start its telemetry.
    error = cli.status("s", code=1, env={"OPENAI_API_KEY": "not-a-key"})["error"]
    assert error["stderr"].startswith("Error: No access token was provided.")
    assert commands_in(error["hint"]) == [
        ["set", "s", "env.SENTRY_ACCESS_TOKEN=${SENTRY_ACCESS_TOKEN}"],
        ["secret", "set", "SENTRY_ACCESS_TOKEN"],
    ]
    assert "stderr: Error: No access token" in cli("connect", "-v", code=1).err


def test_kubernetes_gets_the_shells_kubeconfig(cli, web):
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "c", "cluster": {"server": web(always(404)).origin}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    }
    shell = {"KUBECONFIG": str(cli.write(cli.root / "cluster.json", json.dumps(kubeconfig)))}
    cli.servers(s=node_entry("kubernetes-mcp-server"))
    error = cli.status("s", code=1, env=shell)["error"]
    assert "no current-context is set" in error["stderr"].splitlines()[0]
    paste(cli, error["hint"], env=shell)
    assert cli.status("s", env=shell)["tools"] > 0


def test_brave_gets_the_variable_that_it_names(cli):
    shell = {"BRAVE_API_KEY": "not-a-key"}
    cli.servers(s=node_entry("brave-search-mcp-server"))
    hint = cli.status("s", code=1, env=shell)["error"]["hint"]
    assert "the server asked for BRAVE_API_KEY," in hint
    assert "looks like a credential" in hint
    paste(cli, hint, env=shell)
    assert cli.status("s", env=shell)["tools"] > 0


def test_atlassian_connects_with_a_note(cli):
    (command,) = real.python_peer("mcp-atlassian", folder="python-keyless")
    cli.servers(s={"command": command, "env": {"FASTMCP_CHECK_FOR_UPDATES": "off"}, "connect_timeout": 80})
    status = cli.status("s")
    assert (status["state"], status["tools"]) == ("connected", 0)
    assert "lists no tools, resources or prompts" in status["note"]
