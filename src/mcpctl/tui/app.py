"""`mcpctl manage`: the screen, its keys, and keeping it in step with the servers."""

from collections.abc import Coroutine
from typing import Any, ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import DataTable, Input, OptionList, Static, Tab, Tabs

from mcpctl import masking
from mcpctl.base import journal
from mcpctl.base.paths import display_path
from mcpctl.client.status import Status
from mcpctl.config.model import Server
from mcpctl.masking import bugs
from mcpctl.services.calls.live_catalog import LiveCatalog
from mcpctl.services.describe_servers import Summary, summarise
from mcpctl.tui import commands, details
from mcpctl.tui.actions import Actions
from mcpctl.tui.details import Item
from mcpctl.tui.dialogs import Choice
from mcpctl.tui.plain_text import plain

_TABS = ("overview", "tools", "resources", "prompts")
_POLL_SECONDS = 0.5
_KEYS = [
    Binding("c", "connect", "connect"),
    Binding("C", "connect_all", "all"),
    Binding("e", "switch", "on/off"),
    Binding("a", "add", "add"),
    Binding("d", "on_server('remove')", "remove"),
    Binding("l", "on_server('login')", "login"),
    Binding("o", "on_server('logout')", "logout"),
    Binding("r", "reload", "reload"),
    Binding("s", "sync", "sync"),
    Binding("t", "clients", "clients"),
    Binding("1", "show('overview')", "tabs", key_display="1-4"),
    Binding("f", "find", "find"),
    Binding("x", "call", "call tool"),
    Binding("slash", "command", "command", key_display="/"),
    Binding("question_mark", "keys", "keys", key_display="?"),
    Binding("q", "quit", "quit"),
]
_MEANINGS = {
    "↑ ↓": "choose a server, or an item",
    "enter": "connect and show its tools; on a tool, call it",
    "c, C": "connect this server, or all enabled ones",
    "1-4": "overview, tools, resources, prompts",
    "f": "find in the open list",
    "x": "call the chosen tool",
    "e": "turn the server, or the chosen tool, on or off",
    "a, d": "add a server, or remove this one",
    "l, o": "log in, or log out",
    "r": "read the files again",
    "s, t": "sync the linked clients, or show which has which server",
    "/": "type a command, such as /mcp import cursor",
    "y, n": "answer a question",
    "esc": "go back, or close a dialog",
    "q": "quit",
}


class Manager(App[None]):
    CSS_PATH = "manager.tcss"
    TITLE = "mcpctl"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        *_KEYS,
        *(Binding(str(number), f"show('{tab}')") for number, tab in enumerate(_TABS[1:], 2)),
        Binding("escape", "leave"),
        Binding("ctrl+c", "quit", priority=True),
    ]

    def __init__(self, live_catalog: LiveCatalog) -> None:
        super().__init__()
        self._live_catalog = live_catalog
        self._actions = Actions(self, live_catalog, self._redraw_soon)
        self._summaries: dict[str, Summary] = {}
        self._items: list[Item] = []
        self._drawn: object = None
        self._is_redraw_due = False
        live_catalog.on_change = self._redraw_soon

    def compose(self) -> ComposeResult:
        self._header, self._overview, self._schema = (
            Static(id="header"),
            Static(id="about"),
            Static(id="schema"),
        )
        self._table: DataTable[Text] = DataTable(
            id="servers", cursor_type="row", cursor_foreground_priority="renderable"
        )
        self._tabs = Tabs(*(Tab(tab.title(), id=tab) for tab in _TABS))
        self._tabs.can_focus = False
        self._find = Input(placeholder="f to find", id="find", compact=True)
        self._list = OptionList(id="items", compact=True)
        self._command = Input(id="command", compact=True, select_on_focus=False)
        self._overview_pane = VerticalScroll(self._overview, id="overview-pane")
        self._items_pane = Horizontal(
            Vertical(self._find, self._list, id="left"), VerticalScroll(self._schema, id="right")
        )
        # No-break spaces keep each key on one line with its label.
        keys = [
            Text.assemble((key.key_display or key.key, "bold"), f"\xa0{key.description}".replace(" ", "\xa0"))
            for key in _KEYS
        ]
        yield from (
            self._header,
            self._table,
            self._tabs,
            self._overview_pane,
            self._items_pane,
            self._command,
        )
        yield Static(Text("\n").join(Text("  ").join(half) for half in (keys[:8], keys[8:])), id="keys")

    def on_mount(self) -> None:
        self._command.display = False
        self._redraw()
        self._table.focus()
        self.set_interval(_POLL_SECONDS, self._redraw)
        self._start(self._actions.look_at_clients())
        self._start(
            self._actions.connect([server for server in self._live_catalog.servers if server.required])
        )
        for notice in self._live_catalog.config.notices:
            self.warn("; ".join(filter(None, [notice.message, notice.hint])))

    def _start(self, job: Coroutine[Any, Any, None]) -> None:
        async def guarded() -> None:
            try:
                await job
                journal.commit()
            except Exception as error:  # Textual's traceback would show locals, secrets included
                journal.roll_back()
                message = bugs.as_error(error).describe()
                self.notify(plain(masking.mask(message)).plain, severity="error", markup=False, timeout=10)

        # An earlier job's toast would cover the buttons of this one's dialog.
        self.clear_notifications()
        self.run_worker(guarded())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Disable the manager's keys while a dialog is open."""
        return len(self.screen_stack) == 1 or action in ("quit", "focus_next", "focus_previous")

    @property
    def _server(self) -> Server | None:
        servers = list(self._live_catalog.config.servers.values())
        return servers[self._table.cursor_row] if 0 <= self._table.cursor_row < len(servers) else None

    @property
    def _item(self) -> Item | None:
        at = self._list.highlighted
        return self._items[at] if at is not None and at < len(self._items) else None

    def _state(self, server: Server, status: Status | None) -> str:
        if not server.enabled:
            return "gateway" if server.name in self._live_catalog.own_gateways else "disabled"
        if server.name in self._actions.connecting:
            return "connecting"
        if server.problem or (status and status.error):
            return status.state if status and status.error else "failed"
        return "connected" if self._live_catalog.is_open(server.name) else "not-started"

    def _redraw_soon(self) -> None:
        if self.is_running and not self._is_redraw_due:
            self._is_redraw_due = True
            self.set_timer(0.02, self._redraw)

    def _redraw(self) -> None:
        self._is_redraw_due = False
        live_catalog, config = self._live_catalog, self._live_catalog.config
        pending = Text("  reload pending: press r", "bold yellow") if live_catalog.is_stale else Text()
        if behind := self._actions.behind:
            who = ", ".join(behind) if len(behind) <= 2 else f"{len(behind)} clients"
            pending.append(f"  {who} behind: press s", "bold yellow")
        file = plain(f"  {display_path(config.files[0].path)}", "dim")
        self._header.update(Text.assemble(("mcpctl", "bold"), pending, file))
        rows = [
            (s, status := live_catalog.status_of(name), self._state(s, status))
            for name, s in config.servers.items()
        ]
        if (rows, self._actions.listings) == self._drawn:
            return
        self._drawn = rows, dict(self._actions.listings)
        selected = next(iter(list(self._summaries)[self._table.cursor_row :]), None)
        self._summaries = {server.name: summarise(server, config.paths) for server, _, _ in rows}
        cells = [details.row(self._summaries[server.name], status, state) for server, status, state in rows]
        self._table.clear(columns=True)
        # Textual widens a column only when it is idle, and keeps a cut cell that it drew before then.
        for index, title in enumerate(details.COLUMNS):
            self._table.add_column(title, width=max([len(title), *(row[index].cell_len for row in cells)]))
        self._table.add_rows(cells)
        if selected in self._summaries:
            self._table.move_cursor(row=list(self._summaries).index(selected))
        self._draw_details()

    def _draw_details(self) -> None:
        server, tab = self._server, self._tabs.active or "overview"
        self._table.display = self._tabs.display = server is not None
        self._overview_pane.display = server is None or tab == "overview"
        self._items_pane.display = not self._overview_pane.display
        if server is None or server.name not in self._summaries:
            self._overview.update(Text(details.WELCOME))
            return
        status = self._live_catalog.status_of(server.name)
        self._overview.update(details.overview(self._summaries[server.name], status))
        listed = details.items(tab, server, status, self._actions.listings.get(server.name))
        before, self._items = self._item, details.matching(listed, self._find.value)
        self._list.set_options(
            plain(i.name) if i.is_on else plain(f"{i.name} (off)", "dim") for i in self._items
        )
        names = [item.name for item in self._items]
        if before and before.name in names:
            self._list.highlighted = names.index(before.name)
        else:
            self._list.highlighted = 0 if names else None
        self._draw_item()

    def _draw_item(self) -> None:
        is_connected = self._server and self._live_catalog.is_open(self._server.name)
        self._schema.update(
            self._item.text if self._item else Text("None." if is_connected else "Press c to connect.", "dim")
        )

    def on_data_table_row_highlighted(self) -> None:
        self._draw_details()

    def on_data_table_row_selected(self) -> None:
        self.action_connect()
        self.action_show("tools")

    def on_tabs_tab_activated(self) -> None:
        self._draw_details()

    def on_option_list_option_highlighted(self) -> None:
        self._draw_item()

    def on_option_list_option_selected(self) -> None:
        self.action_call()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._find:
            self._list.highlighted = None
            self._draw_details()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        async def run(line: str) -> None:
            await self._actions.command(*commands.parse(line))

        if event.input is self._command:
            self.action_leave()
            self._start(run(event.value.replace("/mcp /mcp", "/mcp", 1).replace("/mcp mcp ", "/mcp ", 1)))
        else:
            self._list.focus()

    def action_show(self, tab: str) -> None:
        self._tabs.active = tab
        self._draw_details()
        (self._table if tab == "overview" else self._list).focus()

    def action_find(self) -> None:
        self.action_show("tools" if self._tabs.active == "overview" else self._tabs.active)
        self._find.focus()

    def action_command(self) -> None:
        self._command.display, self._command.value = True, "/mcp "
        self._command.cursor_position = len(self._command.value)
        self.screen.set_focus(self._command)

    def action_leave(self) -> None:
        self._command.display, self._find.value = False, ""
        self.screen.set_focus(self._table)

    def action_connect(self) -> None:
        self._start(self._actions.connect([self._server] if self._server else []))

    def action_connect_all(self) -> None:
        self._start(self._actions.connect(self._live_catalog.servers))

    def action_add(self) -> None:
        self._start(self._actions.add())

    def action_reload(self) -> None:
        self._start(self._actions.reload())

    def warn(self, message: str) -> None:
        self.notify(plain(message).plain, severity="warning", markup=False, timeout=10)

    def action_keys(self) -> None:
        lines = (Text.assemble((f"{key:<8}", "bold"), meaning) for key, meaning in _MEANINGS.items())
        self.push_screen(Choice("Keys", Text("\n").join(lines)))

    def action_sync(self) -> None:
        self._start(self._actions.command("sync", []))

    def action_clients(self) -> None:
        self._start(self._actions.command("clients", []))

    def action_on_server(self, verb: str) -> None:
        if self._server:
            self._start(self._actions.command(verb, [self._server.name]))

    def action_switch(self) -> None:
        """Enable or disable the selected tool if the tool list has the focus, and otherwise the server."""
        tool = self._item if self._list.has_focus and self._tabs.active == "tools" else None
        if server := self._server:
            is_on = tool.is_on if tool else server.enabled or server.name in self._live_catalog.own_gateways
            self._start(
                self._actions.command(
                    "disable" if is_on else "enable", [server.name, *([tool.name] if tool else [])]
                )
            )

    def action_call(self) -> None:
        if self._tabs.active == "tools" and self._server and self._item:
            self._start(self._actions.call(self._server, self._item))
        else:
            self.action_show("tools")
