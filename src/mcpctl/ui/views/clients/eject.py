"""Views of what `sync --eject` did, or would do."""

from mcpctl.base import text
from mcpctl.base.paths import display_path
from mcpctl.base.text import Json
from mcpctl.config.editing import entry_keys
from mcpctl.services.sync.exporting.eject import Ejected
from mcpctl.ui import messages
from mcpctl.ui.output import Stream, Styled
from mcpctl.ui.views import json as json_view


def _label(key: str) -> str:
    name, folder = entry_keys.split(key)
    return f"{name} in {folder}" if folder else name


def plan(stream: Stream, done: Ejected, *, with_diffs: bool) -> None:
    for client in done.clients:
        verdict = (
            f"{text.count(len(client.servers), 'server')} without the proxy"
            if client.servers
            else "no entry changes"
        )
        stream.message(
            Styled(client.name, "name"),
            Styled(f"  {display_path(client.file)}", "dim"),
            f"  {verdict}",
            indent=4,
        )
        for key, each in client.servers.items():
            name = Styled(_label(key), "name")
            for lost in each.lost_restrictions:
                stream.message(
                    "  ", Styled("!", "warn"), " ", name, Styled(f"  loses {lost}", "warn"), indent=6
                )
            for note in each.notes:
                stream.message("    ", name, f"  {note}", indent=6)
        if with_diffs and client.change:
            messages.diff(stream, messages.diff_lines(client.change))


def variables(stream: Stream, done: Ejected) -> None:
    if done.variables:
        stream.message("Set these variables where the clients start, before you uninstall mcpctl:")
    with stream.showing_data():
        for name, each in sorted(done.variables.items()):
            stream.message("  ", Styled(name, "name"), Styled(f"  {each.origin}", "dim"), indent=6)


def document(done: Ejected, *, dry_run: bool) -> Json:
    clients = [
        {
            "client": client.name,
            "file": str(client.file),
            "servers": {
                _label(key): "changed" if each.entry else "removed" for key, each in client.servers.items()
            },
            "lost_restrictions": {
                _label(key): each.lost_restrictions
                for key, each in client.servers.items()
                if each.lost_restrictions
            },
            "notes": {_label(key): each.notes for key, each in client.servers.items() if each.notes},
            "variables": sorted({name for each in client.servers.values() for name in each.variables}),
            **({"diff": "\n".join(messages.diff_lines(client.change))} if dry_run and client.change else {}),
        }
        for client in done.clients
    ]
    return {
        "ok": done.ok,
        "dry_run": dry_run,
        "clients": clients,
        "variables": sorted(done.variables),
        "unlinked": [each.name for each in done.clients if each.was_linked and each.change and not dry_run],
        "diagnostics": [json_view.diagnostic(found) for found in done.diagnostics],
    }
