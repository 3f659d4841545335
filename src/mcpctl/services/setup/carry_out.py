"""Writing what a set-up planned, and finding what is left for the user to do."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.base.paths import display_path
from mcpctl.client.auth import credentials
from mcpctl.config import trust
from mcpctl.config.dialects import foreign_file
from mcpctl.config.editing import edit
from mcpctl.config.transport_settings import Remote
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.services.secrets import adopt_secrets, manage_secrets
from mcpctl.services.setup import plan as planning
from mcpctl.services.setup.plan import Plan
from mcpctl.services.sync import known_entries, links, sync_clients
from mcpctl.services.sync.importing import import_servers, noting
from mcpctl.services.sync.known_entries import Known
from mcpctl.services.sync.sync_clients import Synced
from mcpctl.validate.checks import stray_secrets


@dataclass
class Done:
    synced: Synced = field(default_factory=lambda: Synced([], []))
    is_encrypted: bool = True
    warnings: list[Diagnostic] = field(default_factory=list)

    @property
    def to_restart(self) -> list[str]:
        return [client.name for client in self.synced.clients if client.plan.edits]


async def run(plan: Plan, adoption: adopt_secrets.Plan) -> Done:
    paths, done = plan.paths, Done()

    def write(editor: Editor) -> None:
        if editor.text.strip() != Editor(plan.change.before or "", plan.file.path).text.strip():
            message = f"{display_path(plan.file.path)} was changed by another program meanwhile"
            raise McpctlError(Code.WRITE_FAILED, message, f"run {hints.command('setup')} again")
        planning.write_servers(plan.groups, editor)
        if plan.is_project and adoption.names:
            adopt_secrets.put_references(adoption, plan.file.path, editor)

    new = [each.name for each in plan.groups if not each.present]
    done.warnings += import_servers.revoke_secrets(
        paths, plan.change, new, project=plan.is_project, dry_run=False
    )
    # A project's file never holds the keys, not even for a moment.
    if plan.is_project and adoption.names:
        done.is_encrypted = await adopt_secrets.store_keys(adoption)
    change = edit.edit_file(paths, plan.file.path, write)
    if not plan.is_project:
        noting.note(paths, change, [(each.name, member) for each in plan.groups for member in each.members])
    if plan.is_project:
        trust.trust(paths, change.after, is_undone=True)
    elif adoption.names:
        moved = await adopt_secrets.carry_out(adoption)
        done.is_encrypted = moved.is_encrypted
        done.warnings += moved.warnings
    if plan.clients:
        _link(plan)
        options = sync_clients.Options(plan.is_project)
        done.synced = sync_clients.run(paths, [each.dialect for each in plan.clients], options, relink=False)
        done.warnings += _keys_left(done.synced)
    return done


def _keys_left(synced: Synced) -> Iterator[Diagnostic]:
    """Comments stay, and so does a setting that only the client knows. Either may hold a key."""
    for client in synced.clients:
        if (change := client.change) and change.after:
            dialect = sync_clients.TARGETS[client.name]
            yield from stray_secrets.check_comments(
                foreign_file.parse(change.after, change.path, dialect, only=[])
            )
        for key, entry in {**client.plan.present, **client.plan.edits}.items():
            if key in client.plan.hashes and (found := masking.find_in_setting(entry)):
                setting = ".".join(map(str, found[0].path))
                message = f'{client.name} still has a key in "{setting}" of "{client.label(key)}"'
                hint = "mcpctl does not use that setting; take it out by hand if the client does not either"
                yield Diagnostic("warning", Code.LITERAL_SECRET, message, hint)


def _link(plan: Plan) -> None:
    """Records the entries as imported, so that sync may replace them."""
    with links.locked(plan.paths):
        for client in plan.clients:
            hashes = {key: known_entries.hash_of(raw, client.dialect) for key, raw in client.entries.items()}
            taken = {
                key: Known(client.link.source, each.name, hashes[key])
                for each in plan.groups
                for member in each.members
                if member.source is client.source and (key := planning.key_of(member))
            }
            known_entries.note(plan.paths, client.source.path, taken)
            links.write(plan.paths, client.link)


def missing_secrets(plan: Plan) -> list[str]:
    """The variables that an enabled server needs, and that neither the store nor this environment has."""
    return list(manage_secrets.missing(plan.paths, plan.file.servers.values()))


def may_need_login(plan: Plan) -> list[str]:
    """Only a server can say whether it does, and none is contacted."""
    servers = (plan.file.servers[each.name] for each in plan.groups if each.members)
    return [
        server.name
        for server in servers
        if server.enabled and isinstance(server.transport, Remote)
        if not credentials.has_credentials(server) and not credentials.stored_login(server, plan.paths)
    ]
