"""How a server is started or reached, with variables still unexpanded."""

import re
from collections.abc import Mapping
from dataclasses import field, fields
from typing import Any, NamedTuple, Self
from urllib.parse import SplitResult

from mcpctl.base.frozen import frozen
from mcpctl.config.schema import BEARER_KEY, VARIABLE_SETTINGS
from mcpctl.config.variables import OURS
from mcpctl.formats.jsonc import KeyPath


@frozen
class SettingsGroup:
    """An object in an entry, such as "oauth". A subclass has a field for each of its keys in the schema."""

    # The keys that are set, in the file's order, which stored hashes and exports depend on.
    written: Mapping[str, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.written)


@frozen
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


@frozen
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


@frozen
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
        groups = self.groups
        plain = {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in vars(self).items()
            if key in groups or not isinstance(value, SettingsGroup)
        }
        return plain | groups


@frozen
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


@frozen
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
