"""A copy of a login's current access token, so that using it does not cost the SDK's import.

The SDK's store stays the truth. A copy that is missing, damaged or out of date only costs that import.
"""

import json
import time
from contextlib import suppress
from typing import NamedTuple

from mcpctl import masking
from mcpctl.base import files, urls
from mcpctl.base.json_values.json_strings import map_strings
from mcpctl.base.paths import Paths
from mcpctl.client.auth import login_store
from mcpctl.client.auth.login_store import Login
from mcpctl.config.model import Server
from mcpctl.config.variables.expand import Expander
from mcpctl.errors import McpctlError
from mcpctl.formats.state_file import StateFormat

FILE_NAME = "token.json"


class AccessToken(NamedTuple):
    value: str
    # The Unix time at which to ask the SDK for a new one, or None if the provider gave no expiry.
    renew_at: float | None

    @property
    def is_fresh(self) -> bool:
        return self.renew_at is None or time.time() < self.renew_at


class _Copy(NamedTuple):
    valid_for: str
    renew_at: float | None
    token: str


_FORMAT = StateFormat("the copy of the access token", 1, _Copy, durable=False)


class TokenFile(NamedTuple):
    login: Login
    # None for a login that is not encrypted.
    key: str | None
    # A hash of the login and the server's OAuth settings. The copy is void once either has changed.
    valid_for: str
    name: str = FILE_NAME

    @classmethod
    def of(cls, paths: Paths, server: Server, login: Login, key: str | None) -> "TokenFile":
        remote, expander = server.remote, Expander(paths.workspace, stored=server.stored)
        oauth = map_strings(lambda text: expander.required(text, "oauth"), dict(remote.oauth.written))
        settings = json.dumps([login.status.id, oauth, remote.scopes, remote.oauth_resource], sort_keys=True)
        if remote.oauth.idp_issuer:
            name = login_store.company_token_name(server, login_store.url_of(paths, server) or "")
            return cls(login, key, files.digest(settings + name), name)
        return cls(login, key, files.digest(settings))

    def read(self) -> AccessToken | None:
        copy = _FORMAT.read_or_none(self.login.folder / self.name)
        if copy and copy.valid_for == self.valid_for:
            value = self._decrypt(copy.token)
            if value and urls.is_header_value(value):
                masking.remember(value)
                return AccessToken(value, copy.renew_at)
        return None

    def write(self, token: AccessToken) -> None:
        copy = _Copy(self.valid_for, token.renew_at, self._encrypt(token.value))
        # The folder is missing if another command has just logged out, and then it must stay so.
        with suppress(McpctlError):
            _FORMAT.write(self.login.folder / self.name, copy, make_folder=False)

    def delete(self) -> None:
        with suppress(OSError):
            (self.login.folder / self.name).unlink()

    def _encrypt(self, value: str) -> str:
        if self.key is None:
            return value
        from mcpctl.secrets import encryption

        return encryption.encrypt(self.key, value, label=self.valid_for)

    def _decrypt(self, stored: str) -> str | None:
        if self.key is None:
            return stored
        from mcpctl.secrets import encryption

        return encryption.decrypt(self.key, stored, label=self.valid_for)
