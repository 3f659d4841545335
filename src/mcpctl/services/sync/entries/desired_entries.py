"""What each server should be in one client's file: its own entry, a proxy entry, or nothing."""

import json
import re
from collections.abc import Callable
from dataclasses import field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mcpctl.base import hints
from mcpctl.base.frozen import frozen
from mcpctl.base.json_values.json_strings import map_strings, strings_in
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.export_entry import DISABLED, write_entry
from mcpctl.config.editing import client_file, project_keys
from mcpctl.config.editing.restrictions import FILTERS
from mcpctl.config.launch import desktop_app
from mcpctl.config.model import Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables import FOREIGN, Form, Reference
from mcpctl.errors import Code, Diagnostic
from mcpctl.services.sync import known_entries, links
from mcpctl.services.sync.entries.proxy_entries import ProxyEntries

# A path of any system, alone or after "--option=". The /c of `cmd /c` is an option, not a path.
_ABSOLUTE_PATH = re.compile(r"(?:^|=)(?:/(?![A-Za-z]$)|[A-Za-z]:[\\/]|\\\\)")
# Anywhere in a text, such as a shell command, a URL or -v/home/me:/x.
_HOME_PATH = re.compile(
    r"(?:(?<![\w.}~-])|(?<![^\s])-[A-Za-z])(?:(?:/var)?/home/|/Users/|/root/|file:/|[A-Za-z]:[\\/]+Users[\\/])"
)


@frozen
class DesiredEntry:
    dialect: Dialect
    # None if the client should not have the server.
    entry: dict[str, Any] | None
    # True if there is nothing to write, but also no reason to remove what is there.
    is_left_alone: bool = False
    # Why it goes through `mcpctl proxy`, if it does.
    proxy_reason: str | None = None
    # What neither the entry nor the proxy can give the client, such as a timeout.
    lost: list[str] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    # The same server without the proxy, or with it.
    other_form: dict[str, Any] | None = None
    # Gives its proxy entry without --user or --project.
    unpinned_form: Callable[[], dict[str, Any]] | None = None
    # Why this client does not get a server that others may: a phrase that follows "as".
    withheld: str | None = None
    # Without an entry: the tool filters that it had, normalized.
    filters: dict[str, Any] = field(default_factory=dict)
    # See `known_entries.target_of`.
    target: str = ""

    @cached_property
    def normalized(self) -> Any:
        return client_file.normalize_entry(self.entry, self.dialect)

    @cached_property
    def hash(self) -> str:
        return links.hash_of(self.normalized)

    def is_narrowed_to(self, present: Any) -> bool:
        """Whether the client's entry is this one, but for tools that were hidden in the client."""
        narrowed = client_file.with_own_filters(self.entry or {}, present, self.dialect)
        return bool(
            client_file.normalize_entry(narrowed, self.dialect)
            == client_file.normalize_entry(present, self.dialect)
        )

    def is_with_inputs(self, present: Any) -> bool:
        """Whether the client's entry is this one, but asks its user for a value, as with ${input:key}."""
        if self.proxy_reason or not FOREIGN.references(str(present)):
            return False
        from mcpctl.services.sync.importing.converting import variable_for

        def as_variable(reference: Reference) -> str:
            return self.dialect.syntax.write(variable_for(reference.text, {}))

        imported = map_strings(lambda text: FOREIGN.fill(text, as_variable), present)
        return bool(client_file.normalize_entry(imported, self.dialect) == self.normalized)

    def before_narrowing(self, normalized: Any) -> list[Any]:
        """What sync may have written, if the client's entry has since only been given filters."""
        if not isinstance(normalized, dict):
            return []
        bare = {key: value for key, value in normalized.items() if key not in FILTERS}
        ours = self.normalized if self.entry else self.filters
        return [bare, bare | {key: ours[key] for key in FILTERS if key in ours}]

    def is_unpinned_form(self, normalized: Any) -> bool:
        return bool(
            self.unpinned_form
            and client_file.normalize_entry(self.unpinned_form(), self.dialect) == normalized
        )

    def is_other_form(self, normalized: Any) -> bool:
        return (
            self.other_form is not None
            and client_file.normalize_entry(self.other_form, self.dialect) == normalized
        )


def absent(server: Server, dialect: Dialect, withheld: str | None = None) -> DesiredEntry:
    filters = {key: sorted(tools) for key in FILTERS if (tools := getattr(server, key))}
    return DesiredEntry(dialect, None, withheld=withheld, filters=filters)


def of(
    server: Server,
    dialect: Dialect,
    proxy: ProxyEntries,
    their_name: str,
    *,
    was_asked: bool,
    folder: str | None = None,
) -> DesiredEntry:
    """`was_asked` is whether the user has exported a proxy entry to this client."""
    if server.problem:
        return DesiredEntry(dialect, None, is_left_alone=True)
    proxied = partial(proxy.write, server, dialect, their_name=their_name)
    direct = exported = write_entry(replace(_started_in(server, folder), name=their_name), dialect)
    reason = proxy.reason(server, dialect, _proxy_reason(server, dialect, proxy, direct.needs_proxy_for))
    if not reason and was_asked and server.proxy is None:
        reason = "you exported it with --proxy"
    if reason:
        exported = proxied()
    if exported.skipped == DISABLED:
        return absent(server, dialect)
    if exported.skipped:
        message = f"it is left out, as {dialect.name} cannot express {exported.skipped}"
        warning = server.finding(
            "warning", Code.NOT_EXPORTED, message, f"rename it with {server.command('rename', 'NEW')}"
        )
        return DesiredEntry(dialect, None, is_left_alone=True, warnings=[warning])
    desired = DesiredEntry(
        dialect,
        exported.entry
        if reason or not dialect.is_desktop or proxy.is_portable
        else desktop_app.located(exported.entry),
        proxy_reason=reason,
        lost=exported.minor,
        target=known_entries.target_of(server),
        unpinned_form=lambda: proxied(pins_file=False).entry,
    )
    if reason:
        warnings = [_lacks_variable(server, dialect, name) for name in proxy.lacking(server, dialect)]
        return replace(desired, warnings=warnings, other_form=None if direct.skipped else direct.entry)
    if proxy.is_portable and server.proxy is None:
        # Whoever synced the project last may have a rule, a login or a stored secret for it.
        return replace(desired, other_form=proxied().entry)
    return desired


def _started_in(server: Server, folder: str | None) -> Server:
    """Claude Code starts a project's servers in its folder, so that `cwd` needs no proxy."""
    stdio = server.transport
    if folder and isinstance(stdio, Stdio) and stdio.cwd and Path(stdio.cwd) == Path(folder):
        return replace(server, transport=replace(stdio, cwd=None))
    return server


@cache
def _may_hold_a_key(entry_as_json: str) -> bool:
    """Cached, as it is asked again for each client."""
    return any(project_keys.keys_in(json.loads(entry_as_json), if_in_doubt=True))


def _proxy_reason(server: Server, dialect: Dialect, proxy: ProxyEntries, lacking: list[str]) -> str | None:
    if _may_hold_a_key(json.dumps(server.entry, default=str)):
        return "its secret is never copied"
    if stored := stored_secrets.granted_to(server, proxy.secrets):
        return f"it uses the stored secret {stored[0]}"
    if restricted := proxy.enforced.reason(server):
        return restricted
    if lacking:
        return f"{dialect.name} cannot express {lacking[0].removesuffix(', which is left out')}"
    if proxy.is_portable and (_has_absolute_path(server) or has_home_path(server)):
        return "its absolute path is never copied"
    if proxy.is_portable and Form.EDITOR_FOLDER not in dialect.syntax:
        texts = (text for _, text in strings_in(server.entry))
        return (
            f"{dialect.name} cannot express ${{userHome}}"
            if any("${userHome}" in text for text in texts)
            else None
        )
    return None


def has_home_path(server: Server) -> bool:
    texts = [unquote(text) for _, text in strings_in(server.transport.as_json())]
    home = Path.home()
    own = (str(home), home.as_posix()) if len(home.parts) > 2 else ()
    return any(_HOME_PATH.search(text) or any(each in text for each in own) for text in texts)


def _has_absolute_path(server: Server) -> bool:
    stdio = server.transport
    if not isinstance(stdio, Stdio):
        return False
    texts = (stdio.command, *stdio.args, stdio.cwd or "", stdio.env_file or "", *stdio.env.values())
    return any(map(_ABSOLUTE_PATH.search, texts))


def _lacks_variable(server: Server, dialect: Dialect, name: str) -> Diagnostic:
    message = f'server "{server.name}": {dialect.name} cannot pass on the variable {name}'
    hint = f"store it with {hints.command('secret', 'set', name)}"
    return Diagnostic("warning", Code.NOT_EXPRESSED, message, hint, server.name, variable=name)
