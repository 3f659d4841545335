"""Saying what sync did not do, and the ways on from there."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from mcpctl.base import hints, text
from mcpctl.base.paths import display_path
from mcpctl.config.editing import client_file, differences, entry_keys
from mcpctl.errors import Code, Diagnostic, Location, McpctlError
from mcpctl.services.sync.links import Link
from mcpctl.services.sync.plan import Conflict
from mcpctl.services.sync.source import Source


def conflict_in(conflict: Conflict, link: Link) -> Diagnostic:
    name, client = link.our_name(conflict.name), link.client
    theirs, folder = entry_keys.split(conflict.name)
    called = "" if name == theirs else f' (as "{theirs}")'
    called += f", in the project {display_path(Path(folder))}" if folder else ""
    ours = conflict.desired and conflict.desired.normalized
    message = {
        "edited": f'server "{name}" was edited in {client}{called}',
        "deleted": f'server "{name}" was deleted in {client}{called}',
        "foreign": f'{client} has another server named "{theirs}", which sync did not write',
    }[conflict.kind]
    if ours is None:
        why = conflict.desired and conflict.desired.withheld
        message += (
            f", and {why}" if why else f", and is {'disabled' if conflict.desired else 'removed'} in mcpctl"
        )
    if conflict.kind == "foreign" and (each := conflict.desired) and each.proxy_reason and each.other_form:
        # Beside a proxy entry every field would differ, so compare the server that is behind it.
        ours = client_file.normalize_entry(each.other_form, each.dialect)
    fields = differences.between(ours, conflict.theirs) if ours and conflict.kind != "deleted" else []
    hint = "\n".join(_ways_out(conflict, link, [difference.field for difference in fields]))
    detail = "\n".join(difference.describe(client) for difference in fields)
    return Diagnostic(
        "error", Code.SYNC_CONFLICT, message, hint, name, Location(Path(link.file)), detail or None
    )


def _ways_out(conflict: Conflict, link: Link, fields: Sequence[str]) -> Iterator[str]:
    name, client, project = link.our_name(conflict.name), link.client, hints.flags(project=link.is_project)
    is_proxied = bool(conflict.desired and conflict.desired.proxy_reason)
    is_disabled = conflict.desired is not None and conflict.desired.entry is None
    if conflict.kind != "foreign":
        yield f"to keep mcpctl's: {hints.command('sync', client, *project, '--force', '--server', name)}"
    elif is_disabled or name != conflict.name:
        yield f"to keep mcpctl's: remove it in {client}"
    else:
        # Sync never touches an entry that it did not write, even with --force.
        flags = hints.flags(proxy=is_proxied, write=True, force=True)
        yield f"to keep mcpctl's: {hints.command('export', client, name, *project, *flags)}"

    origin = display_path(Path(link.file)) if link.is_project else client
    theirs, folder = entry_keys.split(conflict.name)
    take_theirs = hints.command("import", origin, theirs, *project, "--force")
    take_theirs += f" in {display_path(Path(folder))}" if folder else ""
    if conflict.kind == "deleted":
        yield f"to keep it out of {client}: {hints.command('disable', name, '--client', client)}"
        yield f"to drop it everywhere: {hints.command('remove', name)}"
    elif is_disabled:
        only_there = ["--client", client] if conflict.desired and conflict.desired.withheld else []
        yield f"to keep {client}'s: {take_theirs}, then {hints.command('enable', name, *only_there)}"
    elif conflict.kind == "foreign" or not is_proxied:
        yield f"to keep {client}'s: {take_theirs}"
    elif fields == ["disabled"]:
        verb = "disable" if conflict.theirs.get("disabled") else "enable"
        yield f"to keep {client}'s: {hints.command(verb, name)}"


def spared(names: Sequence[str], servers: Source, link: Link) -> Diagnostic:
    if servers.is_whole:
        why = f"they came from {display_path(Path(link.source))}"
        hint = f"{hints.command('sync', link.client, '--force')} removes them"
    else:
        why, hint = (
            "a fault in this file may only hide them",
            f"{hints.command('validate', '--offline')} shows it",
        )
    message = f"{', '.join(names)}: not removed from {link.client}, as {why}"
    return Diagnostic("error", Code.NOT_REMOVED, message, hint, location=Location(servers.file.path))


def emptying(names: Sequence[str], servers: Source, link: Link, *, is_afresh: bool) -> Diagnostic:
    client, project = link.client, hints.flags(project=link.is_project)
    why = "the server file was made afresh since the last sync" if is_afresh else "mcpctl did not remove them"
    listed = ", ".join(names[:10]) + (", …" if len(names) > 10 else "")
    message = (
        f"nothing was synced: {client} would lose {text.count(len(names), 'server')} ({listed}), and {why}"
    )
    origin = display_path(Path(link.file)) if link.is_project else client
    hint = (
        f"to take back mcpctl's last change: {hints.command('undo')}\n"
        f"to get them back from {client}: {hints.command('import', origin, *project)}\n"
        f"to remove them: {hints.command('sync', client, *project, '--force')}"
    )
    return Diagnostic("error", Code.NOT_REMOVED, message, hint, location=Location(servers.file.path))


def shared_file(path: Path, owner: str) -> McpctlError:
    """Each would replace the other's entries with its own spelling."""
    message, hint = (
        f"it shares its file with {owner}, for which sync writes it",
        "to sync both, give each its own file",
    )
    return McpctlError(Code.WRITE_FAILED, message, hint, location=Location(path))
