"""The OpenID Connect login at a company's identity provider, which every server that names it shares."""

import re
from dataclasses import replace
from typing import ClassVar

import httpx2
from mcp.client.oauth import (
    AuthorizationServerMetadata,
    Discovery,
    OAuthError,
    OAuthUnavailableError,
    StepContext,
)
from pydantic import ValidationError

from mcpctl.base import hints, urls
from mcpctl.base.frozen import frozen
from mcpctl.client.auth.login_store import TOKEN_TIMEOUT_SECONDS
from mcpctl.client.auth.oauth.account import Account
from mcpctl.client.auth.oauth.provider_http import Published
from mcpctl.client.auth.oauth.steps import Steps
from mcpctl.config.transport_settings import Remote
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol.message_shapes import excerpt


@frozen
class CompanyAccount(Account):
    """A server's `oauth.idp_*` settings, in the form that the usual flows take. `url` is the issuer."""

    secret_setting: ClassVar[str] = "oauth.idp_client_secret_env_var"

    @classmethod
    def of(cls, account: Account) -> "CompanyAccount":
        issuer = (account.option("idp_issuer") or "").strip().rstrip("/")
        if not issuer.lower().startswith(("https://", "http://")) or "/.well-known/" in issuer:
            meant = re.sub(r"^(?!https?://)", "https://", issuer.partition("/.well-known/")[0], flags=re.I)
            line = account.server.set_command(
                f"oauth.idp_issuer={meant if hints.is_plain_word(meant) else 'URL'}"
            )
            raise McpctlError(Code.OAUTH_SETTINGS, "oauth.idp_issuer is not an issuer's URL", f"run {line}")
        urls.parse(issuer)
        return cls(account.config, account.server, issuer)

    @property
    def remote(self) -> Remote:
        own = self.server.remote.oauth
        oauth = replace(
            own,
            issuer=own.idp_issuer,
            client_id=own.idp_client_id,
            client_secret_env_var=own.idp_client_secret_env_var,
            client_metadata_url=None,
            private_key_file=None,
            grant=None,
            send_resource=False,
        )
        return replace(self.server.remote, oauth=oauth, scopes=("openid",), oauth_resource=None)


class CompanySteps(Steps):
    async def _discover(self, ctx: StepContext, needed: object) -> Discovery:
        """No MCP server names this provider, so its metadata comes straight from the issuer."""
        issuer = self._account.url
        self.published = Published()
        try:
            async with self._account.http_client(self.published) as http:
                url = f"{issuer}/.well-known/openid-configuration"
                response = await http.get(url, timeout=TOKEN_TIMEOUT_SECONDS)
        except httpx2.RequestError as error:
            raise OAuthUnavailableError("Discovery failed", reason="network_error") from error
        if response.is_server_error or response.status_code in (408, 429):
            raise OAuthUnavailableError(f"Discovery failed with HTTP {response.status_code}")
        try:
            server = AuthorizationServerMetadata.model_validate_json(response.content)
        except ValidationError as error:
            message = f"{excerpt(issuer)} publishes no OpenID Connect metadata (HTTP {response.status_code})"
            line = self._account.server.set_command("oauth.idp_issuer=URL")
            hint = f"name the identity provider's issuer with {line}"
            raise McpctlError(Code.OAUTH_SETTINGS, message, hint) from error
        # The browser opens this one, so the HTTP client's own check would not see it.
        page = urls.parse(server.authorization_endpoint or issuer)
        if urls.is_cleartext(page) and not self._account.remote.allows_cleartext(page):
            raise OAuthError("The identity provider's login page uses plain HTTP", reason="unsafe_url")
        if server.issuer.rstrip("/") != issuer:
            # As the SDK does: `discover` then decides whether the published issuer is allowed.
            server = server.model_copy(update={"issuer": issuer})
        return Discovery(authorization_server=server, resource=issuer)
