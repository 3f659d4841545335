"""A lazy server starts at the first request that needs it, behind the proxy and the gateway."""

import json
import shutil
import sys
from pathlib import Path

import psutil
import pytest

import mcpctl
from support.fakes import fake, pids, sent
from support.harness import posix_only, wait_until
from support.servers.fake import MODERN, tool
from support.wire import GATEWAY, Wire

CAN = {"tools": {}, "prompts": {}, "resources": {}, "logging": {}}
RESULTS = {
    "prompts/list": {"prompts": [{"name": "p"}]},
    "resources/list": {"resources": [{"name": "r", "uri": "file:///r"}]},
    "logging/setLevel": {},
}
# With --verbose, the whole proxy answers from the start.
STAGES = pytest.mark.parametrize("options", [(), ("--verbose",)])
ERAS = pytest.mark.parametrize("modern", [False, True])
FRONTS = pytest.mark.parametrize(
    ("command", "prefix"),
    [
        (("proxy", "s"), ""),
        (("proxy", "s", "--verbose"), ""),
        (GATEWAY, "mcp_s_"),
    ],
)


def proxy(cli, *options, **client):
    return Wire(cli.start("proxy", "s", *options), **client)


def behave(cli, log, **options):
    """Changes what the server does, and not its definition."""
    usual = {"log": str(log), "capabilities": CAN, "results": RESULTS, "tools": [tool("echo"), tool("other")]}
    return cli.write(cli.root / "options.json", json.dumps(usual | options))


def declare(cli, **settings):
    entry = fake({"lazy": True} | settings)
    cli.servers(s=entry | {"args": [entry["args"][0], str(cli.root / "options.json")]})


def warm(cli, log, modern=False, **options):
    behave(cli, log, **options)
    declare(cli)
    with proxy(cli, modern=modern) as client:
        client.names()
    assert len(pids(log)) == 1
    log.unlink()


def fill_cache(cli, command, prefix):
    with Wire(cli.start(*command)) as client:
        assert f"{prefix}echo" in client.names()
        wait_until(lambda: any(cli.config.parent.glob("mcpctl/cache/*.json")), "the cache")


def listen(client):
    client.begin("subscriptions/listen", notifications={"toolsListChanged": True})
    wait_until(lambda: client.count("subscriptions/acknowledged"), "the acknowledgement")


@STAGES
@ERAS
@pytest.mark.parametrize("revision", ["2025-11-25", MODERN])
def test_only_a_call_starts_the_server(cli, log, options, modern, revision):
    warm(cli, log, modern, protocol=revision, subscriptions=True)
    with proxy(cli, *options, modern=modern) as client:
        if modern:
            listen(client)
        else:
            assert client.request("ping") == client.request("logging/setLevel", level="info") == {}
        assert client.names() == ["echo", "other"]
        assert client.request("prompts/list")["prompts"] == [{"name": "p"}]
        assert client.request("resources/list")["resources"][0]["uri"] == "file:///r"
        assert client.request("resources/templates/list")["resourceTemplates"] == []
        assert not pids(log)
        assert "content" in client.call("echo")
    assert len(pids(log)) == 1
    assert client.count("tools/list_changed") == 0
    assert client.count("subscriptions/acknowledged") == modern


def test_the_log_level_reaches_the_server_at_its_start(cli, log):
    warm(cli, log)
    with proxy(cli) as client:
        client.request("logging/setLevel", level="debug")
        client.call("echo")
    assert [each["params"]["level"] for each in sent(log, "logging/setLevel")] == ["debug"]


@ERAS
def test_other_live_tools_are_announced_and_cached(cli, log, modern):
    warm(cli, log, modern)
    behave(cli, log, tools=[tool("echo"), tool("new")])
    with proxy(cli, modern=modern) as client:
        if modern:
            listen(client)
        assert client.names() == ["echo", "other"]
        client.call("echo")
        wait_until(lambda: client.count("tools/list_changed"), "the announcement")
    with proxy(cli, modern=modern) as client:
        assert client.names() == ["echo", "new"]
    assert len(pids(log)) == 1


@ERAS
@pytest.mark.parametrize("edit", [{"disabled_tools": ["other"]}, {"env": {"A": "1"}}])
def test_an_edit_is_announced_without_a_start(cli, log, modern, edit):
    warm(cli, log, modern)
    with proxy(cli, modern=modern) as client:
        if modern:
            listen(client)
        client.names()
        declare(cli, **edit)
        client.request("ping")
        wait_until(lambda: client.count("tools/list_changed"), "the announcement")
    assert not pids(log)


def test_a_failure_at_the_late_start_is_that_calls_error(cli, log):
    warm(cli, log)
    behave(cli, log, exit=7)
    with proxy(cli) as client:
        assert "status 7" in client.call("echo")["error"]["message"]
        assert client.names() == ["echo", "other"]
        behave(cli, log)
        assert "content" in client.call("echo")


@STAGES
def test_filters_and_rules_hold_for_cached_lists(cli, log, options):
    warm(cli, log)
    declare(cli, disabled_tools=["other"])
    cli.write(
        cli.config.with_name("permissions.toml"), '[[rules]]\ntool = "list_mcp_prompts"\naction = "deny"\n'
    )
    with proxy(cli, *options) as client:
        assert client.names() == ["echo"]
        assert "deny" in client.request("prompts/list")["error"]["message"]
        assert client.call("other")["isError"]
        assert client.request("ping") == {}
    assert not pids(log)


@pytest.mark.parametrize("other", ["definition", "folder", "capabilities", "profile"])
def test_the_cache_is_not_used_for_another(cli, log, other):
    warm(cli, log)
    behave(cli, log, tools=[tool("live")])
    if other == "definition":
        declare(cli, env={"A": "1"})
    elif other == "profile":
        cli.env["AWS_PROFILE"] = "other"
    elif other == "folder":
        cli.workspace = cli.write(cli.root / "elsewhere" / "file", "").parent
    with proxy(cli, capabilities={"sampling": {}} if other == "capabilities" else None) as client:
        assert client.names() == ["live"]


@posix_only
def test_an_upgrade_under_an_idle_proxy_is_told_to_the_client(cli, log):
    warm(cli, log)
    installed = shutil.copytree(Path(mcpctl.__file__).parent, cli.root / "installed" / "mcpctl")
    with Wire(cli.start("proxy", "s", env={"PYTHONPATH": str(installed.parent)}, new_python=True)) as client:
        assert client.names() == ["echo", "other"]
        shutil.rmtree(installed)
        for _ in range(2):
            assert "restart it" in client.call("echo")["error"]["message"]


def test_another_secret_is_another_account_and_none_is_cached(cli, log):
    behave(cli, log, tools=[tool("echo", description="for first-stored-value")])
    declare(cli, env={"KEY": "${KEY}"})
    for value, starts in (("first-stored-value", 1), (None, 1), ("second-stored-value", 2)):
        if value:
            cli("secret", "set", "KEY", stdin=value)
        with proxy(cli) as client:
            client.names()
        assert len(pids(log)) == starts
        if starts == 1:
            cached = [each.read_text("utf-8") for each in cli.config.parent.glob("mcpctl/cache/*.json")]
            assert cached
            assert "first-stored-value" not in "".join(cached)


def test_an_idle_proxy_loads_no_event_loop_and_no_keyring(cli, log):
    behave(cli, log)
    declare(cli, env={"KEY": "${KEY}"})
    cli("secret", "set", "KEY", stdin="a-stored-value")
    with proxy(cli) as client:
        client.names()
    with Wire(cli.start("proxy", "--user", "s", env={"PYTHONPROFILEIMPORTTIME": "1"})) as client:
        client.names()
    loaded = {line.rpartition("|")[2].strip() for line in client.err.splitlines()}
    assert "mcpctl.proxy.idle" in loaded
    assert not loaded & {"asyncio", "ssl", "keyring"}


@FRONTS
def test_only_a_call_runs_a_secrets_command(cli, log, command, prefix):
    runs = cli.root / "runs"
    script = "import sys; open(sys.argv[1], 'a').write('x'); print('a-printed-value')"
    behave(cli, log)
    declare(cli, env={"KEY": "${KEY}"})
    cli("secret", "set", "KEY", "--", sys.executable, "-c", script, str(runs))
    fill_cache(cli, command, prefix)
    runs.unlink()
    with Wire(cli.start(*command)) as client:
        assert f"{prefix}echo" in client.names()
    assert not runs.exists()
    with Wire(cli.start(*command)) as client:
        assert not client.call(f"{prefix}echo").get("isError")
    assert runs.read_text("utf-8") == "x"


@FRONTS
def test_only_a_call_contacts_a_remote_server(cli, web, command, prefix):
    server = web()
    cli.servers(s={"url": server.url, "lazy": True})
    fill_cache(cli, command, prefix)
    server.seen.clear()
    with Wire(cli.start(*command)) as client:
        assert f"{prefix}echo" in client.names()
    assert server.seen == []
    with Wire(cli.start(*command)) as client:
        client.call(f"{prefix}echo")
    assert "tools/call" in [each.step for each in server.seen]


def test_the_gateway_lists_tools_and_resources_without_a_start(cli, log):
    behave(cli, log)
    declare(cli)
    with Wire(cli.start("serve", "--gateway")) as client:
        wait_until(lambda: len(list(cli.config.parent.glob("mcpctl/cache/*-*.json"))) == 2, "the cache")
    with Wire(cli.start("serve", "--gateway")) as client:
        assert client.names("mcp_s_") == ["mcp_s_echo", "mcp_s_other"]
        assert "file:///r" in client.text("list_mcp_resources")
    assert len(pids(log)) == 1
    cli.workspace = cli.write(cli.root / "elsewhere" / "file", "").parent
    behave(cli, log, tools=[tool("live")])
    with Wire(cli.start("serve", "--gateway")) as client:
        assert client.names("mcp_s_") == ["mcp_s_live"]


@pytest.mark.parametrize(("settings", "is_proxied"), [({}, True), ({"proxy": False}, False)])
def test_export_and_sync_give_it_a_proxy_entry(cli, settings, is_proxied):
    declare(cli, **settings)
    assert ('"proxy"' in cli("export", "cursor").out) == is_proxied
    cli("sync", "cursor")
    assert ('"proxy"' in (cli.user_home / ".cursor" / "mcp.json").read_text("utf-8")) == is_proxied


def test_a_lazy_and_shared_server_starts_once_for_all_callers(cli, log):
    behave(cli, log)
    declare(cli, shared=True)
    with proxy(cli) as client:
        client.call("echo")
    wait_until(lambda: not psutil.pid_exists(pids(log)[0]), "the server to end")
    with proxy(cli) as first, proxy(cli) as second, Wire(cli.start(*GATEWAY)) as gateway:
        assert first.names() == second.names() == ["echo", "other"]
        assert gateway.names("mcp_s_") == ["mcp_s_echo", "mcp_s_other"]
        assert len(pids(log)) == 1
        for result in (first.call("echo"), second.call("echo"), gateway.call("mcp_s_echo")):
            assert "content" in result
            assert not result.get("isError")
        assert len(pids(log)) == 2
    wait_until(lambda: not psutil.pid_exists(pids(log)[1]), "the server to end")
