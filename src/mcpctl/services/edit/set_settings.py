"""Change single settings of a server, in the file that declares it."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from mcpctl import masking
from mcpctl.base import files, hints
from mcpctl.base.frozen import frozen
from mcpctl.base.json_values.json_paths import value_at
from mcpctl.base.json_values.json_strings import strings_in
from mcpctl.base.paths import Paths, absolute_path, display_path
from mcpctl.client import cache
from mcpctl.client.auth import credentials, login_store
from mcpctl.config import load, origins, schema
from mcpctl.config.editing import assignments as settings
from mcpctl.config.editing import edit, restrictions
from mcpctl.config.model import Config, Server, ServerFile
from mcpctl.config.transport_settings import Remote
from mcpctl.config.variables import may_hold_reference, references
from mcpctl.errors import Code, Diagnostic, McpctlError, UsageError, did_you_mean
from mcpctl.formats.jsonc import KeyPath
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.services.edit import edit_servers
from mcpctl.services.secrets import grants
from mcpctl.validate.checks import static

_PATH_SETTINGS = (
    ("cwd",),
    ("env_file",),
    ("oauth", "private_key_file"),
    *(("tls", key) for key in schema.TLS_FILES),
)


@frozen
class SettingsChange:
    assigned: list[str]
    removed: list[str]
    change: files.Change
    warnings: list[Diagnostic]
    # The stored secrets that it may use since this change.
    new_secrets: list[str]


def change(
    config: Config,
    server: Server,
    assignments: Sequence[str],
    unset: Sequence[str] = (),
    *,
    dry_run: bool = False,
) -> SettingsChange:
    """Raises, with nothing written, if the entry would gain an error. One that it has already may stay."""
    name, origin = server.name, server.origin
    values = _with_absolute_paths(server, settings.parse(assignments))
    removals = [settings.removal(word, server.entry) for word in unset]
    if both := next((path for path in removals if path in values), None):
        raise UsageError(f'"{settings.dotted(both)}" is both set and unset', "give only one")
    if not origin.is_codewhales:
        _require_same_spelling(server, [*values, *removals])

    ended: list[str] = []

    def read(text: str) -> ServerFile:
        return load.parse_file(text, origin.path, origin.scope)

    def change_entry(editor: Editor) -> None:
        declared = edit.declarations(editor, name)
        if not declared or not isinstance(value_at(editor.value, declared[0]), dict):
            line = hints.command("add", name, "--force", "--", "COMMAND")
            message = f'the entry of "{name}" is not an object, so it has no settings'
            raise McpctlError(Code.WRONG_TYPE, message, f"write it anew with {line}")
        known = {(found.code, found.message) for found in _errors(read(editor.text), name)}
        before = deepcopy(value_at(editor.value, declared[0]))
        editor.edit_each({declared[0]: lambda entry: settings.apply(entry, values, removals)})
        ended[:] = _end_approvals(editor, declared[0], before, values)
        _refuse_emptied_filter(server, read(editor.text).servers.get(name), removals)
        for found in _errors(read(editor.text), name):
            if (found.code, found.message) not in known:
                message = (
                    f'"{name}" was not changed, as its entry would be faulty: {found.cause or found.message}'
                )
                hint = _switch_hint(server, assignments, unset) if found.code == Code.TWO_TRANSPORTS else None
                raise McpctlError(found.code, message, hint or found.hint)

    made = edit.edit_file(config.paths, origin.path, change_entry, dry_run=dry_run)
    file = read(made.after)
    now = file.servers.get(name, server)
    if not dry_run and {("url",), ("command",)} & values.keys() and now.transport != server.transport:
        cache.forget(config.paths, server)
    filters = {spelling for key, aliases in schema.FILTER_ALIASES.items() for spelling in (key, *aliases)}
    if not dry_run and filters & {path[0] for path in values}:
        origins.bind(config.paths, origin.path, name)
    typed = _typed_variables(values)
    # Another program's edit since the load is not the user's to approve.
    old = read(made.before or "").servers.get(name)
    granted, refusals = grants.after_typed_edit(config.paths, old, now, typed, dry_run=dry_run)
    warnings = [replace(found, severity="warning") for found in file.diagnostics if found.server == name]
    warnings += edit_servers.check_written(config.paths, made, [name], project=origin.scope == "project")
    warnings += [*refusals, *_absent(server, removals), *_after_new_url(config.paths, server, now, values)]
    for key in ended:
        message = f'its "{key}" is dropped, as the command or host has changed'
        warnings.append(
            now.finding("warning", Code.APPROVAL_NEEDED, message, "set it again, if you trust the new one")
        )
    assigned, removed = [*map(settings.dotted, values)], [*map(settings.dotted, removals), *ended]
    return SettingsChange(assigned, removed, made, warnings, [each for each in granted if each in typed])


def _end_approvals(editor: Editor, at: KeyPath, before: Any, given: Mapping[KeyPath, Any]) -> list[str]:
    """They were for the old command line or host, unless this command gives them anew."""
    now = value_at(editor.value, at)
    if not restrictions.has_other_target(before, now):
        return []
    kept = restrictions.without_approvals(now)
    ended = [key for key in restrictions.approvals_in(now) if key not in kept and (key,) not in given]
    for key in ended:
        editor.remove((*at, key))
    return ended


def _refuse_emptied_filter(old: Server, new: Server | None, removals: Sequence[KeyPath]) -> None:
    is_asked_for = any(
        (key,) in removals for key in ("enabled_tools", *schema.FILTER_ALIASES["enabled_tools"])
    )
    if old.enabled_tools and new and not new.problem and not new.enabled_tools and not is_asked_for:
        raise UsageError(
            f'"{old.name}" was not changed, as an empty "enabled_tools" means every tool',
            f"for every tool: {old.set_command('--unset', 'enabled_tools')}\nfor none: {old.command('disable')}",
        )


def _typed_variables(values: Mapping[KeyPath, Any]) -> set[str]:
    names: set[str] = set()
    for path, value in values.items():
        for inner, text in strings_in(value, path):
            names.update([text] if schema.names_variable(inner) else references.in_texts([text]))
    return names


def _with_absolute_paths(server: Server, values: dict[KeyPath, Any]) -> dict[KeyPath, Any]:
    """As in `add`: a relative path would count from whichever folder the client runs in."""
    for path in _PATH_SETTINGS:
        is_in_project = path in (("cwd",), ("env_file",)) and server.origin.scope == "project"
        if values.get(path) and not may_hold_reference(values[path]) and not is_in_project:
            values[path] = str(absolute_path(values[path]))
    return values


def _require_same_spelling(server: Server, paths: Sequence[KeyPath]) -> None:
    """In another client's file, only a setting that it writes as mcp.json does can be changed."""
    from mcpctl.config.dialects import base, known_clients

    dialect = known_clients.by_path(server.origin.path) or known_clients.UNKNOWN
    for path in paths:
        ours = settings.dotted(path[: 2 if path[0] in ("oauth", "tls") else 1])
        theirs = dialect.keys.get(ours)
        if theirs is None or theirs != base.Key(ours):
            what = f'calls it "{theirs.name}"' if theirs else "has no such setting"
            file = display_path(server.origin.path)
            message = f'"{ours}" cannot be changed in {file}, as {dialect.name} {what}'
            raise McpctlError(
                Code.UNKNOWN_KEY, message, "edit that file, or import the server and set it there"
            )


def _errors(file: ServerFile, name: str) -> list[Diagnostic]:
    found = [each for each in file.diagnostics if each.server == name]
    if name in file.servers:
        # Credentials over plain HTTP are refused when connecting, with the setting that allows them.
        found += (each for each in static.check(file.servers[name]) if each.code != Code.INSECURE_CREDENTIALS)
    return [each for each in found if each.severity == "error"]


def _switch_hint(server: Server, assignments: Sequence[str], unset: Sequence[str]) -> str | None:
    """A change between local and remote drops settings, so the user has to name them."""
    is_remote = isinstance(server.transport, Remote)
    old = ("url", *schema.REMOTE_ONLY) if is_remote else ("command", *schema.LOCAL_ONLY)
    if any(word.startswith(f"{old[0]}=") for word in assignments):
        return 'give only one of "command" and "url"'
    given = {word.partition("=")[0] for word in assignments}
    dropped = [key for key in (*old, "transport", "type") if key in server.entry and key not in given]
    flags = [word for key in dict.fromkeys([*unset, *dropped]) for word in ("--unset", key)]
    goal = f"to make it a {'local' if is_remote else 'remote'} server"
    # A secret would be printed as ***, and pasted as that.
    if masking.find_in_setting(list(assignments)) or any(masking.mask(word) != word for word in assignments):
        return f"{goal}, add {' '.join(flags)}"
    return f"{goal}, run {server.set_command(*assignments, *flags)}"


def _absent(server: Server, removals: Sequence[KeyPath]) -> Iterator[Diagnostic]:
    present = list(settings.keys_in(server.entry))
    for path in removals:
        key = settings.dotted(path)
        is_header = "headers" in str(path[0]) and key.lower() in map(str.lower, present)
        if key not in present and not is_header and value_at(server.entry, path) is None:
            yield server.finding(
                "warning", Code.UNKNOWN_KEY, f'"{key}" is not set', did_you_mean(key, present)
            )


def _after_new_url(
    paths: Paths, old: Server, new: Server, given: Mapping[KeyPath, Any]
) -> Iterator[Diagnostic]:
    old_url, new_url = login_store.url_of(paths, old), login_store.url_of(paths, new)
    if not old_url or not new_url or old_url == new_url:
        return
    if credentials.stored_login(old, paths) and not credentials.stored_login(new, paths):
        message = f'the login of "{new.name}" is for its old URL, and is not sent to the new one'
        hint = f"run {hints.command('login', new.name)}"
        yield Diagnostic("warning", Code.URL_CHANGED, message, hint, new.name)
    if urlsplit(old_url).hostname == urlsplit(new_url).hostname:
        return
    renewed = {settings.dotted(path[:length]) for path in given for length in (1, 2)}
    named = [settings.dotted(each.path) for each in new.remote.credentials if each.path[0] != "env_headers"]
    sensitive = (
        *settings.HEADER_KEYS,
        *named,
        "oauth.private_key_file",
        *(f"tls.{key}" for key in schema.TLS_FILES),
    )
    kept = [
        key
        for key in (*sensitive, *schema.RELAXING_KEYS)
        if key not in renewed and value_at(new.entry, tuple(key.split("."))) not in (None, {})
    ]
    if kept:
        message = f'"{new.name}" has a new host, and keeps what was set for the old one: {", ".join(kept)}'
        line = new.set_command(*(word for key in kept for word in ("--unset", key)))
        yield Diagnostic("warning", Code.URL_CHANGED, message, f"if that is wrong, run {line}", new.name)
