"""What the manager shows of one server."""

from collections.abc import Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from mcpctl import masking
from mcpctl.base.frozen import frozen
from mcpctl.base.text import to_json
from mcpctl.client.status import Status
from mcpctl.config.model import Server
from mcpctl.services.calls.gated_calls import ResourcesAndPrompts
from mcpctl.services.describe_servers import Summary
from mcpctl.tools.schema.summary import Shape, of_prompt
from mcpctl.tools.search import Index
from mcpctl.tui.plain_text import plain
from mcpctl.ui.messages import position
from mcpctl.ui.views.catalog import annotations, first_line

COLUMNS = ("Server", "State", "Transport", "Required", "Login", "Tools")
WELCOME = """No servers yet.

  a                    add one
  /mcp import          see what your other clients have
  /mcp add stdio git uvx mcp-server-git
  /mcp add http docs https://example.com/mcp"""

# Each state has its own symbol, so that it can be told apart without colour.
_STATES = {
    "connected": ("● connected", "green"),
    "connecting": ("◌ connecting", "yellow"),
    "failed": ("✗ failed", "red"),
    "auth-required": ("! login needed", "yellow"),
    "disabled": ("- disabled", "dim"),
    "gateway": ("= gateway", "dim"),
    "not-started": ("○ not connected", ""),
}


@frozen
class Item:
    """A tool, a resource or a prompt."""

    name: str
    about: str
    heading: str
    definition: dict[str, Any]
    is_on: bool = True

    @property
    def text(self) -> Text:
        rest = {key: value for key, value in self.definition.items() if key not in ("name", "description")}
        return Text("\n\n").join(
            [plain(self.heading, "bold"), plain(self.about), plain(to_json(rest), "dim")]
        )


def row(summary: Summary, status: Status | None, state: str) -> list[Text]:
    server = summary.server
    return [
        plain(server.name.replace("\n", " "), "bold"),
        Text(*_STATES[state]),
        Text(status.transport if status else server.transport_name),
        Text("yes" if server.required else ""),
        Text({"oauth": "logged in", "not-logged-in": "no"}.get(summary.auth or "", summary.auth or "")),
        Text(str(len(status.tools)) if status and status.protocol else "", justify="right"),
    ]


def overview(summary: Summary, status: Status | None) -> Table:
    server, error = summary.server, status.error if status else None
    facts = {
        "Error": error.message if error else server.problem and server.problem.message,
        "Stderr": error and error.stderr,
        "Hint": error.hint if error else server.problem and server.problem.hint,
        "Target": summary.target,
        "Protocol": status and " ".join(filter(None, [status.protocol, status.note and f"({status.note})"])),
        "Timeouts": str(server.timeouts),
        "Source": position(server.origin.locate()),
        "Warnings": status and "\n".join(warning.message for warning in status.warnings),
    }
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, fact in facts.items():
        if fact:
            grid.add_row(label, plain(masking.mask(str(fact)), "red" if label == "Error" else ""))
    return grid


def items(
    kind: str, server: Server, status: Status | None, listing: ResourcesAndPrompts | None
) -> list[Item]:
    if kind == "tools":
        return [
            Item(
                tool.own_name,
                tool.description.strip(),
                f"{tool.own_name}({Shape.of(tool.definition['inputSchema']).parameters()}){annotations(tool)}",
                tool.definition,
                server.offers(tool.own_name),
            )
            for tool in (status.listed if status else ())
        ]
    found = listing.items if listing else {}
    if kind == "prompts":
        return [
            Item(
                p["name"],
                first_line(p.get("description")),
                f"{p['name']}({Shape.of(of_prompt(p)).parameters()})",
                p,
            )
            for p in found.get("prompts", ())
        ]
    resources = [
        (r, str(r.get("uri") or r.get("uriTemplate")))
        for r in (*found.get("resources", ()), *found.get("resourceTemplates", ()))
    ]
    return [Item(str(r.get("name") or uri), first_line(r.get("description")), uri, r) for r, uri in resources]


def matching(listed: Sequence[Item], query: str) -> list[Item]:
    if not query.strip():
        return list(listed)
    return Index((item, item.name, {"description": item.about, "inputSchema": {}}) for item in listed).search(
        query
    )
