"""What the configuration says, with variables still unexpanded."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self
from urllib.parse import SplitResult

from mcpctl import masking
from mcpctl.base import hints, repository
from mcpctl.base.paths import Paths, ServerId, display_path
from mcpctl.config.schema import BEARER_KEY, MAX_SECONDS, VARIABLE_SETTINGS
from mcpctl.config.settings import Settings
from mcpctl.config.variables import OURS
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


@dataclass(frozen=True)
class Timeouts:
    connect: float
    execute: float
    read: float

    def __str__(self) -> str:
        return ", ".join(f"{kind} {seconds:g} s" for kind, seconds in vars(self).items())


@dataclass(frozen=True)
class SettingsGroup:
    """An object in an entry, such as "oauth". A subclass has a field for each of its keys in the schema."""

    # The keys that are set, in the file's order, which stored hashes and exports depend on.
    written: Mapping[str, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.written)


@dataclass(frozen=True)
class OAuthSettings(SettingsGroup):
    client_id: str | None = None
    issuer: str | None = None
    client_metadata_url: str | None = None
    client_secret_env_var: str | None = None
    private_key_file: str | None = None
    key_id: str | None = None
    grant: str | None = None
    assertion_env_var: str | None = None
    callback_port: int | None = None
    redirect_uri: str | None = None
    authorize_params: Mapping[str, str] = field(default_factory=dict)
    assume_pkce: bool | None = None
    accept_issuer: str | None = None
    send_resource: bool | None = None
    assertion_audience: str | None = None
    idp_issuer: str | None = None
    idp_client_id: str | None = None
    idp_client_secret_env_var: str | None = None


@dataclass(frozen=True)
class TlsSettings(SettingsGroup):
    ca_file: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    client_key_password_env_var: str | None = None


class Credential(NamedTuple):
    """A variable that a setting names, and whose value is a secret."""

    path: KeyPath
    variable: str
    # The header that carries it in every request, if one does, and what precedes it there: "Bearer ".
    header: str = ""
    prefix: str = ""

    @property
    def header_value(self) -> str:
        return self.prefix + OURS.write(self.variable)


@dataclass(frozen=True)
class _Transport:
    """Each field is filled from the entry's key of the same name."""

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From settings that `schema.check` has passed."""
        given = {}
        for each in fields(cls):
            if (value := settings.get(each.name)) is not None:
                if isinstance(each.default, SettingsGroup):
                    value = type(each.default)(value, **value)
                given[each.name] = tuple(value) if isinstance(value, list) else value
        return cls(**given)

    @property
    def groups(self) -> dict[str, Mapping[str, Any]]:
        """Those that are set. "oauth" is always there, as stored fingerprints have it."""
        groups = {key: value for key, value in vars(self).items() if isinstance(value, SettingsGroup)}
        return {key: group.written for key, group in groups.items() if group or key == "oauth"}

    def as_json(self) -> dict[str, Any]:
        """Every field, for a fingerprint or an export."""
        plain = {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in vars(self).items()
            if key in self.groups or not isinstance(value, SettingsGroup)
        }
        return plain | self.groups


@dataclass(frozen=True)
class Stdio(_Transport):
    command: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None
    env_file: str | None = None

    @property
    def program(self) -> str:
        """The command without its folder and extension."""
        name = self.command.replace("\\", "/").rpartition("/")[2]
        return (name.rpartition(".")[0] or name).lower()

    @property
    def is_shell(self) -> bool:
        """Whether the program is a shell, which expands `$x` in its arguments itself."""
        return self.program in ("sh", "bash", "zsh", "dash", "fish", "pwsh", "powershell")


@dataclass(frozen=True)
class Remote(_Transport):
    url: str = ""
    sse: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)
    env_headers: Mapping[str, str] = field(default_factory=dict)
    bearer_token_env_var: str | None = None
    scopes: tuple[str, ...] = ()
    oauth_resource: str | None = None
    oauth: OAuthSettings = OAuthSettings()
    insecure_http_host: str | None = None
    tls: TlsSettings = TlsSettings()

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        env_headers = settings.get("env_http_headers", {}) | settings.get("env_headers", {})
        return super().of({**settings, "env_headers": env_headers})

    @property
    def bearer(self) -> Credential | None:
        name = self.bearer_token_env_var
        return Credential((BEARER_KEY,), name, "Authorization", "Bearer ") if name else None

    @property
    def credentials(self) -> list[Credential]:
        """Every variable that a setting names, also one that another credential wins over."""
        in_headers = [Credential(("env_headers", key), name, key) for key, name in self.env_headers.items()]
        in_groups = [
            Credential((group, key), name)
            for group, written in self.groups.items()
            for key, name in written.items()
            if name and (group, key) in VARIABLE_SETTINGS
        ]
        return [*in_headers, *filter(None, [self.bearer]), *in_groups]

    def allows_cleartext(self, url: SplitResult) -> bool:
        """The setting may name a host, or a host and its port."""
        allowed = (self.insecure_http_host or "").strip().lower()
        return allowed in (url.hostname, url.netloc.rpartition("@")[2].lower())

    def variable_setting(self, header: str, value: str) -> tuple[KeyPath, str] | None:
        """The setting that can replace a header whose value is a variable, and that variable's name.

        `Authorization: Bearer ${TOKEN}` gives `(("bearer_token_env_var",), "TOKEN")`.
        None if there is no such setting, or if using it would change which credential wins.
        """
        bearer = re.match(r"(?i)bearer +", value := value.strip())
        found = OURS.whole(value[bearer.end() :] if bearer else value)
        same_name = [name for name in (*self.headers, *self.env_headers) if name.lower() == header.lower()]
        if not found or found.kind != "variable" or found.default is not None or len(same_name) > 1:
            return None
        if not bearer:
            return ("env_headers", header), found.name
        can_use_bearer = header.lower() == "authorization" and self.bearer_token_env_var in (None, found.name)
        return ((BEARER_KEY,), found.name) if can_use_bearer else None

    def name_header_variables(self, entry: dict[str, Any]) -> None:
        """Turn each of the entry's headers that has a `variable_setting` into that setting."""
        for header, value in list(entry.get("headers", {}).items()):
            if setting := self.variable_setting(header, value):
                (key, *inner), variable = setting
                entry[str(key)] = {**entry.get(str(key), {}), header: variable} if inner else variable
                del entry["headers"][header]


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class StoredSecrets:
    """What the secret store has for the variables that a server names and the environment lacks."""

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


@dataclass(frozen=True)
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

    @property
    def id(self) -> ServerId:
        return ServerId.of(self.origin.path, self.name)

    @property
    def account_id(self) -> ServerId:
        """Whose logins and grants it uses. All worktrees of a repository use those of the main one."""
        file, name = self.id
        return ServerId(file if self.origin.scope == "user" else repository.in_main_worktree(file), name)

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


@dataclass(frozen=True)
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


@dataclass(frozen=True)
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
