"""Reading a lock file of mcpctl 0.1.0, which masked whatever looked like a secret in a tool's name.

It stored `npm_getPackageDownloads` as `***`. Of several tools under one masked name, it kept only the last.
"""

import re
from typing import Any

from mcpctl.masking import MASK

_Tools = dict[str, dict[str, Any]]

# What that version took for a token. This must not change.
_TOKEN_FORMAT = (
    r"(?a)(?<![A-Za-z0-9])"
    r"(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|hf_|npm_|ntn_|lin_api_|sbp_|dop_v1_|figd_|shpat_"
    r"|sk-|[sr]k_(?:live|test)_|tvly-|pplx-|ctx7sk-|sntry[su]_|pypi-AgE|AIza|ya29\.)"
    r"(?=[\w-]{0,64}?(?:[0-9A-Z]|[a-z]{16}))[\w-]{16,}"
)


def restore_names(locked: _Tools, listed: _Tools) -> tuple[_Tools, list[str]]:
    """The locked tools under their real names, and the listed tools whose record was overwritten."""
    if not (masked := [key for key in locked if MASK in key and key not in listed]):
        return locked, []
    restored, unrecorded = dict(locked), []
    # The hash covers the real name.
    by_hash = {record["sha256"]: name for name, record in listed.items()}
    alike: dict[str, list[str]] = {}
    for name in listed:
        if name not in locked:
            alike.setdefault(re.sub(_TOKEN_FORMAT, MASK, name), []).append(name)
    for key in masked:
        names = alike.get(key, [])
        if name := by_hash.get(locked[key]["sha256"]) or (names[-1] if names else ""):
            restored[name] = restored.pop(key)
            # A tool that comes after the recorded one would have replaced it, so it is new.
            unrecorded += names[: names.index(name)] if name in names else []
    return restored, unrecorded
