"""Following a server's changes: on the standing GET stream, and through `subscriptions/listen`."""

import asyncio
import os

from mcpctl.base.paths import Paths
from mcpctl.config.load import load
from mcpctl.services.calls.live_catalog import LiveCatalog
from support.fakes import always, either, event_bytes, fake, on, sent
from support.harness import DEADLINE, wait_until
from support.servers.fake import ACKNOWLEDGED, MODERN, TOOLS_CHANGED, tool

LISTEN = "subscriptions/listen"
CHANGING = {"capabilities": {"tools": {"listChanged": True}}}
GROWN = [tool("echo"), tool("grown")]


def streaming(*first):
    """Sends these events, and then those in the server's outbox, until a None."""

    def act(handler, _seen):
        handler.stream(*first)
        handler.wfile.writelines(iter(handler.server.outbox.get, None))
        return True

    return act


def grow(server, *events):
    server.brain.pages = {"first": {"tools": GROWN}}
    for event in events:
        server.outbox.put(event and event_bytes(event))


def test_the_gateway_follows_changes_and_listens_again_when_a_stream_ends(web, gateway, tmp_path):
    def new(intercept):
        return web(intercept, protocol=MODERN, **CHANGING)

    def reconnected(handler, seen):
        return seen.headers["Last-Event-ID"] == "7" and handler.stream(TOOLS_CHANGED, keep_open=True)

    listening = on(LISTEN, streaming(ACKNOWLEDGED))
    remote = {
        "get": web(on("GET", streaming()), **CHANGING),
        "get-ends": web(on("GET", either(reconnected, streaming("id: 7\nretry: 10\ndata:\n\n"))), **CHANGING),
        "get-busy": web(either(on("GET", always(503), times=1), on("GET", streaming())), **CHANGING),
        "sse": web(sse=405, **CHANGING),
        "listen": new(listening),
        "listen-ends": new(listening),
        "listen-busy": new(either(on(LISTEN, always(503), times=1), listening)),
    }
    local = {
        f"stdio-{ending}": fake(
            protocol=MODERN, subscriptions=ending, then_tools=GROWN, log=tmp_path / ending, **CHANGING
        )
        for ending in ("kept", "answered", "cancelled")
    }
    without = {"no-get": web(**CHANGING), "no-listen": new(None)}
    with gateway(remote | local | without) as client:
        assert not [name for name in client.names() if name.endswith("grown")]
        for name in remote | local | without:
            assert client.text(f"mcp_{name}_echo") == "{}"
        for name, server in remote.items():
            grow(server, None if name.endswith("-ends") else TOOLS_CHANGED)
        expected = {f"mcp_{name}_grown" for name in remote | local}
        wait_until(lambda: client.count("tools/list_changed"), "a notice")
        told = client.count("tools/list_changed")
        while missing := expected - set(client.names()):
            wait_until(lambda told=told: client.count("tools/list_changed") > told, missing)
            told = client.count("tools/list_changed")
    assert [len(sent(tmp_path / ending, LISTEN)) for ending in ("kept", "answered", "cancelled")] == [1, 2, 2]
    assert sent(tmp_path / "kept", LISTEN)[0]["params"]["notifications"] == {"toolsListChanged": True}
    assert remote["listen"].steps[:3] == ["server/discover", LISTEN, "tools/list"]
    assert "GET" not in remote["listen"].steps
    assert remote["get"].requests("GET")[0].headers["Mcp-Session-Id"]
    assert (without["no-get"].steps.count("GET"), without["no-listen"].steps.count(LISTEN)) == (1, 1)
    assert "no-listen: changes to its tools cannot be followed" in client.err


def test_the_manager_follows_a_subscription(cli, web, monkeypatch):
    from mcpctl.tui.app import Manager

    server = web(on(LISTEN, streaming(ACKNOWLEDGED)), protocol=MODERN, **CHANGING)
    cli.servers(s={"url": server.url})
    monkeypatch.setattr(os, "environ", dict(cli.env))
    monkeypatch.chdir(cli.workspace)

    async def sees(app, text):
        while text not in app.export_screenshot():
            await asyncio.sleep(0.1)

    async def main():
        async with (
            LiveCatalog(load(Paths.find()), None) as catalog,
            Manager(catalog).run_test() as pilot,
            asyncio.timeout(DEADLINE),
        ):
            await pilot.press("enter")
            await sees(pilot.app, "echo")
            grow(server, TOOLS_CHANGED)
            await sees(pilot.app, "grown")

    asyncio.run(main())
    assert server.steps.count(LISTEN) == 1
