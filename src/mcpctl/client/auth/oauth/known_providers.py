"""What well-known providers need. Keep the table in docs/reference/login.md in step."""

import re
from collections.abc import Mapping
from dataclasses import field
from urllib.parse import urlsplit

from mcpctl.base.frozen import frozen


@frozen
class KnownProvider:
    name: str
    # A regular expression for the host that serves its metadata.
    host: str
    assume_pkce: bool = False
    send_resource: bool = True
    # Whether its metadata may name another issuer on that same host.
    issuer_path_varies: bool = False
    prefers_localhost: bool = False
    authorize_params: Mapping[str, str] = field(default_factory=dict)

    def describe(self) -> str | None:
        """None for a provider that is not in the table, or whose row has no effect."""
        needs = {
            "uses PKCE, which its metadata does not list": self.assume_pkce,
            'leaves "resource" out': not self.send_resource,
            "accepts another issuer on the same host": self.issuer_path_varies,
            "redirects to localhost": self.prefers_localhost,
            f"adds {' and '.join(map('='.join, self.authorize_params.items()))}": self.authorize_params,
        }
        done = "; ".join(need for need, applies in needs.items() if applies)
        return f"This provider is {self.name}, so mcpctl {done}." if self.name and done else None


PROVIDERS = (
    # It supports S256, refuses `resource` (AADSTS901002), names {tenantid} in its shared metadata, and its
    # portal refuses a redirect to http://127.0.0.1.
    # https://github.com/MicrosoftDocs/entra-docs/blob/0ec14b1a85742a3e220fdbaed8c5285d192890d2/docs/identity-platform/authentication-national-cloud.md
    # https://github.com/MicrosoftDocs/entra-docs/blob/0c1ac842ddc96d49ce2897f751c6298dc524b9a5/docs/identity-platform/v2-oauth2-auth-code-flow.md
    # https://github.com/MicrosoftDocs/entra-docs/blob/04f65548622d3f134b13b4c1978d1471177e2b1c/docs/identity-platform/reference-error-codes.md
    # https://github.com/MicrosoftDocs/entra-docs/blob/05794d0ea1e7e965cf6fd3412b08e3df52fb94bd/docs/identity-platform/access-tokens.md
    # https://github.com/MicrosoftDocs/entra-docs/blob/0df6d8db784865d012dc43984b77995c6c4d26e2/docs/identity-platform/reply-url.md
    KnownProvider(
        "Microsoft Entra",
        r"login\.microsoftonline\.(com|us)",
        assume_pkce=True,
        send_resource=False,
        issuer_path_varies=True,
        prefers_localhost=True,
    ),
    # https://docs.aws.amazon.com/ko_kr/cognito/latest/developerguide/federation-endpoints.html
    # https://docs.aws.amazon.com/en_us/cognito/latest/developerguide/using-pkce-in-authorization-code.html
    KnownProvider("Amazon Cognito", r"cognito-idp\.[a-z]{2}(-[a-z]+)+-\d\.amazonaws\.com", assume_pkce=True),
    # See "Obtaining a new Refresh Token":
    # https://github.com/googleapis/google-auth-library-nodejs/blob/0ca99aa2962c49faee09853c56ec00c336b7930e/.readme-partials.yaml
    KnownProvider(
        "Google", r"accounts\.google\.com", authorize_params={"access_type": "offline", "prompt": "consent"}
    ),
    # From users' reports, not Atlassian's docs. Its /v1/mcp is said to name an issuer on another host, which
    # needs oauth.accept_issuer.
    # https://github.com/atlassian/atlassian-mcp-server/issues/205
    # https://github.com/atlassian/atlassian-mcp-server/issues/148
    KnownProvider("Atlassian", r"auth\.atlassian\.com", issuer_path_varies=True),
    # That this host serves the metadata rests on other projects' code.
    # https://dropbox.tech/developers/using-oauth-2-0-with-offline-access
    # https://github.com/nextauthjs/next-auth/pull/12161
    KnownProvider("Dropbox", r"www\.dropbox\.com", authorize_params={"token_access_type": "offline"}),
)
# All of Entra's clouds and products, also where a server's own metadata points to their login page.
# They get no prompt=consent, which users report to block those who may not consent:
# https://github.com/anthropics/claude-code/issues/94804
# https://github.com/anomalyco/opencode/issues/46361
_ENTRA_PAGE = re.compile(
    r"login\.(microsoftonline\.(com|us)|microsoft\.com|windows\.net|partner\.microsoftonline\.cn|chinacloudapi\.cn)"
    r"|[\w-]+\.(ciamlogin|b2clogin)\.com"
)
UNKNOWN = KnownProvider("", "")


def is_entra(*urls: str) -> bool:
    return any(_ENTRA_PAGE.fullmatch(urlsplit(url).hostname or "") for url in urls)


def find(issuer: str) -> KnownProvider:
    """`issuer` is the URL that the metadata was fetched from, never the one that the metadata claims."""
    parts = urlsplit(issuer)
    matches = (
        each for each in PROVIDERS if parts.scheme == "https" and re.fullmatch(each.host, parts.netloc)
    )
    return next(matches, UNKNOWN)
