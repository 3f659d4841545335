"""Encrypting a text under the keyring's key, with AES-256-GCM."""

import base64
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_NONCE_BYTES = 12


def _cipher(key: str) -> AESGCM:
    # The SDK's store derives a key of its own from the same one.
    return AESGCM(HKDF(SHA256(), length=32, salt=None, info=b"mcpctl/v1").derive(key.encode()))


def encrypt(key: str, text: str, *, label: str) -> str:
    """The result decrypts only with the same label, so it cannot be moved to another record."""
    nonce = os.urandom(_NONCE_BYTES)
    return base64.b64encode(nonce + _cipher(key).encrypt(nonce, text.encode(), label.encode())).decode()


def decrypt(key: str, encrypted: str, *, label: str) -> str | None:
    """None if it is damaged, or was encrypted with another key or label."""
    try:
        data = base64.b64decode(encrypted)
        return _cipher(key).decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], label.encode()).decode()
    except (InvalidTag, ValueError):
        return None
