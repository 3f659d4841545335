"""Reading a secret from a hidden prompt, or from stdin."""

import getpass
import os
import select
import sys

from mcpctl import masking
from mcpctl.base import streams
from mcpctl.errors import UsageError
from mcpctl.secrets import sources, vault_references

# A terminal cuts a longer line without a word.
_MAX_TYPED_BYTES = 1023 if sys.platform == "darwin" else 4095
# The lines of one paste arrive closer together than this.
_PASTE_SECONDS = 0.05


def _read_hidden(prompt: str) -> str:
    if sys.platform != "win32" and streams.is_terminal(0):
        # getpass takes the first line of a paste, even a blank one, and drops the rest.
        import termios

        before, hidden = termios.tcgetattr(0), termios.tcgetattr(0)
        hidden[3] &= ~termios.ECHO
        try:
            termios.tcsetattr(0, termios.TCSAFLUSH, hidden)
            print(prompt, end="", file=sys.stderr, flush=True)
            data = b""
            while line := os.read(0, sources.MAX_VALUE_BYTES):
                data += line
                if line.endswith(b"\n") and not select.select([0], [], [], _PASTE_SECONDS)[0]:
                    break
        finally:
            termios.tcsetattr(0, termios.TCSAFLUSH, before)
        print(file=sys.stderr)
        return data.decode(errors="surrogateescape").removesuffix("\n")
    try:
        return getpass.getpass(prompt, sys.stderr)
    except EOFError:
        return ""


def _remember(value: str) -> None:
    # A vault's reference is no secret, and the warning about it quotes it.
    if not vault_references.reader(value, must_be_a_key=True):
        masking.remember(value)


def ask(prompt: str) -> str:
    """What the user types, trimmed, which may be nothing."""
    typed = _read_hidden(prompt)
    is_cut, typed = len(typed.encode(errors="replace")) >= _MAX_TYPED_BYTES, typed.strip()
    if is_cut or "\n" in typed or typed.startswith("-----BEGIN"):
        raise UsageError(
            "a prompt takes only one short line", "pipe the secret in, or redirect it from a file"
        )
    _remember(typed)
    return typed


def read(name: str) -> str:
    if streams.is_terminal(0):
        data = ask(f"Value of {name} (hidden): ").encode(errors="surrogateescape")
    else:
        data = sys.stdin.buffer.read(sources.MAX_VALUE_BYTES + 1)
    value = sources.clean(data, "the value")
    _remember(value)
    return value
