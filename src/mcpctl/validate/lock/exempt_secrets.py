"""Which secrets of an entry may change without drift.

Masking errs towards hiding. This errs the other way: text that only looks like a secret may be a script,
a host or a reference, and then a change to it must not pass.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from mcpctl import masking
from mcpctl.config.transport_settings import Stdio
from mcpctl.formats.jsonc import KeyPath

# Nothing here ends a word of a script or a part of a URL, or starts an option, a path or a reference.
_WORD = r"[A-Za-z0-9_+](?:[A-Za-z0-9_+=~-]|\.(?!\.)|%[2-7][0-9A-Fa-f])*+"
# A value that stands alone is not parsed, so it may hold what passwords and base64 do.
_PASSWORD = r"(?![-.~/!@*])(?!.*(?:\.\.|://|\$[A-Za-z_]|%\w+%))[A-Za-z0-9_+=~./!@#%^*?,:&$-]++"
_SCHEME = r"(?:[A-Za-z-]{1,30} )?"
_LABEL = rf"""(?:^|[\s?&;,"'{{=])(?:([\w.-]+)["']?(?:=|: ?)|(--[\w-]+) )["']?{_SCHEME}\Z"""
_URL_USER = r"""://[^\s/:@?#\\"']*:\Z"""
_MAX_LABEL_LENGTH = 200
# A value with more secrets than this has none exempt, so that the work stays linear.
_MAX_SECRETS_IN_VALUE = 32
# Such a name may mention a secret, as AWS_CREDENTIAL_PROCESS does, but its value says what runs or where to.
_STEERS = (
    r"(?i)(?:process|program|command|cmd|script|exec|helper|askpass|hook|plugin|module|provider|options|opts"
    r"|args|file|path|dir|url|uri|host|server|endpoint|proxy|issuer|var|env|name)s?\Z"
)
_NEVER_IN = ("cwd", "env_file", "envFile", "env_headers", "env_http_headers", "env_vars")


def without_exempt(entry: Any, secrets: Iterable[tuple[KeyPath, str]]) -> tuple[Any, bool]:
    """The entry with the exempt secrets cut out, and whether any other secret is left in it."""
    by_path: dict[KeyPath, set[str]] = {}
    for path, secret in secrets:
        by_path.setdefault(path, set()).add(secret)
    left = set(by_path)
    script = _shell_words(entry)

    def copy(value: Any, path: KeyPath, name: str) -> Any:
        if isinstance(value, dict):
            return {"object": {key: copy(item, (*path, key), key) for key, item in value.items()}}
        if isinstance(value, list):
            # A shell may run any whole argument, whatever flag comes before it.
            flags = ["", *(str(item) if str(item).startswith("-") and not script else "" for item in value)]
            return [copy(item, (*path, index), flags[index]) for index, item in enumerate(value)]
        found = by_path.get(path, set())
        if not 0 < len(found) <= _MAX_SECRETS_IN_VALUE or path == ("command",) or path[0] in _NEVER_IN:
            return value
        text = str(value)
        is_parsed = isinstance(path[-1], int) or name in script
        spans = sorted(span for secret in found for span in _exempt(text, secret, name, is_parsed))
        if {text[start:end] for start, end in spans} == found:
            left.discard(path)
        # Pieces, as a mark in the text could be written into the file too.
        starts, ends = [0, *(end for _, end in spans)], [*(start for start, _ in spans), len(text)]
        return {"around": [text[a:b] for a, b in zip(starts, ends, strict=True)]} if spans else value

    return copy(entry, (), ""), bool(left)


def _shell_words(entry: Any) -> str:
    """The command line, if a shell is part of it."""
    parts = [entry.get(key) for key in ("command", "args")] if isinstance(entry, dict) else []
    words = [str(word) for part in parts for word in (part if isinstance(part, list) else [part])]
    return " ".join(words) if any(Stdio(word).is_shell for word in words) else ""


def _names_a_secret(name: str) -> bool:
    return masking.is_secret_name(name.lstrip("-")) and not re.search(_STEERS, name)


def _exempt(text: str, secret: str, name: str, is_parsed: bool) -> Iterator[tuple[int, int]]:
    """Where the text has the secret as a plain value, straight after a secret's name or a URL's user."""
    is_word = re.fullmatch(_WORD, secret)
    if _names_a_secret(name) and re.fullmatch(_SCHEME + re.escape(secret), text):
        if is_word or (not is_parsed and re.fullmatch(_PASSWORD, secret)):
            yield len(text) - len(secret), len(text)
    elif is_word:
        for match in re.finditer(re.escape(secret), text):
            before = text[max(match.start() - _MAX_LABEL_LENGTH, 0) : match.start()]
            label = re.search(_LABEL, before)
            is_password = re.search(_URL_USER, before) and text.startswith("@", match.end())
            if is_password or (label and _names_a_secret(label[1] or label[2])):
                yield match.span()
