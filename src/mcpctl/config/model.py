"""What the configuration says, with variables still unexpanded."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.base.frozen import frozen
from mcpctl.base.git import repository
from mcpctl.base.paths import Paths, ServerId, display_path
from mcpctl.config.schema import MAX_SECONDS
from mcpctl.config.settings import Settings
from mcpctl.config.transport_settings import Remote, Stdio
from mcpctl.errors import Code, Diagnostic, Location, McpctlError, Severity, did_you_mean
from mcpctl.formats.jsonc import Document, KeyPath
from mcpctl.formats.toml import TomlDocument
from mcpctl.secrets.store import Record

# "named" is the file given with --config, which is trusted.
# "checked" is a file given only to be read, as in `mcpctl validate FILE`, which may be untrusted.
# "unsaved" is no file: the server is given with --url or --stdio.
Scope = Literal["user", "project", "named", "checked", "unsaved"]
Source = Document | TomlDocument
TransportName = Literal["stdio", "http", "sse"]

DEFAULT_TIMEOUTS = {"connect_timeout": 30, "execute_timeout": 1800, "read_timeout": 120}
DOWNLOADING_LAUNCHERS = frozenset({"npx", "pnpx", "bunx", "uvx", "pipx", "dnx"})
DOWNLOAD_TIMEOUT = 120


@frozen
class Timeouts:
    connect: float
    execute: float
    read: float

    def __str__(self) -> str:
        return ", ".join(f"{kind} {seconds:g} s" for kind, seconds in vars(self).items())


@frozen
class Origin:
    """Where a server is declared."""

    document: Source
    key_path: KeyPath
    scope: Scope
    # For another client's file: maps our key paths to that client's, such as env to environment.
    source_keys: Mapping[KeyPath, KeyPath] = field(default_factory=dict)
    # False for another client's file, for which no hint suggests an edit by mcpctl.
    is_codewhales: bool = True

    @property
    def path(self) -> Path:
        return self.document.path

    def locate(self, *keys: str | int) -> Location:
        known = next((n for n in (2, 1) if keys[:n] in self.source_keys), None)
        theirs = (*self.source_keys[keys[:known]], *keys[known:]) if known else keys
        return self.document.locate((*self.key_path, *theirs))


@frozen
class StoredSecrets:
    """What the secret store has for the variables that a server names, unless the environment comes first."""

    # Those that it may use.
    records: Mapping[str, Record] = field(default_factory=dict)
    # Why it cannot have each of the others.
    refusals: Mapping[str, McpctlError] = field(default_factory=dict, compare=False)
    # None until `stored_secrets.unlock` has read them.
    values: Mapping[str, str] | None = None

    def value(self, name: str) -> str | None:
        """While they are locked, a stand-in that changes whenever the secret is set."""
        if name not in self.records:
            return None
        return f"stored-{self.records[name].id}" if self.values is None else self.values[name]


NOTHING_STORED = StoredSecrets()


@frozen
class Server:
    name: str
    transport: Stdio | Remote
    origin: Origin
    entry: Any
    timeouts: Timeouts
    enabled: bool = True
    required: bool = False
    enabled_tools: frozenset[str] = frozenset()
    disabled_tools: frozenset[str] = frozenset()
    always_allow_tools: frozenset[str] = frozenset()
    # Each literal secret, with its key path in the entry.
    secrets: tuple[masking.Secret, ...] = field(default=(), repr=False)
    # The first error that keeps the entry from being used.
    problem: Diagnostic | None = None
    # To start it as another client would: what it inherits. Its references are then filled in already.
    client_environment: Mapping[str, str] | None = field(default=None, repr=False)
    stored: StoredSecrets = field(default=NOTHING_STORED, repr=False)
    # Whether the proxy and the gateway answer from the cache until a request needs the server.
    lazy: bool = False
    keep_alive: bool = False
    shared: bool = False
    lock_tools: bool = True
    # Whether other clients get a proxy entry. None leaves it to what the server needs.
    proxy: bool | None = None
    # The client whose own filters it has, if those are not the list's. See `origins`.
    seen_by: str | None = None
    # For an unsaved server: the configured ones with its URL or command line, whose rules and filters hold.
    same_target_servers: tuple["Server", ...] = ()
    # Why this sound entry may not be used here: its project is untrusted, or an untrusted one has its name.
    refusal: Diagnostic | None = None
    # For a project's server: the user's own of that name, which it hides.
    hides: "Server | None" = field(default=None, compare=False)
    tags: tuple[str, ...] = ()

    def matches(self, tags: Collection[str]) -> bool:
        """Whether it has one of the tags. Without any, every server matches."""
        return not tags or any(tag in tags for tag in self.tags)

    @cached_property
    def id(self) -> ServerId:
        return ServerId.of(self.origin.path, self.name)

    @property
    def account_id(self) -> ServerId:
        """Whose logins and grants it uses. All worktrees of a repository use those of the main one."""
        file, name = self.id
        return ServerId(file if self.origin.scope == "user" else repository.in_main_worktree(file), name)

    @property
    def ids_before_link(self) -> list[ServerId]:
        """What `id` was before the user's own file, or its folder, was moved into dotfiles and linked back."""
        path = self.origin.path
        if self.origin.scope != "user" or str(path) == self.id.file:
            return []
        folders = (
            os.path.realpath(path.parent),
            Path(os.path.realpath(path.parent.parent), path.parent.name),
        )
        return [ServerId(os.path.join(folder, path.name), self.name) for folder in folders]

    def workspace(self, current: Path) -> Path:
        """What ${workspaceFolder} means for it. A project's server has its project, from any subfolder."""
        return self.origin.path.parent.parent if self.origin.scope == "project" else current

    @property
    def transport_name(self) -> TransportName:
        if isinstance(self.transport, Stdio):
            return "stdio"
        return "sse" if self.transport.sse else "http"

    @property
    def remote(self) -> Remote:
        """For code that only a remote server reaches."""
        assert isinstance(self.transport, Remote)
        return self.transport

    def command(self, verb: str, *words: str) -> str:
        """`mcpctl VERB NAME WORDS…` in backticks, with the options that find this server."""
        return hints.command(verb, self.name, *words, config=self._file_to_name)

    def secret_command(self, *words: str) -> str:
        """`mcpctl secret WORDS… NAME`."""
        return hints.command("secret", *words, self.name, config=self._file_to_name)

    @property
    def _file_to_name(self) -> str | None:
        return display_path(self.origin.path) if self.origin.scope == "checked" else None

    def set_command(self, *assignments: str) -> str:
        """What to "run" to change this server: a `mcpctl set` line, or an editor for another client's file."""
        if not self.origin.is_codewhales:
            return f"an editor on {display_path(self.origin.path)} ({' '.join(assignments)})"
        return self.command("set", *assignments, *(["--project"] if self.origin.scope == "project" else []))

    def advise(self, advice: str, *assignments: str) -> str:
        """The advice, and the `mcpctl set` line that follows it, unless this is another client's file."""
        return f"{advice}: {self.set_command(*assignments)}" if self.origin.is_codewhales else advice

    def advise_switch(self, advice: str, verb: Literal["enable", "disable"], tool: str | None = None) -> str:
        """Like `advise`, for turning this server or one of its tools on or off."""
        if not self.origin.is_codewhales:
            return f"{advice} in {display_path(self.origin.path)}"
        words = () if tool is None else ("--tool", hints.word_or("TOOL", tool))
        return f"{advice} with {self.command(verb, *words)}"

    def advise_more_time(self, kind: Literal["connect", "execute", "read"]) -> str:
        seconds = min(max(2 * int(getattr(self.timeouts, kind)), DOWNLOAD_TIMEOUT), MAX_SECONDS)
        return self.advise(f'raise its "{kind}_timeout"', f"{kind}_timeout={seconds}")

    def finding(
        self, severity: Severity, code: Code, message: str, hint: str | None, *keys: str | int
    ) -> Diagnostic:
        return Diagnostic.about_server(severity, code, message, hint, self.name, self.origin.locate(*keys))

    def require_valid(self) -> None:
        """Raise if the entry has an error that keeps it from being used, or may not be used here."""
        if problem := self.refusal or self.problem:
            # Whoever shows the error names the server.
            raise McpctlError(problem.code, problem.cause, problem.hint)

    def offers(self, tool: str) -> bool:
        is_listed = not self.enabled_tools or tool in self.enabled_tools
        return (
            is_listed
            and tool not in self.disabled_tools
            and all(other.offers(tool) for other in self.same_target_servers)
        )


def tagged(servers: Collection[Server], tags: Collection[str]) -> list[Server]:
    """The servers with one of the tags. A tag that none has is an error, as it may be misspelt."""
    known = sorted({tag for server in servers for tag in server.tags})
    for tag in tags:
        if tag not in known:
            hint = did_you_mean(tag, known) or f"tag one with {hints.command('set', 'NAME', f'tags={tag}')}"
            raise McpctlError(Code.UNKNOWN_SERVER, f'no server has the tag "{tag}"', hint)
    return [server for server in servers if server.matches(tags)]


@frozen
class ServerFile:
    path: Path
    scope: Scope
    # None if there is no such file.
    document: Source | None
    servers: Mapping[str, Server] = field(default_factory=dict)
    diagnostics: tuple[Diagnostic, ...] = ()
    timeouts: Mapping[str, float] = field(default_factory=dict)
    is_codewhales: bool = True

    def command(self, verb: str, *words: str) -> str:
        """A command such as `validate` or `lock` for this file. --config would trust a stranger's file."""
        return hints.command(verb, *([display_path(self.path)] if self.scope == "checked" else []), *words)


@frozen
class Config:
    paths: Paths
    settings: Settings
    files: tuple[ServerFile, ...]
    servers: Mapping[str, Server]
    # Warnings that belong to no one server, such as a project file that is not trusted.
    notices: tuple[Diagnostic, ...] = ()

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [*self.notices, *(found for file in self.files for found in file.diagnostics)]

    @property
    def problems(self) -> list[Diagnostic]:
        """The errors and notices, which every command prints. Warnings about content are left to `validate`."""
        return [found for found in self.diagnostics if found.severity == "error" or found in self.notices]

    def server(self, name: str) -> Server:
        """The server to use or change. Raises if the name could mean another."""
        refusal = (server := self.declared(name)).refusal
        if refusal and refusal.code is Code.AMBIGUOUS_SERVER:
            raise McpctlError(refusal.code, refusal.message, refusal.hint)
        return server

    def declared(self, name: str) -> Server:
        if name not in self.servers:
            hint = did_you_mean(name, self.servers) or next(
                (f"{notice.message}: {notice.hint}" for notice in self.notices),
                f"{hints.command('list')} shows the configured servers",
            )
            where = {"user": " in your own file", "project": " in the project's file", None: ""}
            message = f'there is no server named "{name}"{where[self.paths.chosen_file]}'
            raise McpctlError(Code.UNKNOWN_SERVER, message, hint)
        return self.servers[name]

    def select(self, names: Iterable[str], tags: Collection[str] = ()) -> list[Server]:
        """The named servers and those with one of the tags, or else all of them."""
        if tags:
            names = [*names, *(server.name for server in tagged(self.servers.values(), tags))]
        return [self.server(name) for name in dict.fromkeys(names)] or list(self.servers.values())
