"""A FastMCP server on loopback, behind its OAuthProxy. $UPSTREAM is a django_toolkit.py."""

import os
import secrets
import socket
from pathlib import Path

import httpx2
import uvicorn
from fastmcp import FastMCP
from fastmcp.server.auth import AccessToken, OAuthProxy, TokenVerifier
from key_value.aio.stores.memory import MemoryStore

upstream = os.environ["UPSTREAM"]
listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
origin = f"http://127.0.0.1:{port}"
registration = {
    "redirect_uris": [f"{origin}/auth/callback"],
    "grant_types": ["authorization_code", "refresh_token"],
}
client = httpx2.post(f"{upstream}/register/", json=registration).raise_for_status().json()


class Verifier(TokenVerifier):
    async def verify_token(self, token):
        if httpx2.get(f"{upstream}/check", params={"token": token}).json()["active"]:
            return AccessToken(token=token, client_id=client["client_id"], scopes=["read"])
        return None


server = FastMCP(
    "proxied",
    auth=OAuthProxy(
        upstream_authorization_endpoint=f"{upstream}/authorize/",
        upstream_token_endpoint=f"{upstream}/token/",
        upstream_revocation_endpoint=f"{upstream}/revoke_token/",
        upstream_client_id=client["client_id"],
        upstream_client_secret=client["client_secret"],
        token_verifier=Verifier(required_scopes=["read"]),
        base_url=origin,
        forward_resource=False,
        client_storage=MemoryStore(),
        jwt_signing_key=secrets.token_bytes(32),
        fastmcp_access_token_expiry_seconds=int(os.environ["LIFETIME"]),
    ),
)


@server.tool
def greet() -> str:
    return "hello"


app = server.http_app()
Path(os.environ["ADDRESS_FILE"]).write_text(f"127.0.0.1 {port}\n", "utf-8")
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
