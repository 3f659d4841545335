"""Every test in this folder that asks for a provider gets oidc-provider."""

import base64
import json
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest

from support import real
from support.oauth import CLIENTS, KEY, SECRET, Browser


class OidcProvider:
    def __init__(self, issuer):
        self.issuer = issuer

    def control(self, **changes):
        query = urlencode({name: json.dumps(value) for name, value in changes.items()})
        return json.loads(Browser().open(f"{self.issuer}/control?{query}").text)

    def introspect(self, token):
        credentials = base64.b64encode(f"ci:{SECRET}".encode()).decode()
        page = Browser().open(f"{self.issuer}/token/introspection", {"token": token}, f"Basic {credentials}")
        return json.loads(page.text)


@contextmanager
def oidc_provider_at(registration=True):
    options = {"clients": CLIENTS, "registration": registration, "workloadKey": KEY.as_dict(private=False)}
    with real.listening(
        [*real.node_script("provider.cjs", "oidc-provider", oldest=22), json.dumps(options)]
    ) as issuer:
        yield OidcProvider(issuer)


@pytest.fixture
def fork_server():
    """None: these tests run mcpctl exactly as a user does, in a new Python each time."""


@pytest.fixture
def start_provider():
    return oidc_provider_at
