"""The QODERCLI_* variables, and the permission mode for each sandbox and approval policy."""

import os

from mcpctl.base.frozen import frozen
from mcpctl.errors import UsageError

MAX_TIMEOUT_MS = 3_600_000
MAX_OUTPUT_MB = 1024

PERMISSION_MODES = ("dont_ask", "accept_edits", "bypass_permissions", "auto", "default")
APPROVAL_POLICIES = {"untrusted": "dont_ask", "on-request": "auto", "never": "bypass_permissions"}
SANDBOXES = {
    "read-only": "dont_ask",
    "workspace-write": "accept_edits",
    "danger-full-access": "bypass_permissions",
}


@frozen
class Settings:
    program: str
    timeout_ms: int
    max_output_bytes: int
    permission_mode: str


def load() -> Settings:
    mode = _text("QODERCLI_DEFAULT_PERMISSION_MODE") or "dont_ask"
    if mode not in PERMISSION_MODES:
        hint = f"use one of {', '.join(PERMISSION_MODES)}"
        raise UsageError("QODERCLI_DEFAULT_PERMISSION_MODE is not a permission mode", hint)
    return Settings(
        program=_text("QODERCLI_PATH") or "qodercli",
        timeout_ms=_number("QODERCLI_TIMEOUT_MS", 600_000, MAX_TIMEOUT_MS),
        max_output_bytes=_number("QODERCLI_MAX_OUTPUT_MB", 50, MAX_OUTPUT_MB) << 20,
        permission_mode=mode,
    )


def _text(name: str) -> str:
    return os.environ.get(name, "").strip()


def _number(name: str, default: int, maximum: int) -> int:
    text = _text(name) or str(default)
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= maximum):
        raise UsageError(f"{name} must be a whole number from 1 to {maximum}", f"unset it for {default}")
    return int(text)
