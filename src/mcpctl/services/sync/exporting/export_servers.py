"""Export servers in another client's format, as text or into that client's file."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import Any

from mcpctl import masking
from mcpctl.base import files, hints
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths, ServerId
from mcpctl.base.text import to_json
from mcpctl.config import origins
from mcpctl.config.dialects import known_clients
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.export_entry import DISABLED, write_entry
from mcpctl.config.dialects.import_entry import ImportedEntry, read_entry
from mcpctl.config.editing import client_file, project_keys, restrictions
from mcpctl.config.editing.restrictions import FILTERS
from mcpctl.config.entry import read_server
from mcpctl.config.launch import desktop_app
from mcpctl.config.launch.runs_mcpctl import serves_our_servers
from mcpctl.config.model import Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.config.transport_settings import Stdio
from mcpctl.errors import Code, Diagnostic, Location
from mcpctl.services.secrets import written_out
from mcpctl.services.sync import known_entries, links
from mcpctl.services.sync.audience import Audience
from mcpctl.services.sync.entries.desired_entries import has_home_path
from mcpctl.services.sync.entries.proxy_entries import ProxyEntries
from mcpctl.services.sync.known_entries import Known
from mcpctl.services.sync.links import Link

Entries = dict[str, dict[str, Any]]


@frozen
class Export:
    dialect: Dialect
    entries: Entries = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)
    # The record of each entry.
    known: dict[str, Known] = field(default_factory=dict)
    # For each entry that got the proxy unasked, why.
    proxied: dict[str, str] = field(default_factory=dict)
    # For each proxy entry, the entry that it would have been.
    direct: Entries = field(default_factory=dict)
    # Those that the client has already, but with a stored key written out.
    adopted: set[str] = field(default_factory=set)
    # Why each server that sync keeps from this client is left out here too.
    withheld: dict[str, str] = field(default_factory=dict)

    def document(self, *, show_secrets: bool) -> dict[str, Entries]:
        shown = {
            name: entry if show_secrets else masking.mask_setting(entry)
            for name, entry in self.entries.items()
        }
        return {self.dialect.root: shown}

    def text(self, *, show_secrets: bool) -> str:
        document = self.document(show_secrets=show_secrets)
        if not self.dialect.is_toml:
            return to_json(document)
        import tomlkit

        return tomlkit.dumps(document).rstrip("\n")


@frozen
class Destination:
    """The client's file, if one is to be written."""

    # Whether other people get to read it.
    is_shared: bool = False
    present: Mapping[str, Any] = field(default_factory=dict)
    link: Link | None = None
    # Whether it is for this machine alone. Text that is only printed may go anywhere.
    is_private: bool = False
    # The entries that mcpctl wrote or imported, and that are unchanged since: each server's name there.
    own_names: Mapping[ServerId, str] = field(default_factory=dict)
    # Those of them that have to go on working as they do.
    kept: Mapping[ServerId, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, paths: Paths, dialect: Dialect, path: Path, *, project: bool, force: bool = False
    ) -> "Destination":
        present: dict[str, Any] = {}

        def look(existing: Mapping[str, Any]) -> Entries:
            present.update(existing)
            return {}

        client_file.change_entries(paths, dialect, path, look, dry_run=True)
        is_shared = project or project_keys.is_shared(paths, path)
        own = {
            each.id: name
            for name, each in known_entries.read(paths, path).items()
            if name in present and each.hash == known_entries.hash_of(present[name], dialect)
        }
        kept = {} if force else {server: present[name] for server, name in own.items()}
        return cls(is_shared, present, links.of_file(paths, dialect.name, path), not is_shared, own, kept)

    def name_of(self, server: Server) -> str:
        link = self.link if self.link and self.link.source == server.id.file else None
        if link and not link.choice(server.name).project and link.their_name(server.name) != server.name:
            return link.their_name(server.name)
        return server.name if server.name in self.present else self.own_names.get(server.id, server.name)


def _proxy_reason(
    server: Server, dialect: Dialect, proxy: ProxyEntries, to: Destination, *, is_named: bool
) -> str | None:
    """Why its own entry would loosen a restriction, or share what is private."""
    if dialect is known_clients.CODEWHALE:
        return None
    # Leaving it out is enough, unless the client has it already.
    if not server.enabled and "disabled" not in dialect.keys:
        is_wanted = is_named or to.name_of(server) in to.present
        return f"{dialect.name} cannot express {DISABLED}" if is_wanted else None
    if key := next((key for key in FILTERS if getattr(server, key) and key not in dialect.keys), None):
        return f'{dialect.name} cannot express "{key}"'
    if to.is_shared and any(project_keys.keys_in(server.entry, if_in_doubt=True)):
        return "its secret is never written into a project's file"
    if to.is_private and server.origin.scope == "project" and isinstance(server.transport, Stdio):
        return "it starts in its project's folder"
    if proxy.is_portable and has_home_path(server):
        return "its home path is never written into a project's file"
    return proxy.enforced.reason(server) or _reason_to_keep_working(server, dialect, proxy, to)


def _reason_to_keep_working(
    server: Server, dialect: Dialect, proxy: ProxyEntries, to: Destination
) -> str | None:
    """An entry of mcpctl's own is replaced without --force, so the new one must not be worse."""
    if (old := to.kept.get(server.id)) is None:
        return None
    if stored := stored_secrets.usable_by(server, proxy.secrets, proxy.paths.workspace):
        return f"it uses the stored secret {stored[0]}"
    theirs, _ = read_server("", read_entry("", (), old, dialect).entry, server.origin, {})
    return "it did before" if server.proxy is not False and serves_our_servers(theirs) else None


def _withheld(paths: Paths, link: Link, servers: Sequence[Server]) -> dict[str, str | None]:
    followed = {server.name: server for server in servers if server.id.file == link.source}
    audience = Audience(paths, link, link.source, followed)
    return {name: audience.withheld(server, link) for name, server in followed.items()}


def translate(
    servers: Sequence[Server],
    dialect: Dialect,
    proxy: ProxyEntries | None = None,
    to: Destination | None = None,
    *,
    use_proxy: bool = False,
    are_named: bool = False,
) -> Export:
    """Without `use_proxy`, only a restriction or a secret brings the proxy. Elsewhere a warning names it."""
    to = to or Destination()
    export = Export(dialect)
    own = {server.name: server for server in servers if server.origin.scope == "user"}
    if own and proxy and to.is_private:
        own = origins.for_client(proxy.paths, next(iter(own.values())).origin.path, own, dialect.name)
    withheld = _withheld(proxy.paths, to.link, servers) if proxy and to.link and not are_named else {}
    for server in (own.get(each.name, each) for each in servers):
        if why := withheld.get(server.name):
            export.withheld[server.name] = why
            continue
        if problem := server.refusal or server.problem:
            message = f"{problem.message}, so the server is left out"
            export.warnings.append(
                replace(problem, severity="warning", code=Code.NOT_EXPORTED, message=message)
            )
            continue
        name = to.name_of(server)
        reason = _proxy_reason(server, dialect, proxy, to, is_named=are_named) if proxy else None
        if (
            proxy
            and dialect is not known_clients.CODEWHALE
            and written_out.is_same_server(proxy.paths, proxy.secrets, server, to.present.get(name), dialect)
        ):
            export.adopted.add(name)
            reason = reason or "its key has moved to the store"
        if proxy and not use_proxy and dialect is not known_clients.CODEWHALE:
            # In a linked client, it has to agree with sync.
            reason = (
                proxy.reason(server, dialect, reason, for_login=to.link is not None)
                if reason or server.enabled or "disabled" in dialect.keys
                else None
            )
        # The proxy refuses a disabled server, for a client that cannot turn it off.
        source = replace(server, enabled=True) if reason and "disabled" not in dialect.keys else server
        exported = write_entry(replace(source, name=name), dialect)
        hint = None
        if proxy and (use_proxy or reason):
            direct, exported = exported, proxy.write(source, dialect, their_name=name)
            export.direct[name] = direct.entry
            if reason and not use_proxy and not exported.skipped:
                export.proxied[name] = reason
            lacking = proxy.lacking(server, dialect)
            hint = "\n".join(f"store it with {hints.command('secret', 'set', name)}" for name in lacking)
        elif proxy and dialect is not known_clients.CODEWHALE:
            exported.lost += [
                f"the stored secret {name}"
                for name in stored_secrets.usable_by(server, proxy.secrets, proxy.paths.workspace)
            ]
            line = hints.command("export", dialect.name, server.name, "--proxy")
            hint = f"{line} gives an entry that can" if exported.needs_proxy_for else None
        if exported.skipped:
            message = f'server "{server.name}" is left out: {dialect.name} cannot express {exported.skipped}'
            export.warnings.append(
                Diagnostic("warning", Code.NOT_EXPORTED, message, hint or None, server.name)
            )
            continue
        is_located = dialect.is_desktop and to.is_private and name not in export.direct
        export.entries[name] = desktop_app.located(exported.entry) if is_located else exported.entry
        # Sync would drop an option such as `--mode plan`, so it must not take that entry for its own.
        has_options = proxy and (use_proxy or reason) and proxy.options
        digest = "" if has_options else known_entries.hash_of(export.entries[name], dialect)
        export.known[name] = Known(*server.id, digest, target=known_entries.target_of(server))
        for lost in exported.lost:
            message = f'server "{server.name}": {dialect.name} cannot express {lost}'
            is_last = exported.needs_proxy_for[-1:] == [lost]
            export.warnings.append(
                Diagnostic(
                    "warning", Code.NOT_EXPRESSED, message, hint if hint and is_last else None, server.name
                )
            )
    if proxy:
        export.warnings.extend(proxy.refused_calls(export.direct.keys() & export.entries.keys()))
    return export


def write(
    export: Export, paths: Paths, path: Path, *, force: bool, dry_run: bool, use_proxy: bool = False
) -> tuple[files.Change, dict[str, str]]:
    """Merge into the client's file. Returns the change, and each server's outcome."""
    dialect, outcomes = export.dialect, {}
    known = known_entries.read(paths, path)

    def decide(existing: Mapping[str, Any]) -> Entries:
        changed = {}
        for name, entry in export.entries.items():
            old = existing.get(name)
            # Putting the proxy in front of the same server loses nothing, so it needs no --force.
            is_ours = name in export.direct and _is_same(export.direct[name], old, dialect)
            is_untouched = name in known and known[name].hash == known_entries.hash_of(old, dialect)
            new = entry if is_ours or is_untouched else _with_own_restrictions(entry, old, dialect)
            ours = export.known[name]
            is_same_server = is_untouched and ours.hash and known[name].id == ours.id
            may_replace = force or is_ours or is_same_server or name in export.adopted
            if old is None or not _is_same(old, new, dialect):
                outcomes[name] = "added" if old is None else "replaced" if may_replace else "conflict"
            else:
                outcomes[name] = "replaced" if desktop_app.mends(new, old) else "unchanged"
            if outcomes[name] in ("added", "replaced"):
                changed[name] = (
                    known[name].put_back(new, dialect)
                    if name in known and old is None
                    else client_file.with_own_keys(new, old, dialect)
                )
            now = old if outcomes[name] == "unchanged" else changed.get(name)
            if (
                now
                and name in known
                and known[name].has_moved(ours.target)
                and restrictions.approvals_in(now)
            ):
                changed[name] = restrictions.without_approvals(now)
                outcomes[name] = "added" if old is None else "replaced"
        if dialect is known_clients.CODEWHALE and project_keys.is_shared(paths, path):
            project_keys.refuse_new({"servers": dict(existing)}, {"servers": {**existing, **changed}}, path)
        return changed

    if not export.entries:
        return files.Change(path, "", ""), outcomes
    change = client_file.change_entries(paths, dialect, path, decide, dry_run=dry_run)
    if not dry_run:
        written = {name: each for name, each in export.known.items() if outcomes[name] != "conflict"}
        known_entries.note(paths, path, written)
        if link := links.of_file(paths, dialect.name, path):
            followed = {
                name: (each.server, each.hash)
                for name, each in written.items()
                if each.hash and each.source == link.source
            }
            kept = [name for name in followed if name in export.proxied]
            links.note_export(paths, link, followed, use_proxy=use_proxy, kept=kept)
    return change, outcomes


def _is_same(first: Any, second: Any, dialect: Dialect) -> bool:
    return bool(client_file.normalize_entry(first, dialect) == client_file.normalize_entry(second, dialect))


def _with_own_restrictions(entry: Mapping[str, Any], old: Any, dialect: Dialect) -> dict[str, Any]:
    new = client_file.with_own_filters(entry, old, dialect)
    off = new | client_file.off_switch(old, dialect)
    # If nothing else differs, turning it on is what was asked for.
    return new if _is_same(off, old, dialect) else off


def still_active(export: Export, paths: Paths, path: Path) -> list[Diagnostic]:
    """A warning for each server that was left out, but that the client's file goes on starting."""
    dialect = export.dialect
    active: list[str] = []
    left_out = [warning.server for warning in export.warnings if warning.code == Code.NOT_EXPORTED]

    def look(existing: Mapping[str, Any]) -> Entries:
        imported_entries = (
            read_entry(name, (), existing[name], dialect) for name in existing if name in left_out
        )
        active[:] = [
            each.name
            for each in imported_entries
            if isinstance(each.entry, dict) and not _is_off(each, dialect)
        ]
        return {}

    if left_out:
        client_file.change_entries(paths, dialect, path, look, dry_run=True)
    hint = f"remove it there, or keep the file in step with {hints.command('sync', dialect.name)}"
    return [
        Diagnostic(
            "warning",
            Code.STILL_ACTIVE,
            f'server "{name}" is still active in {dialect.name}',
            hint,
            name,
            Location(path),
        )
        for name in active
    ]


def _is_off(imported: ImportedEntry, dialect: Dialect) -> bool:
    return "disabled" in dialect.keys and imported.entry.get("disabled") is True
