"""Recognising secrets, and masking them wherever they turn up.

A secret found in a config entry, a variable or a login is remembered for the rest of the process, and
everything that mcpctl prints or stores passes through `mask`.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

MASK = "***"

# Shorter values are masked where they are declared, but not searched for in other text: "1" is everywhere.
_MIN_SEARCHED_LENGTH = 4
# Below this length a value could be part of an ordinary word, so it is masked only as a whole word.
_MIN_EMBEDDED_LENGTH = 8

_SECRET_WORD = re.compile(
    r"\w*(token|secret|password|passwd|passphrase|apikey|accesskey|privatekey|secretkey)\d*"
    r"|key\d*|pass|pwd|pat|auth|authorization|bearer|cookies?|credentials?|jwt|sig|signature|dsn"
)
# `TOKEN_FILE` and `AUTH_MODE` say where a secret is or how it is used.
_NOT_THE_SECRET_ITSELF = re.compile(
    r"file|path|dir|url|uri|endpoint|host|port|env|var|name|user|username|id|type|mode|method|scopes?"
    r"|limit|count|timeout|ttl|enabled|stdin|provider|format|prefix|region|domain|tenant|realm|audience|issuer"
    r"|strategy|algorithm|length|size|source|location|field|expiry|cache|store|version"
)
_NOT_A_SECRET_KEY = ("no", "max", "sort", "public", "primary", "foreign", "partition", "cache")
_WORD = re.compile(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*")
_SWITCH_VALUES = frozenset({"", "true", "false", "yes", "no", "on", "off", "none", "null", "oauth"})
_REFERENCE = re.compile(r"\$\{(?:env:|input:)?[\w.-]+\}|\$?\{(?:env|file):[^{}]+\}|\$[A-Z_]+\b")
_DEFAULTED_REFERENCE = re.compile(r"\$\{\w+:-([^}]{0,4096})\}")
_AUTH_SCHEME = re.compile(r"^(?:bearer|basic|token|bot|apikey)\s+", re.IGNORECASE)

_TOKEN_FORMAT = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|hf_|npm_|ntn_|lin_api_|sbp_|dop_v1_|figd_|shpat_"
    r"|sk-|[sr]k_(?:live|test)_|tvly-|pplx-|ctx7sk-|sntry[su]_|pypi-AgE|AIza|ya29\.)"
    # Package names start with these too. A token has a digit, a capital or a long unbroken run.
    r"(?=[\w-]{0,64}?(?:[0-9A-Z]|[a-z]{16}))[\w-]{16,}"
    r"|A[KS]IA[0-9A-Z]{16}\b"
    r"|(?<![_-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    re.ASCII,
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----([^-]+)")
_URL_PASSWORD = re.compile(r"://[^\s/:@\"']*:(?!\d+/)([^\s/\"']+|[^\s@\"']{1,256})@")
# Go's database form, user:password@tcp(…), and a connection string's Password=…; with spaces in it.
_DSN_PASSWORD = re.compile(r":([^\s:]{1,256})@(?:tcp|unix)\(|(?i:;\s*(?:pwd|password)=)([^;]{1,256});")
_URL_LONE_USER = re.compile(r"https?://([^\s/:@\"']{16,})@")
_NAMED_VALUE = re.compile(
    r"""(?<![\w.-])(?=([\w.-]{2,64})["']?[ \t]{0,4}(=|:(?!//|-))[ \t]{0,4}"""
    r"""((?i:bearer|basic|token) )?(?:"([^"\n]{1,4096})|'([^'\n]{1,4096})|([^\s"'&;,]{1,4096})))"""
)
_FLAG_VALUE = re.compile(r"""(?<!\S)(?=(--[\w-]{2,64})[ \t]+["']?([^\s"'-][^\s"']*))""")
# A quick pre-check: a known token format is at least 19 characters long, and a label needs =, : or a space.
_MAY_HOLD_SECRET = re.compile(r"[=:\s]|.{19}")
_ORDINARY_WORD = re.compile(r"[a-z]{1,8}")
_LISTED_FLAG_VALUE = re.compile(r'(?=["\'](--[\w-]+)["\'],\s*["\']([^"\']+))')
_BEARER = re.compile(r"\bBearer[ \t]+([\w.~+/-]{12,}=*)")

# The remembered secrets, indexed by their first 4 characters so that a search need not try them all.
_known: dict[str, set[str]] = {}
_public: set[str] = set()


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if (
        not words
        or name in ("PWD", "SSH_AUTH_SOCK")
        or (words[0] in _NOT_A_SECRET_KEY and words[-1] in ("key", "token", "auth") and len(words) == 2)
    ):
        return False
    return not _NOT_THE_SECRET_ITSELF.fullmatch(words[-1]) and any(map(_SECRET_WORD.fullmatch, words))


def _literals(value: str) -> list[str]:
    """The literal parts of a secret setting: "Bearer abc" gives "abc", and "${TOKEN}" gives nothing."""
    value = _AUTH_SCHEME.sub("", value.strip())
    defaults = _DEFAULTED_REFERENCE.findall(value)
    rest = _DEFAULTED_REFERENCE.sub("\0", value)
    parts = _REFERENCE.sub("\0", rest).split("\0") if "{" in value or _REFERENCE.fullmatch(value) else [value]
    if len(parts) > 1:
        parts = [part for part in parts if len(part) >= _MIN_EMBEDDED_LENGTH]
    return [part for part in parts + defaults if part.lower() not in _SWITCH_VALUES]


def _by_format(text: str) -> Iterator[str]:
    """Secrets recognised by their format: `ghp_…`, a JWT, a private key, a password in a URL."""
    yield from _TOKEN_FORMAT.findall(text)
    if "-----" in text:
        yield from _PRIVATE_KEY.findall(text)
    for groups in _DSN_PASSWORD.findall(text):
        yield from _literals("".join(groups))
    if "@" in text:
        for userinfo in _URL_PASSWORD.findall(text) + _URL_LONE_USER.findall(text):
            yield from _literals(userinfo)


def _by_label(text: str, *, prose: bool = False) -> Iterator[str]:
    """Secrets recognised by the name before them: `token=…`, `"password": "…"`, `--api-key …`."""
    for name, separator, scheme, double, single, bare in _NAMED_VALUE.findall(text):
        # In "invalid token: expired", a plain word after a colon is the message, not the token.
        is_message = prose and separator == ":" and not scheme and re.fullmatch(r"[A-Za-z]{1,15}\W?", bare)
        if is_secret_name(name) and not is_message:
            yield from _literals(double or single or bare)
    for flag, value in _FLAG_VALUE.findall(text):
        if is_secret_name(flag) and not (prose and value.isalpha()):
            yield from _literals(value)
    yield from _BEARER.findall(text)


def find(value: str, name: str = "") -> list[str]:
    """The literal secrets in a setting's value, given the key or flag that it was set under."""
    found = [*_by_format(value), *_by_label(value)] if _MAY_HOLD_SECRET.search(value) else []
    if is_secret_name(name):
        found += _literals(value)
    elif name.endswith("_env_var") and not re.fullmatch(r"\$?\{?\w*\}?", value):
        found.append(value)  # the token was pasted where its variable's name belongs
    return found


def find_in_arguments(arguments: Sequence[str]) -> list[list[str]]:
    """The literal secrets of each word of a command line."""
    flags = [word if word.startswith("-") and "=" not in word else "" for word in arguments]
    found = []
    for flag_before, word in zip(["", *flags], arguments, strict=False):
        name, value = ("" if word.startswith("--") else flag_before), word
        if labelled := re.fullmatch(r"([\w-]+)(?:=|: )(.*)", word, re.DOTALL):
            # The whole rest of the word is the value, spaces and all.
            name, value = (name, word) if is_secret_name(name) else labelled.groups()
        if flag_before in ("-u", "--user") and re.fullmatch(r"\d*[^\d:][^:]*:(?![/\d]).+", word):
            name, value = "password", word.partition(":")[2]
        found.append(find(value, name))
    return found


def remember(*secrets: str) -> None:
    """Mask these secrets from now on, in their URL-encoded and JSON-escaped forms too."""
    for secret in secrets:
        spellings = {secret, unquote(secret), json.dumps(secret)[1:-1], *secret.splitlines()}
        spellings.add(quote(secret, safe="", errors="replace"))
        for spelling in map(str.strip, spellings):
            if len(spelling) >= _MIN_SEARCHED_LENGTH:
                _known.setdefault(spelling[:_MIN_SEARCHED_LENGTH], set()).add(spelling)
    if secrets:
        _known_starts.cache_clear()


def declare_public(names: Iterable[str]) -> None:
    """Never mask these names. A server called "postgres" often has "postgres" as its password."""
    for name in names:
        _public.update((name, *re.split(r"[_.-]", name)))


@lru_cache(maxsize=1)
def _known_starts() -> re.Pattern[str]:
    """Matches where a secret may start. One character class per position stays fast with many secrets."""
    classes = (f"[{re.escape(''.join(sorted(set(column))))}]" for column in zip(*_known, strict=True))
    return re.compile(f"(?=({''.join(classes)}))")


def _known_spans(text: str, *, words_too: bool) -> Iterator[tuple[int, int]]:
    if not _known:
        return
    for match in _known_starts().finditer(text):
        start = match.start()
        for secret in _known.get(match[1], ()):
            end = start + len(secret)
            if not text.startswith(secret, start) or secret in _public:
                continue
            # A password such as "postgres" is masked in logs, but left readable in names and paths.
            if not words_too and _ORDINARY_WORD.fullmatch(secret):
                continue
            inside_a_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
            if len(secret) >= _MIN_EMBEDDED_LENGTH or not inside_a_word:
                yield start, end


def hide(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(set(secrets), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def mask(text: str, *, words_too: bool = False) -> str:
    """Mask remembered secrets, well-known token formats and URL passwords."""
    pieces, position = [], 0
    for start, end in sorted(_known_spans(text, words_too=words_too)):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    text = "".join([*pieces, text[position:]])
    text = _TOKEN_FORMAT.sub(MASK, text)
    if "@" in text or "-----" in text:
        for pattern in (_PRIVATE_KEY, _URL_PASSWORD, _URL_LONE_USER):
            text = pattern.sub(_mask_group, text)
    return text


def _mask_group(match: re.Match[str]) -> str:
    start = match.start(1) - match.start()
    return match[0][:start] + hide(match[1], _literals(match[1])) + match[0][start + len(match[1]) :]


def mask_log(text: str) -> str:
    """Mask a server's log or error page, which may also name secrets that mcpctl was never given."""
    lines = mask(text, words_too=True).splitlines()
    return "\n".join(hide(line, (s for s in _by_label(line, prose=True) if len(s) > 3)) for line in lines)


def mask_source(line: str) -> str:
    """Mask one line of a configuration file, comments included."""
    listed = [secret for flag, value in _LISTED_FLAG_VALUE.findall(line) for secret in find(value, flag)]
    return mask(hide(line, [*_by_label(line), *_by_format(line), *listed]), words_too=True)


def mask_data(value: Any) -> Any:
    """Mask every string in a JSON value."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, list | tuple):
        return [mask_data(item) for item in value]
    if isinstance(value, dict):
        # Short keys are not masked, or a weak password such as "password" would rename a field.
        return {mask(key) if len(key) > 12 else key: mask_data(item) for key, item in value.items()}
    return value


def _is_command_line(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(word, str | int | float) for word in value)


def find_in_setting(value: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[Any, ...], str]]:
    """Each literal secret in a piece of configuration, with the path of the value that holds it."""
    name = path[-1] if path and isinstance(path[-1], str) else ""
    if isinstance(value, dict):
        for key, item in value.items():
            # These map a header to the name of a variable.
            is_variable_name = name in ("env_headers", "env_http_headers") and re.fullmatch(r"\w+", str(item))
            if not is_variable_name or _TOKEN_FORMAT.search(str(item)):
                yield from find_in_setting(item, (*path, key))
    elif _is_command_line(value):
        for index, secrets in enumerate(find_in_arguments([str(word) for word in value])):
            yield from (((*path, index), secret) for secret in secrets)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from find_in_setting(item, (*path, index))
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield from ((path, secret) for secret in find(str(value), name))


def mask_setting(setting: Any) -> Any:
    """A copy of a piece of configuration with its secrets masked, however short they are."""
    secrets: dict[tuple[Any, ...], list[str]] = {}
    for path, secret in find_in_setting(setting):
        secrets.setdefault(path, []).append(secret)

    def copy(value: Any, path: tuple[Any, ...]) -> Any:
        if path in secrets:
            return hide(str(value), secrets[path])
        if isinstance(value, dict):
            return {key: copy(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [copy(item, (*path, index)) for index, item in enumerate(value)]
        return value

    return copy(setting, ()) if secrets else setting
