"""Client assertions signed with a private key (RFC 7523), in place of a client secret."""

from pathlib import Path

from authlib.oauth2.rfc7523 import private_key_jwt_sign
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from joserfc.jwk import ECKey, OKPKey, RSAKey
from mcp.client.oauth import AssertionProvider

from mcpctl.base import files
from mcpctl.errors import Code, McpctlError

_LIFETIME_SECONDS = 300
_CURVES = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}


def _load(path: Path) -> tuple[RSAKey | ECKey | OKPKey, str]:
    hint = "oauth.private_key_file takes an unencrypted RSA, NIST-curve or Ed25519 key in PEM form"
    if (pem := files.read_bytes(path)) is None:
        raise McpctlError(Code.BAD_PRIVATE_KEY, f"the private key {path} does not exist", hint)
    try:
        key = load_pem_private_key(pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if isinstance(key, rsa.RSAPrivateKey):
        return RSAKey.import_key(pem), "RS256"
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in _CURVES:
        return ECKey.import_key(pem), _CURVES[key.curve.name]
    if isinstance(key, ed25519.Ed25519PrivateKey):
        return OKPKey.import_key(pem), "EdDSA"
    raise McpctlError(Code.BAD_PRIVATE_KEY, f"{path} holds no usable private key", hint)


def signer(path: Path, client_id: str, key_id: str | None, audience: str | None) -> AssertionProvider:
    key, algorithm = _load(path)
    header = {"kid": key_id} if key_id else None

    async def sign(issuer: str) -> str:
        return private_key_jwt_sign(
            key, client_id, audience or issuer, algorithm, header=header, expires_in=_LIFETIME_SECONDS
        )

    return sign
