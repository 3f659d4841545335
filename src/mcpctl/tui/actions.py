"""What the manager's keys and commands do. Each runs in the background, so the screen never waits for it."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from mcpctl.base.async_helpers import in_daemon_thread
from mcpctl.base.paths import codewhale_is_installed
from mcpctl.client import sdk_import
from mcpctl.config.editing import edit, new_entry
from mcpctl.config.model import Server
from mcpctl.errors import Code, McpctlError
from mcpctl.services.calls.gated_calls import ResourcesAndPrompts
from mcpctl.services.calls.live_catalog import LiveCatalog
from mcpctl.services.sync import reminder
from mcpctl.tools import results
from mcpctl.tui import commands, prompts
from mcpctl.tui.details import Item
from mcpctl.tui.dialogs import Choice, Form
from mcpctl.tui.plain_text import plain

if TYPE_CHECKING:
    from textual.app import App

_LOGIN_SECONDS = 900
_NEW_SERVER = {
    "properties": {
        "name": {"type": "string", "description": "Its tools will be called mcp_NAME_TOOL"},
        "target": {"type": "string", "description": "A command line, or a URL"},
    },
    "required": ["name", "target"],
}


class Actions:
    def __init__(self, app: "App[Any]", live_catalog: LiveCatalog, redraw: Callable[[], None]) -> None:
        self.connecting: set[str] = set()
        self.listings: dict[str, ResourcesAndPrompts] = {}
        # The linked clients that the server files have moved ahead of.
        self.behind: list[str] = []
        self._app = app
        self._live_catalog = live_catalog
        self._redraw = redraw
        self._handlers = prompts.handlers(app)

    def toast(self, message: str) -> None:
        self._app.notify(plain(message).plain, markup=False, timeout=3)

    async def connect(self, servers: Sequence[Server]) -> None:
        async def connect_one(server: Server) -> None:
            try:
                (status,) = await self._live_catalog.connect([server])
            finally:
                self.connecting.discard(server.name)
                self._redraw()
            if not status.error:
                await self.list_resources_and_prompts(server)
            elif status.error.code in (Code.DISABLED, Code.BACKING_OFF):
                self.toast(status.error.message)

        gateways = self._live_catalog.own_gateways & {server.name for server in servers}
        for name in gateways:
            self.toast(f'"{name}" is a gateway to these same servers, so it is not started here.')
        skipped = self.connecting | gateways
        fresh = [server for server in servers if server.name not in skipped]
        self.connecting |= {server.name for server in fresh}
        self._redraw()
        await asyncio.gather(*map(connect_one, fresh))

    async def list_resources_and_prompts(self, server: Server) -> None:
        caller = self._live_catalog.caller
        # List only what needs no approval, so that connecting never opens a prompt or shows a refusal.
        kinds = caller.allowed_kinds(["resources", "resourceTemplates", "prompts"])
        (self.listings[server.name],) = await caller.list_resources_and_prompts(
            [server], kinds, self._handlers, keep_open=True
        )
        self._redraw()

    async def reload(self) -> None:
        try:
            self._live_catalog.reload()
        except McpctlError as error:
            await self._show("The reload failed; the servers stay as they were", error.describe())
            return
        self.listings = {
            name: listing for name, listing in self.listings.items() if name in self._live_catalog.statuses
        }
        await self.look_at_clients()
        await self.connect(
            [s for s in self._live_catalog.servers if s.required and not self._live_catalog.is_open(s.name)]
        )

    async def look_at_clients(self) -> None:
        def behind() -> list[str]:
            return sorted(
                {name for project in (False, True) for name in reminder.behind(paths, project=project)}
            )

        paths = self._live_catalog.config.paths
        self.behind = await in_daemon_thread(behind)
        self._redraw()

    async def _show(self, title: str, body: str, *, masked: bool = True) -> None:
        await prompts.ask(self._app, Choice(title, plain(body, masked=masked)))

    async def command(self, verb: str, words: list[str]) -> None:
        config = self._live_catalog.config
        if verb == "connect":
            await self.connect(config.select(words) if words else self._live_catalog.servers)
            return
        if verb in ("login", "logout"):
            await self._login_or_logout(
                verb, config.server(words[0]), new_entry.scopes(w for w in words[1:] if w != "--scope")
            )
        elif verb != "reload":
            if verb == "remove":
                question = f'Remove "{config.server(words[0]).name}", and forget its login?'
                if (
                    await prompts.ask(self._app, Choice("Remove", plain(question), "remove", "keep"))
                    != "remove"
                ):
                    return
            outcome = await in_daemon_thread(lambda: commands.run(config, verb, words))
            if outcome.is_long:
                await self._show(f"/mcp {verb}", outcome.text)
            else:
                self.toast(outcome.text)
        if verb not in ("validate", "clients"):
            await self.reload()
        if verb == "login":
            await self.connect([self._live_catalog.config.server(words[0])])

    async def add(self) -> None:
        def check(values: dict[str, Any]) -> None:
            edit.check_name(values["name"])
            new_entry.entry(new_entry.split(values["target"]), {})

        if values := await prompts.ask(self._app, Form("Add a server", plain(""), _NEW_SERVER, check)):
            words, config = new_entry.split(values["target"]), self._live_catalog.config
            self.toast((await in_daemon_thread(lambda: commands.add(config, values["name"], words))).text)
            await self.reload()

    async def _login_or_logout(self, verb: str, server: Server, scopes: list[str]) -> None:
        await asyncio.to_thread(sdk_import.load)
        from mcpctl.services.auth import login as login_service
        from mcpctl.services.auth.logout import logout

        config, task = self._live_catalog.config, asyncio.current_task()
        assert task
        if verb == "login":
            await login_service.login(
                config,
                server,
                prompts.ManagerLoginPrompts(self._app, task),
                scopes=scopes,
                timeout=_LOGIN_SECONDS,
            )
            note = " Codewhale keeps a login of its own." if codewhale_is_installed() else ""
            self.toast(f"Logged in to {server.name}.{note}")
            return
        done = await logout(config, server)
        revoked = f"not revoked: {done.not_revoked_because}" if done.not_revoked_because else "revoked"
        self.toast(f"The login is deleted, and {revoked}." if done.deleted else "There was no login.")

    async def call(self, server: Server, item: Item) -> None:
        caller = self._live_catalog.caller
        tool = await caller.find(server.name, item.name)
        given = await prompts.ask(
            self._app, Form(f"Call {item.name}", plain(item.about), tool.definition["inputSchema"])
        )
        if given is not None:
            result = await self._live_catalog.caller.call(tool, given, self._handlers)
            parts = [
                p if isinstance(p, str) else f"[{p.media_type}, {len(p.data):,} bytes]"
                for p in results.of_call(result)
            ]
            title = f"{item.name} {'failed' if result.get('isError') is True else 'returned'}"
            await self._show(title, results.joined(parts), masked=False)
