"""What well-known providers need. docs/reference/login.md gives the source of each row."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit


@dataclass(frozen=True)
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
    KnownProvider(
        "Microsoft Entra",
        r"login\.microsoftonline\.(com|us)",
        assume_pkce=True,
        send_resource=False,
        issuer_path_varies=True,
        prefers_localhost=True,
    ),
    KnownProvider("Amazon Cognito", r"cognito-idp\.[a-z]{2}(-[a-z]+)+-\d\.amazonaws\.com", assume_pkce=True),
    KnownProvider(
        "Google", r"accounts\.google\.com", authorize_params={"access_type": "offline", "prompt": "consent"}
    ),
    KnownProvider("Atlassian", r"auth\.atlassian\.com", issuer_path_varies=True),
    KnownProvider("Dropbox", r"www\.dropbox\.com", authorize_params={"token_access_type": "offline"}),
)
# All of Entra's clouds and products, also where a server's own metadata points to their login page.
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
