"""Converts one server's OAuth settings into the SDK's settings and auth objects."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from mcp.client.oauth import (
    GrantContext,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthSteps,
    OAuthStore,
    RegisteredClient,
    ServerSettings,
    StepContext,
    UserAuth,
    client_credentials,
    jwt_bearer,
)

from mcpctl.base import urls
from mcpctl.base.frozen import frozen
from mcpctl.client.auth import login_store
from mcpctl.client.auth.oauth import known_providers
from mcpctl.client.auth.oauth.known_providers import KnownProvider
from mcpctl.client.auth.oauth.provider_http import ProviderHttp, Published
from mcpctl.config.model import Config, Server
from mcpctl.config.transport_settings import Remote
from mcpctl.config.variables.expand import Expander
from mcpctl.errors import Code, McpctlError

USER = "mcpctl"


@frozen
class Account:
    """A remote server's OAuth settings. `url` has its variables expanded."""

    config: Config
    server: Server
    url: str
    secret_setting: ClassVar[str] = "oauth.client_secret_env_var"

    @property
    def remote(self) -> Remote:
        return self.server.remote

    @property
    def _expander(self) -> Expander:
        return Expander(self.config.paths.workspace, stored=self.server.stored)

    def option(self, key: str) -> str | None:
        """One of the text settings, expanded only now, so that an unused one may name an unset variable."""
        value = getattr(self.remote.oauth, key)
        return self._expander.required(value, f"oauth.{key}") if value else None

    def provider(self, issuer: str) -> KnownProvider:
        """What this provider needs: its row in the table, with the server's own settings on top."""
        known, oauth = known_providers.find(issuer), self.remote.oauth
        # Whoever names a resource wants it sent, as Entra's older endpoints need.
        sends_resource = known.send_resource or bool(self.remote.oauth_resource)
        return replace(
            known,
            assume_pkce=known.assume_pkce if oauth.assume_pkce is None else oauth.assume_pkce,
            send_resource=sends_resource if oauth.send_resource is None else oauth.send_resource,
            prefers_localhost=known.prefers_localhost and not oauth.redirect_uri,
            authorize_params={
                name: value
                for name, value in known.authorize_params.items()
                if name not in oauth.authorize_params
            },
        )

    def own_authorize_params(self) -> dict[str, str]:
        return self._expander.mapping(self.remote.oauth.authorize_params, "oauth.authorize_params")

    def authorize_params(self, issuer: str) -> dict[str, str]:
        return {**self.provider(issuer).authorize_params, **self.own_authorize_params()}

    @property
    def has_credentials(self) -> bool:
        """Whether a client id or grant is configured. The issuer is then pinned, so no other gets the secrets."""
        return bool(self.remote.oauth.client_id or self.remote.oauth.grant)

    def known_issuer(self) -> str | None:
        return self.option("issuer") or login_store.pinned_issuer(*self._pin_key)

    def pin(self, issuer: str) -> None:
        if self.has_credentials and not self.known_issuer():
            login_store.pin_issuer(*self._pin_key, issuer)

    @property
    def _pin_key(self) -> tuple[Any, Server, str, str]:
        return self.config.paths, self.server, self.url, self.option("client_id") or ""

    async def issuer(self, steps: OAuthSteps) -> str | None:
        """The issuer of a pre-registered client: configured, pinned, or else discovered now."""
        if not self.has_credentials:
            return None
        if known := self.known_issuer():
            return known
        discovery = await self.auth(self.settings(None), InMemoryOAuthStore(), steps).discover()
        return discovery.authorization_server.issuer

    def settings(self, issuer: str | None, *, scopes: Sequence[str] = (), **more: Any) -> ServerSettings:
        """Without an `issuer`, the configured client and grant are left out."""
        scopes = scopes or self.remote.scopes
        grant = self._grant() if issuer else None
        client = self._client(issuer) if issuer else None
        try:
            return ServerSettings(
                client=client,
                issuer=self.option("issuer") or (None if client else issuer),
                resource=self.remote.oauth_resource,
                grant=grant,
                scopes=scopes if scopes or grant else None,
                token_timeout=login_store.TOKEN_TIMEOUT_SECONDS,
                allow_insecure_http=self.remote.allows_cleartext(urls.parse(self.url)),
                **more,
            )
        except ValueError as error:
            raise _bad_settings(self.server, error) from error

    def auth(self, settings: ServerSettings, store: OAuthStore, steps: OAuthSteps) -> UserAuth:
        try:
            app = OAuthApp(
                "mcpctl",
                store=store,
                client_metadata_url=self.option("client_metadata_url"),
                server_settings={self.url: settings},
                steps=steps,
                http_client_factory=self.http_client,
            )
        except ValueError as error:
            raise _bad_settings(self.server, error) from error
        return app.auth(self.url, user_id=USER)

    def context(self, settings: ServerSettings) -> StepContext:
        """The context for calling an SDK step directly, as the device flow does."""
        return StepContext(
            server_url=self.url,
            settings=settings,
            client_name="mcpctl",
            client_metadata_url=self.option("client_metadata_url"),
            http_client_factory=self.http_client,
        )

    def http_client(self, published: Published | None = None) -> ProviderHttp:
        return ProviderHttp(self.config, self.server, published)

    def _client(self, issuer: str) -> RegisteredClient | None:
        if not (client_id := self.option("client_id")):
            return None
        secret = provider = None
        if variable := self.option("client_secret_env_var"):
            secret = self._expander.credential(variable, self.secret_setting)
        if key_file := self.option("private_key_file"):
            from mcpctl.client.auth.oauth.assertions import signer

            path = self.server.origin.path.parent / os.path.expanduser(key_file)
            provider = signer(path, client_id, self.option("key_id"), self.option("assertion_audience"))
        return RegisteredClient(
            issuer=issuer, client_id=client_id, client_secret=secret, assertion_provider=provider
        )

    def assertion(self) -> str:
        return self._expander.credential(self.option("assertion_env_var") or "", "oauth.assertion_env_var")

    def _grant(self) -> Any:
        grant = self.remote.oauth.grant
        if grant == "jwt_bearer":
            assertion = self.assertion()

            async def get_assertion(_context: GrantContext) -> str:
                return assertion

            return jwt_bearer(get_assertion)
        return client_credentials if grant else None


def _bad_settings(server: Server, error: ValueError) -> McpctlError:
    reason = str(error).partition(". ")[0].replace("=", "")
    return McpctlError(
        Code.OAUTH_SETTINGS,
        f"the OAuth settings are unusable: {reason}",
        f"correct them with {server.set_command('KEY=VALUE')}",
    )
