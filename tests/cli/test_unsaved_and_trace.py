import json
import os
import shlex
import stat

import pytest

from support.fakes import always, events, fake
from support.harness import posix_only
from support.oauth import log_in
from support.servers.fake import tool
from support.terminal import Terminal
from support.wire import Wire

SECRET = "Zx81kQp0vLm3Tt7YbN42"
OFFERS = {
    "capabilities": {"tools": {}, "resources": {}, "prompts": {}},
    "results": {
        "resources/list": {"resources": [{"uri": "a://b"}]},
        "resources/read": {"contents": [{"text": "read"}]},
        "prompts/list": {"prompts": [{"name": "p", "arguments": [{"name": "k"}]}]},
        "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": "filled"}}]},
    },
}


def line_of(entry):
    return shlex.join([entry["command"], *entry["args"]])


def records(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


@pytest.mark.parametrize("kind", ["--url", "--stdio"])
def test_an_unsaved_server_works_with_no_file_and_writes_none(cli, web, kind):
    server = (kind, web(**OFFERS).url if kind == "--url" else line_of(fake(**OFFERS)))
    expected = {
        "connect": "unsaved",
        "tools": "mcp_unsaved_echo(",
        "call echo a=1": '{"a": 1}',
        "call mcp_unsaved_echo": "{}",
        "resources": "a://b",
        "read a://b": "read",
        "prompts": "unsaved p(",
        "prompt p k=v": "filled",
    }
    for words, text in expected.items():
        assert text in cli(*words.split(), *server).out
    cli("tools", "name", *server, code=2)
    cli("tools", "--env", "A=b", code=2)
    cli("read", "name", code=2)
    assert not [*cli.user_home.iterdir(), *cli.workspace.iterdir()]


def test_it_gets_what_is_given_but_no_stored_secret_or_login(cli, web, docs, log):
    cli("secret", "set", "KEY", stdin=SECRET)
    cli("connect", "--stdio", line_of(fake(log=log)), "--env", "A=b")
    assert events(log)[0]["env"]["A"] == "b"
    assert "unset-variable" in cli("connect", "--stdio", line_of(fake()), "--env", "A=${KEY}", code=1).out
    server = web()
    cli("connect", "--url", server.url, "--header", "X-A: b", "--bearer-token-env-var", "T", env={"T": "t"})
    assert (server.seen[0].headers["X-A"], server.seen[0].headers["Authorization"]) == ("b", "Bearer t")

    cli.servers(unsaved={"url": docs.url})
    log_in(cli, "unsaved")
    assert "and then `mcpctl login NAME`" in cli("connect", "--url", docs.url, code=1).out
    cli.write(cli.home / "config.toml", '[network]\ndeny = ["127.0.0.1"]\n')
    assert "network-denied" in cli("connect", "--url", server.url, code=1).out


@pytest.mark.parametrize("kind", ["--url", "--stdio"])
def test_the_rules_and_filters_of_its_configured_twin_hold(cli, web, kind):
    tools = [tool("hidden"), tool("denied"), tool("free")]
    entry = {"url": web(tools=tools).url} if kind == "--url" else fake(tools=tools)
    server = kind, f"{entry['url']}/?a=b" if kind == "--url" else line_of(entry)
    cli.servers(saved=entry | {"disabled_tools": ["hidden"]})
    cli.write(cli.home / "permissions.toml", '[[rules]]\ntool = "mcp_saved_denied"\naction = "deny"\n')
    assert "hidden" not in cli("tools", *server).out
    assert 'disabled_tools of "saved"' in cli("call", "hidden", *server, code=1).err
    assert "refused" in cli("call", "denied", *server, code=1).err
    cli("call", "free", *server)


def test_a_trace_has_every_message_and_no_credential(cli):
    cli.servers(s=fake({"env": {"API_KEY": SECRET}}, stderr="using $API_KEY\n"))
    file = cli.write(cli.root / "trace.jsonl", "")
    assert "hunter2-x9" in cli("call", "s", "echo", "password=hunter2-x9", "n=1", "--trace", file).out
    traced = records(file)
    assert {tuple(record) for record in traced} == {("time", "server", "direction", "message")}
    sent = [record["message"]["method"] for record in traced if record["direction"] == "send"]
    assert sent == ["server/discover", "initialize", "notifications/initialized", "tools/list", "tools/call"]
    assert [record["message"] for record in traced if record["direction"] == "stderr"] == ["using ***"]
    assert traced[-1]["message"]["result"]["content"][0]["text"] == '{"password": "***", "n": 1}'
    assert "hunter2" not in file.read_text("utf-8")
    assert os.name == "nt" or stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_trace_that_cannot_be_written_is_an_error(cli):
    cli.servers(s=fake())
    assert "write-failed" in cli("tools", "--trace", cli.root / "no" / "folder", code=1).err


def test_the_proxy_the_gateway_and_a_kept_server_are_traced(cli, web):
    cli.servers(s=fake())
    file = cli.root / "trace.jsonl"
    for words, name in ((["proxy", "s"], "echo"), (["serve", "--gateway", "--allow", "mcp_*"], "mcp_s_echo")):
        with Wire(cli.start(*words, "--trace", file)) as client:
            client.call(name, by=words[0])
    cli("start", "s", "--trace", file)
    cli("call", "s", "echo", "by=call", "--trace", file)
    sent = [record["message"] for record in records(file) if record["direction"] == "send"]
    assert sent[0]["params"]["clientInfo"]["name"] == "test"
    assert [m["params"]["arguments"]["by"] for m in sent if m["method"] == "tools/call"] == [
        "proxy",
        "serve",
        "call",
    ]

    refusing = web(always(400, {"jsonrpc": "2.0", "id": None, "error": {"code": -1, "message": "no"}}))
    lines = cli("connect", "--url", refusing.url, "--trace", "-", code=1).err.splitlines()
    assert json.loads(lines[1])["message"]["error"]["message"] == "no"


@posix_only
def test_a_trace_on_a_terminal_is_readable(cli):
    cli.servers(s=fake(stderr="\x1b]0;title\x07\n"))
    with Terminal(cli, "connect", "--trace", "-") as terminal:
        assert terminal.finish() == 0
    assert "s → tools/list #" in terminal.text
    assert "\x1b[32m" in terminal.raw
    assert "\x1b]" not in terminal.raw


def test_a_trace_is_not_appended_to_a_server_file(cli):
    cli.servers(s=fake())
    before = cli.config.read_bytes()
    assert "is not a trace" in cli("connect", "--trace", cli.config, code=2).err
    assert cli.config.read_bytes() == before
    for _ in range(2):
        cli("connect", "--trace", "trace.json")


@pytest.mark.parametrize(
    "server",
    [("--stdio", "x", "--env", "A=${KEY}"), ("--url", "http://127.0.0.1:1", "--bearer-token-env-var", "KEY")],
)
def test_an_unsaved_server_is_not_pointed_to_the_secret_store(cli, server):
    said = cli("connect", *server, code=1).text
    assert "set KEY in the environment" in said
    assert "secret set" not in said


@pytest.mark.parametrize("command", [("tools", "--stdio", "server"), ("add", "s", "--command", "server")])
def test_env_without_a_value_says_how_to_pass_a_variable_on(cli, command):
    said = cli(*command, "--env", "may-be-a-secret", code=2).err
    assert "--env 'KEY=${KEY}'" in said
    assert "may-be-a-secret" not in said
