"""Reading a secret from a hidden prompt, or from stdin."""

import getpass
import sys

from mcpctl import masking
from mcpctl.base import streams
from mcpctl.errors import UsageError
from mcpctl.secrets import sources

# A terminal cuts a longer line without a word.
_MAX_TYPED_BYTES = 1023 if sys.platform == "darwin" else 4095


def ask(prompt: str) -> str:
    """What the user types, which may be nothing."""
    try:
        typed = getpass.getpass(prompt, sys.stderr)
    except EOFError:
        return ""
    if len(typed.encode(errors="replace")) >= _MAX_TYPED_BYTES or typed.startswith("-----BEGIN"):
        raise UsageError(
            "a prompt takes only one short line", "pipe the secret in, or redirect it from a file"
        )
    masking.remember(typed)
    return typed


def read(name: str) -> str:
    if streams.is_terminal(0):
        data = ask(f"Value of {name} (hidden): ").encode(errors="surrogateescape")
    else:
        data = sys.stdin.buffer.read(sources.MAX_VALUE_BYTES + 1)
    value = sources.clean(data, "the value")
    masking.remember(value)
    return value
