import asyncio
import html
import os
import re
from contextlib import asynccontextmanager

import pytest

from mcpctl.base.paths import Paths
from mcpctl.base.processes import child
from mcpctl.config.load import load
from mcpctl.services.calls.live_catalog import LiveCatalog
from mcpctl.tui.app import Manager
from support.fakes import HANG, fake, methods, pids
from support.harness import DEADLINE, is_running, posix_only, wait_until
from support.oauth import Browser, Guard
from support.servers.fake import tool
from support.terminal import Terminal


class User:
    def __init__(self, pilot):
        self.press = pilot.press
        self._app = pilot.app

    @property
    def screen(self):
        """What is drawn, taken from the app's own screenshot."""
        cells = re.findall(
            r'<text class="[^"]*-r\d+"[^>]* y="([\d.]+)"[^>]*>([^<]*)', self._app.export_screenshot()
        )
        lines = {}
        for y, text in cells:
            lines[y] = lines.get(y, "") + " " + html.unescape(text)
        return "\n".join(" ".join(line.split()) for line in lines.values())

    async def until(self, condition):
        async with asyncio.timeout(DEADLINE):
            while not condition():
                await asyncio.sleep(0.05)

    async def sees(self, *texts):
        try:
            await self.until(lambda: all(text in screen for screen in [self.screen] for text in texts))
        except TimeoutError:
            pytest.fail(f"{texts} never appeared in:\n{self.screen}")

    async def enter(self, line):
        """Paste a line into the focused field, and press Enter."""
        self._app.focused.insert_text_at_cursor(line)
        await self.press("enter")

    async def command(self, line):
        await self.press("slash")
        await self.enter(line)


@pytest.fixture
def manager(cli, monkeypatch):
    """Runs a test's steps against the app, in the scratch home, at 80x24."""
    monkeypatch.setattr(os, "environ", dict(cli.env))
    monkeypatch.chdir(cli.workspace)

    @asynccontextmanager
    async def opened():
        async with (
            LiveCatalog(load(Paths.find()), None) as live_catalog,
            Manager(live_catalog).run_test(size=(80, 24), notifications=True) as pilot,
        ):
            yield User(pilot)

    def run(steps):
        async def main():
            async with opened() as user:
                await steps(user)
            # As the command does in `processes.finish`. It waits only for those that the manager has stopped.
            await asyncio.gather(*(each.stopping for each in child.running - earlier if each.stopping))

        earlier = set(child.running)
        asyncio.run(main())

    return run


def test_states_details_and_a_hanging_server(cli, manager, log):
    crash = fake({"env": {"TOKEN": "s3cret-value"}}, stderr="[red]no $TOKEN\n", exit=3)
    cli.servers(a=crash, hang=fake({"required": True}, log=log, **HANG), 数据库=fake())

    async def steps(user):
        await user.sees(
            "hang ◌ connecting", "a ○ not connected", "c connect", "q quit", "connect 30 s, execute 1800 s"
        )
        await user.press("C")
        await user.sees(
            "a ✗ failed", "数据库 ● connected", "exited with status 3", "[red]no ***", "hang ◌ connecting"
        )

    manager(steps)
    assert pids(log)
    assert not any(map(is_running, pids(log)))


def test_finding_switching_and_calling_a_tool_through_the_gate(cli, manager, log):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    lists = {
        "resources/list": {"resources": [{"uri": "a://1"}]},
        "prompts/list": {"prompts": [{"name": "greet"}]},
    }
    capabilities = {"tools": {}, "resources": {}, "prompts": {}}
    tools = [tool("other"), tool("double", inputSchema=schema)]
    cli.servers(s=fake(tools=tools, results=lists, capabilities=capabilities, log=log))

    async def steps(user):
        await user.press("enter")
        await user.sees("other()")
        await user.press("e")
        await user.sees("other (off)")
        await user.press("f")
        await user.enter("doub")
        await user.sees("double(n: integer)")
        for answer, shown in (("enter", "was not approved"), ("left", '{"n": 7}')):
            await user.press("x")
            await user.sees("Call double")
            await user.press("enter")
            await user.sees('"n" must be given')
            await user.enter("7")
            await user.sees("Run it?")
            await user.press(*(["left", "left", "enter"] if answer == "left" else ["enter"]))
            await user.sees(shown)
        await user.press("escape", "escape", "3")
        await user.sees("a://1")
        await user.press("4")
        await user.sees("greet()")

    manager(steps)
    assert cli.entries()["s"]["disabled_tools"] == ["other"]
    assert (methods(log).count("tools/call"), len(pids(log))) == (1, 1)


def test_the_command_line_and_the_first_server(cli, manager):
    cli.write(cli.user_home / ".cursor" / "mcp.json", '{"mcpServers": {"c": {"command": "sh"}}}')

    async def steps(user):
        await user.sees("No servers yet", "/mcp import")
        await user.command('add stdio a sh -c "echo hi"')
        await user.sees('sh -c "echo hi"' if os.name == "nt" else "sh -c 'echo hi'")
        await user.command("/mcp add sse b https://mcp.test/sse")
        await user.sees("b ○ not connected sse")
        await user.command("disable b")
        await user.sees("b - disabled")
        await user.command("import cursor")
        await user.sees("c added")
        await user.press("enter")
        await user.sees("c ○ not connected")
        await user.command("validate")
        await user.sees("3 servers checked, no problems found")
        await user.press("escape", "a")
        await user.sees("Add a server")
        await user.press("d", "tab")
        await user.enter("https://mcp.test/mcp")
        await user.sees("d ○ not connected http")
        await user.press("d")
        await user.sees('Remove "a"')
        await user.press("left", "enter")
        await user.until(lambda: "a" not in cli.entries())
        await user.command("enabel b")
        await user.sees('"enable"?')

    manager(steps)
    assert list(cli.entries()) == ["b", "c", "d"]


def test_a_gateway_to_the_same_servers_is_shown_as_one(cli, manager):
    cli.servers(all={"command": "mcpctl", "args": ["serve", "--gateway"]})

    async def steps(user):
        await user.sees("all = gateway")
        await user.press("c")
        await user.sees("is a gateway to these")
        await user.press("e")
        await user.sees("all - disabled")

    manager(steps)


def test_a_dialog_is_not_covered_by_an_earlier_message(cli, manager):
    async def steps(user):
        await user.command("enabel b")
        await user.sees('"enable"?')
        await user.press("a")
        await user.sees("Add a server")
        assert '"enable"?' not in user.screen

    manager(steps)


def test_an_outside_edit_waits_for_a_reload_and_a_broken_one_keeps_what_runs(cli, manager, log):
    running = fake({"required": True}, log=log)
    cli.servers(a=running)

    async def steps(user):
        await user.sees("a ● connected")
        cli.write(cli.config, "{")
        await user.sees("reload pending")
        await user.press("r")
        await user.sees("The reload failed")
        await user.press("enter")
        cli.servers(a=running, b=fake())
        await user.sees("reload pending", "a ● connected")
        await user.press("r")
        await user.sees("a ● connected", "b ○ not connected")
        assert "reload pending" not in user.screen

    manager(steps)
    assert len(pids(log)) == 1


@posix_only
def test_login_and_logout(cli, manager, web, provider):
    cli.servers(docs={"url": web(Guard(provider)).url, "required": True})
    opened = cli.root / "url"
    script = cli.write(
        cli.root / "browser", f'#!/bin/sh\nprintf %s "$1" > {opened}.new && mv {opened}.new {opened}'
    )
    script.chmod(0o700)
    os.environ |= {"BROWSER": str(script), "MCPCTL_NO_KEYRING": "1"}

    async def steps(user):
        await user.sees("! login needed")
        await user.press("l")
        await user.until(opened.exists)
        await asyncio.to_thread(Browser().approve, opened.read_text("utf-8"))
        await user.sees("● connected", "logged in")
        await user.press("o")
        await user.sees("! login needed")

    manager(steps)


def test_without_a_terminal_it_points_to_list(cli):
    assert "mcpctl list" in cli("manage", code=2).err


def test_it_says_when_clients_are_behind_and_syncs_them(cli, manager):
    cli.servers(a=fake())
    cli("sync", "cursor")

    async def steps(user):
        await user.press("e")
        await user.sees("cursor behind: press s")
        await user.press("s")
        await user.sees("a removed")
        await user.press("escape")
        await user.until(lambda: "behind" not in user.screen)

    manager(steps)
    cli("sync", "--check")


def test_the_keys_are_shown_and_y_and_n_answer(cli, manager):
    cli.servers(a=fake(), b=fake())

    async def steps(user):
        await user.press("question_mark")
        await user.sees("answer a question")
        await user.press("escape")
        for answer in "ny":
            await user.press("d")
            await user.sees("y: remove, n: keep")
            assert "a" in cli.entries()
            await user.press(answer)
            await user.until(lambda: "n: keep" not in user.screen)
        await user.until(lambda: "a" not in cli.entries())

    manager(steps)


def test_the_table_of_servers_by_clients(cli, manager):
    cli.servers(git={"command": "git"})
    cli("sync", "cursor", "codex")
    cli("disable", "git", "--client", "codex")

    async def steps(user):
        await user.sees("clients")
        await user.press("t")
        await user.sees("SERVER codex cursor", "git removed same")

    manager(steps)


@posix_only
def test_quitting_the_real_command_leaves_no_hanging_server(cli, log):
    cli.servers(hang=fake({"required": True}, log=log, **HANG))
    with Terminal(cli, "manage") as terminal:
        terminal.expect("connecting")
        started = wait_until(lambda: pids(log), "the server's start")
        terminal.type("q")
        assert terminal.finish() == 0
    assert not any(map(is_running, started))
