"""Views of what `sync` did, or would do."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mcpctl.base import text
from mcpctl.base.paths import display_path
from mcpctl.config.editing import entry_keys
from mcpctl.services.sync.sync_clients import Synced, SyncedClient
from mcpctl.ui import messages
from mcpctl.ui.output import Span, Stream, Styled
from mcpctl.ui.views import json as json_view

_MARKS = {
    "added": Styled("+", "good"),
    "changed": Styled("~", "good"),
    "removed": Styled("-", "warn"),
    "conflict": Styled("✗", "bad"),
}
_STYLES = {
    "same": "dim",
    "left-out": "dim",
    "off": "dim",
    "rejected": "bad",
    "conflict": "bad",
    "error": "bad",
}


def found(stream: Stream, files: Mapping[str, Path]) -> None:
    if files:
        stream.table(
            [[Styled(name, "name"), display_path(path)] for name, path in files.items()],
            header=["CLIENT", "FILE"],
        )


def changes(stream: Stream, done: Synced, *, dry_run: bool) -> None:
    for client in done.clients:
        listed = {name: state for name, state in client.plan.states.items() if state in _MARKS}
        same = sum(state == "same" for state in client.plan.states.values())
        verdict = (
            "not synced"
            if client.change is None
            else "not loaded by the client"
            if client.is_rejected
            else ""
            if listed
            else f"in step, {text.count(same, 'server')}"
        )
        file = display_path(client.file) if client.file else ""
        stream.message(Styled(client.name, "name"), Styled(f"  {file}", "dim"), f"  {verdict}", indent=4)
        for name, state in listed.items():
            remark = Styled(_remark(client, name, state), "dim")
            label = client.label(name)
            theirs, folder = entry_keys.split(name)
            said = (
                f'  {state} as "{theirs}"' if client.our_names.get(name, theirs) != theirs else f"  {state}"
            )
            said += f" for {display_path(Path(folder))}" if folder and name in client.our_names else ""
            stream.message("  ", _MARKS[state], " ", Styled(label, "name"), said, remark, indent=6)
        if client.tags:
            stream.message(
                "  ", Styled(f"only the servers tagged {' or '.join(client.tags)}", "dim"), indent=4
            )
        if off := ", ".join(map(client.label, client.off)):
            stream.message("  ", Styled(f"off in {client.name}, by its own list: {off}", "dim"), indent=4)
        if dry_run and client.change:
            messages.diff(stream, messages.diff_lines(client.change))


def _remark(client: SyncedClient, name: str, state: str) -> str:
    if (desired := client.desired.get(name)) is None or state == "conflict":
        return ""
    if desired.entry is None:
        keys = ", ".join(client.plan.lost_keys.get(name, ()))
        lost = f"; its own {keys} may be secret, so only the backup has that" if keys else ""
        why = desired.withheld or f"it is disabled and {client.name} cannot turn it off"
        return f", as {why}{lost}"
    through = f", through mcpctl proxy: {desired.proxy_reason}" if desired.proxy_reason else ""
    if keys := ", ".join(client.plan.lost_approvals.get(name, ())):
        through += f"; its {keys} is dropped, as the command or host has changed"
    return through + "".join(f"; {client.name} cannot express {lost}" for lost in desired.lost)


def table(stream: Stream, done: Synced, columns: int | None = None) -> None:
    """Servers by clients. Those that do not fit the terminal go into a further table."""
    cells = {client.name: _cells(client) for client in done.clients}
    names = list(dict.fromkeys(name for column in cells.values() for name in column))
    widths = {name: max(map(len, [name, "error", *column.values()])) + 2 for name, column in cells.items()}
    room = (columns or stream.columns or 80) - max(map(text.width, ["SERVER", *names]))
    groups: list[list[SyncedClient]] = [[]]
    for client in done.clients:
        if groups[-1] and sum(widths[each.name] for each in (*groups[-1], client)) > room:
            groups.append([])
        groups[-1].append(client)
    if not names:
        groups.clear()
    for group in groups:
        if group is not groups[0]:
            stream.line()
        header: list[Span] = [
            Styled(title, "dim") for title in ("SERVER", *(client.name for client in group))
        ]
        stream.table(
            [
                header,
                *(
                    [
                        Styled(name, "name"),
                        *(_cell(client, cells[client.name].get(name, "-")) for client in group),
                    ]
                    for name in names
                ),
            ]
        )
    for client in done.clients:
        if client.tags:
            stream.message(Styled(f"{client.name} gets the servers tagged {' or '.join(client.tags)}", "dim"))
        for key, ours in client.our_names.items():
            if folder := entry_keys.split(key)[1]:
                where = display_path(Path(folder))
                stream.message(Styled(f"{ours} belongs to {client.name}'s project {where}", "dim"), indent=2)
        if others := client.plan.others:
            stream.message(Styled(f"{client.name} also has, not from sync: {', '.join(others)}", "dim"))


def _cells(client: SyncedClient) -> dict[str, str]:
    off = {*client.off, *(key for key, each in client.desired.items() if each.withheld)}

    def word(key: str, state: str) -> str:
        if state in ("same", "left-out") and key in off:
            return "off"
        return "rejected" if state == "same" and client.is_rejected else state

    return {client.label(key): word(key, state) for key, state in client.plan.states.items()}


def _cell(client: SyncedClient, word: str) -> Styled:
    word = "error" if client.change is None else word
    return Styled(word, _STYLES.get(word, "warn"))


def document(done: Synced, *, with_diffs: bool) -> dict[str, Any]:
    clients = [
        {
            "client": client.name,
            "file": client.file and str(client.file),
            "servers": client.states,
            "names": {
                ours: theirs
                for key, ours in client.our_names.items()
                if ours != (theirs := entry_keys.name_in(key))
            },
            "projects": {
                ours: folder for key, ours in client.our_names.items() if (folder := entry_keys.split(key)[1])
            },
            "withheld": {
                client.label(key): each.withheld for key, each in client.desired.items() if each.withheld
            },
            "proxied": {
                client.label(name): each.proxy_reason
                for name, each in client.desired.items()
                if each.proxy_reason
            },
            "off": [client.label(name) for name in client.off],
            "tags": list(client.tags),
            "other_servers": client.plan.others,
            "backup": client.change and client.change.backup and str(client.change.backup),
            **(
                {"diff": "\n".join(messages.diff_lines(client.change))}
                if with_diffs and client.change
                else {}
            ),
        }
        for client in done.clients
    ]
    return {"clients": clients, "diagnostics": [json_view.diagnostic(found) for found in done.diagnostics]}
