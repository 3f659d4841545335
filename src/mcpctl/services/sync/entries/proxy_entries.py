"""The entry with which another client runs `mcpctl proxy NAME`."""

import math
from collections.abc import Collection, Sequence
from dataclasses import field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths, path_from_environment
from mcpctl.client.auth import login_store
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.export_entry import ExportedEntry, write_entry
from mcpctl.config.editing import new_entry
from mcpctl.config.launch import client_workspace
from mcpctl.config.model import Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.config.transport_settings import Remote, Stdio
from mcpctl.config.variables import Form, references
from mcpctl.config.variables.expand import VARIABLE_NAME
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.policy import modes
from mcpctl.secrets.store import Store
from mcpctl.services.sync.entries.enforced_restrictions import Enforced

# Without these, the proxy would read other files than this command does, and miss a managed policy.
_PATH_VARIABLES = (
    *new_entry.OWN_VARIABLES,
    *(
        "MCPCTL_CA_FILE",
        "MCPCTL_MANAGED_POLICY",
        "CODEWHALE_MANAGED_CONFIG_PATH",
        "CODEWHALE_REQUIREMENTS_PATH",
    ),
)
# A fixed list, so that an entry is the same from any shell.
_KEYRING_VARIABLES = ("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "MCPCTL_NO_KEYRING")
_NETWORK_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")


def workspace_variable(dialect: Dialect) -> dict[str, str]:
    """For an entry that needs the client's workspace. Other clients start their servers in it."""
    if Form.EDITOR_FOLDER in dialect.syntax:
        return {client_workspace.VARIABLE: "${workspaceFolder}"}
    # Such an app may start them in its own installation.
    return {client_workspace.VARIABLE: "roots"} if dialect.is_desktop and not dialect.project_files else {}


@frozen
class ProxyEntries:
    paths: Paths
    secrets: Store
    # Options such as `--mode plan`.
    options: Sequence[str] = ()
    # For a project's file, which must work on other people's machines.
    is_portable: bool = False
    # By file and name, as it is asked again for each client.
    _has_login: dict[tuple[Path, str], bool] = field(default_factory=dict, init=False)

    def with_options(self, options: Sequence[str]) -> "ProxyEntries":
        """The same object if they are the same, so that what it has read is not read again."""
        return self if list(options) == list(self.options) else replace(self, options=options)

    @cached_property
    def enforced(self) -> Enforced:
        return Enforced(self.paths, self.is_portable)

    @cached_property
    def _command(self) -> list[str]:
        return ["mcpctl"] if self.is_portable else new_entry.own_command()

    @cached_property
    def _own_files(self) -> dict[str, str]:
        found = {} if self.is_portable else {name: path_from_environment(name) for name in _PATH_VARIABLES}
        return {name: str(path) for name, path in found.items() if path}

    def write(
        self, server: Server, dialect: Dialect, *, pins_file: bool = True, their_name: str | None = None
    ) -> ExportedEntry:
        """0.2.0 wrote entries that did not pin the file, which sync has to recognise as its own."""
        is_pinned = pins_file and server.origin.scope in ("user", "project")
        pin = [f"--{server.origin.scope}"] if is_pinned else []
        is_from_project = server.origin.scope == "project" and not self.is_portable
        workspace = ["--workspace", str(self.paths.project)] if is_from_project else []
        name = ["--", server.name] if server.name.startswith("-") else [server.name]
        client = [f"--client={server.seen_by}"] if server.seen_by else []
        words = [*self._command, "proxy", *workspace, *self.options, *client, *pin, *name]
        passed_on = self._passed_on(server, dialect)
        env = (passed_on if dialect.can_pass_on_variables else {}) | self._own_files
        if pins_file and not workspace and self._needs_workspace(server):
            env |= workspace_variable(dialect)
        stdio = Stdio(words[0], tuple(words[1:]), env)
        # The client's own limits apply in front of the proxy.
        limits: dict[str, Any] = {
            key: math.ceil(server.entry[key])
            for key in ("connect_timeout", "execute_timeout")
            if server.entry.get(key) and key in dialect.keys
        }
        is_required = server.required and "required" in dialect.keys
        entry = Server(
            their_name or server.name,
            stdio,
            server.origin,
            limits,
            server.timeouts,
            server.enabled,
            is_required,
        )
        exported = write_entry(entry, dialect)
        if not dialect.can_pass_on_variables:
            exported.lost += [f"the variable {name}" for name in self.lacking(server, dialect)]
        return exported

    def _needs_workspace(self, server: Server) -> bool:
        if server.origin.scope == "project" or client_workspace.is_used_by(server):
            return True
        return self.enforced.depends_on_folder(server)

    def reason(
        self, server: Server, dialect: Dialect, need: str | None, *, for_login: bool = True
    ) -> str | None:
        """Why it gets a proxy entry, given why it cannot do without one. Raises if "proxy" forbids that."""
        need = need or ('its "shared" is true' if server.shared else None)
        if need and server.proxy is False and server.enabled:
            message = f'server "{server.name}" has "proxy": false, but needs the proxy, as {need}'
            hint = server.advise("allow it", "--unset", "proxy")
            raise McpctlError(Code.NOT_EXPRESSED, message, hint, location=server.origin.locate("proxy"))
        if need or server.proxy is not None:
            return need or ('its "proxy" is true' if server.proxy else None)
        if server.lazy and "lazy" not in dialect.keys:
            return 'its "lazy" is true'
        return "it has a login" if for_login and self.has_login(server) else None

    def refused_calls(self, proxied: Collection[str]) -> list[Diagnostic]:
        """A warning if the approval policy would have the proxy refuse these servers' calls."""
        if not proxied or "--mode" in self.options:
            return []
        try:
            mode = modes.resolve(self.enforced.settings, None)
        except McpctlError as error:
            return [replace(error.as_diagnostic(), severity="warning")]
        if mode.may_ask:
            return []
        message = (
            f'{mode.origin} is "never", so the proxy refuses each call to {", ".join(sorted(proxied))} '
            "that no rule allows"
        )
        hint = 'set approval_policy = "on-request", or allow their tools in permissions.toml'
        return [Diagnostic("warning", Code.APPROVAL_NEEDED, message, hint)]

    def has_login(self, server: Server) -> bool:
        if (key := (server.origin.path, server.name)) not in self._has_login:
            self._has_login[key] = self._find_login(server)
        return self._has_login[key]

    def _find_login(self, server: Server) -> bool:
        if url := login_store.url_of(self.paths, server):
            return login_store.find(self.paths, server, url) is not None
        # This shell may lack a variable of the URL.
        return isinstance(server.transport, Remote) and bool(
            login_store.folders_of_server(self.paths, server)
        )

    def lacking(self, server: Server, dialect: Dialect) -> list[str]:
        """The variables that the server needs, and that neither this client nor the store would give it."""
        if dialect.can_pass_on_variables:
            return []
        optional = references.with_default(server)
        return [
            name
            for name in self._needed(server)
            if name not in optional and not dialect.inherited.of({name: ""})
        ]

    def _needed(self, server: Server) -> list[str]:
        stored = (
            [] if self.is_portable else stored_secrets.usable_by(server, self.secrets, self.paths.workspace)
        )
        return [
            name for name in references.all_of(server) if name not in stored and VARIABLE_NAME.fullmatch(name)
        ]

    def _passed_on(self, server: Server, dialect: Dialect) -> dict[str, str]:
        names = self._needed(server)
        if dialect.variables_caveat:
            # It may pass the reference on as text, in place of a value that it would have passed on anyway.
            names = [name for name in names if not dialect.inherited.of({name: ""})]
        if "env_vars" in dialect.keys:
            is_remote = isinstance(server.transport, Remote)
            names += _KEYRING_VARIABLES if is_remote or references.storable(server) else ()
            names += [*_NETWORK_VARIABLES, *map(str.lower, _NETWORK_VARIABLES[:4])] if is_remote else ()
        # With an empty default, the client does not complain of a variable that the proxy can do without.
        optional = names if self.is_portable else references.with_default(server)
        has_defaults = Form.PLAIN in dialect.syntax
        return {
            name: f"${{{name}:-}}" if has_defaults and name in optional else f"${{{name}}}" for name in names
        }
