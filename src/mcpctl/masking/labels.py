"""Secrets that follow their name in a text: `token=…`, `"password": "…"`, `--api-key …`."""

import re
from collections.abc import Iterator, Sequence

from mcpctl.masking import values
from mcpctl.masking.names import NameHint, hint_in, is_password_name, is_secret_name
from mcpctl.masking.spans import Grade, Span, shifted

_LABEL = r"""(?<![\w.-])([\w.-]{2,64}+)\\{0,7}+["']?[ \t]{0,4}+(=>?|:(?!//|-|:))[ \t]{0,4}+"""
# A quote may itself be escaped, as in JSON inside a string. It ends at a quote with as many backslashes.
_QUOTED = r"""(\\{0,7}+)(["'])(?P<value>(?:(?!(?<!\\)\1\2(?![^\W_])).)*+)"""
_IN_QUERY = r"""(?P<value>[^\s&#"'\\]*+)"""
_IN_CONNECTION_STRING = r"""(?P<value>\{(?:[^}\n]|\}\})*+\}?|(?:[^;"\n]|"(?=\w))*+)"""
_TO_END_OF_HEADER = r"""(?P<value>[^"'\\\r\n]*+)"""
_LIST = r"\[(?P<value>[^\]\n]*+)"
# Punctuation ends a bare value only if a space or the next name follows, as a password may hold any.
_BARE = (
    rf"(?P<value>(?:{values.SCHEME} ++)?"
    r"""(?:[^\s"'\\;&,]|["'](?=\w)|\\(?![\\"'n])|[;&,](?![\s"'&]|$|[\w.-]{1,64}+[=:]))*+)"""
)
_BEARER = r"\bBearer[ \t]++([\w.~+/-]{12,}+=*+)"
_WORD = r"""\\?"((?:[^"\\\n]|\\(?!"[,\]]).)*+)\\?"?|'([^'\n]*+)'|(?![\[,])((?:(?!\[\\?["'])\S)++)"""
# These stand between the words of a command line that is commented out or continued.
_NOT_A_WORD = ("//", "#", "*", "\\")
_STATES = ("missing", "required", "invalid", "expired", "incorrect", "empty", "unset")
# How far a label is looked for inside another label's value, as in auth=https://host?token=…
_MAX_NESTING = 2
_MIN_UNNAMED_LENGTH = 32


def labelled(text: str, *, prose: bool = False, nesting: int = 0) -> Iterator[Span]:
    """In `prose`, a plain word after a colon is the message: "invalid token: expired"."""
    position = 0
    for label in re.finditer(_LABEL, text):
        name = label[1]
        if label.start() < position or hint_in(name) <= NameHint.NOTHING:
            continue
        pattern = _value_pattern(text, label)
        if not (match := re.compile(pattern).match(text, label.end())):
            continue
        # Each character is read once at each level of nesting.
        value, position = match["value"], match.end()
        if pattern == _LIST:
            found = [
                span
                for start, item in words_of(value)
                for span in shifted(values.under_name(name, item), start)
            ]
        elif pattern == _BARE and value.startswith("{"):
            found = []
        else:
            if pattern == _BARE and not re.search(r"[(\[{]", value):
                value = value.rstrip(")]}")
            is_message = prose and label[2] == ":" and _is_message(name, value, text[position : position + 2])
            found = [] if is_message else list(values.under_name(name, value))
        if nesting < _MAX_NESTING:
            found += labelled(value, prose=prose, nesting=nesting + 1)
        yield from shifted(found, match.start("value"))


def _value_pattern(text: str, label: re.Match[str]) -> str:
    name, ahead = label[1].lower(), text[label.end() : label.end() + 256]
    behind = text[max(label.start() - 2, 0) : label.start()]
    if ahead.lstrip("\\").startswith(('"', "'")):
        return _QUOTED
    if re.match(r"""\[\s*+\\*+["']""", ahead):
        return _LIST
    if label[2] == "=" and behind.endswith(("?", "&")):
        return _IN_QUERY
    if (
        label[2] == "="
        and name in ("password", "pwd")
        and (";" in behind or re.match(r"[^;\n]*+;[\w ]++=", ahead))
    ):
        return _IN_CONNECTION_STRING
    return _TO_END_OF_HEADER if label[2] == ":" and name in ("cookie", "authorization") else _BARE


def _is_message(name: str, value: str, after: str) -> bool:
    if re.fullmatch(r"[A-Z]++(?:_[A-Z]++)++\W?", value):
        return is_secret_name(value)  # missing token: GITHUB_TOKEN
    if re.fullmatch(r"[\^~v]?\d++(?:\.\d++)++", value):
        return True  # jsonwebtoken: 9.0.2
    if not re.fullmatch(r"[A-Za-z]{1,15}+(?: [a-z]{1,15}+)*+\W?", value):
        return False
    is_last_word = not re.match(r" \w", after)
    return not (is_password_name(name) and is_last_word and value.lower().rstrip(".") not in _STATES)


def in_queries(text: str) -> Iterator[Span]:
    for match in re.finditer(rf"[?&]([\w.-]{{2,64}}+)={_IN_QUERY}", text):
        yield from shifted(values.under_name(match[1], match["value"]), match.start("value"))


def in_text(text: str, *, prose: bool = False) -> Iterator[Span]:
    """Labelled values, and those of flags if the text is a command line."""
    if "=" in text or ":" in text:
        yield from labelled(text, prose=prose)
    if "Bearer" in text:
        for match in re.finditer(_BEARER, text):
            if not re.fullmatch(r"[A-Za-z][a-z]{1,15}\.?", match[1]):  # "Bearer authentication"
                yield Span(*match.span(1), values.grade_of_credential(match[1]))
    if "-" in text and re.search(r"""[\s"'`]-|^-\S++\s""", text):
        found = words_of(text)
        for index, span in after_flags([word for _, word in found]):
            start, word = found[index]
            if not (prose and word.rstrip(".,").replace("_", "").isalpha()):  # "--token API_TOKEN"
                yield from shifted([span], start)


def words_of(text: str) -> list[tuple[int, str]]:
    """The words of a command line or of a list, without their quotes, each with its offset."""
    words = (
        (match.start(match.lastindex or 0), match[match.lastindex or 0]) for match in re.finditer(_WORD, text)
    )
    return [(start, word) for start, word in words if word not in _NOT_A_WORD]


def _is_flag(word: str) -> bool:
    return word.startswith("-") and word[-1].isalnum() and "=" not in word and " " not in word


def after_flags(words: Sequence[str]) -> Iterator[tuple[int, Span]]:
    """The secrets that an earlier word announces, each with the index of its own word."""
    # -p is usually a port or a package. After a user's name, or for these programs, it is a password.
    takes_password = False
    for index, (second_last, last, word) in enumerate(
        zip(["", "", *words], ["", *words], words, strict=False)
    ):
        name, start = "", 0
        if takes_password and word.startswith("-p") and not re.fullmatch(r"-p[a-z-]*+|-p[\d.:]++", word):
            name, start = "password", 2
        elif word.startswith("--") or (word.startswith("-") and word[1:].isalpha() and len(word) < 8):
            pass
        elif last in ("-u", "--user", "--proxy-user") and re.fullmatch(r"\d*+[^:]++:(?!/|\d++$).+", word):
            name, start = "password", word.index(":") + 1
        elif takes_password and last in ("-p", "-P", "-a") and not re.fullmatch(r"[\d.:]++(?:/\w++)?", word):
            name = "password"
        elif last in ("-k", "-t", "-p", "-s"):
            name = "key" if word.isalnum() and values.is_random(word) else ""
        elif _is_flag(last):
            name = last
        elif second_last in ("-H", "--header", "--headers", "-e", "--env") and re.fullmatch(r"[\w-]++", last):
            # "-e TOKEN image" passes a variable on, so there the next word must look like a secret.
            is_value = second_last not in ("-e", "--env") or (values.is_random(word) and "/" not in word)
            name = last if is_value else ""
        takes_password |= last in ("-u", "-U") and not word.startswith("-")
        takes_password |= word in ("mysql", "mariadb", "sshpass", "redis-cli")
        if name:
            yield from ((index, span) for span in shifted(values.under_name(name, word[start:]), start))


def unnamed(word: str) -> Iterator[Span]:
    """A word that can hardly be anything but a key: long and random, with digits and both cases."""
    is_mixed = len(word) >= _MIN_UNNAMED_LENGTH and word not in (word.lower(), word.upper())
    if is_mixed and re.fullmatch(r"(?!0x|-)(?=\D*+\d)[\w-]++=*+", word) and values.is_random(word):
        yield Span(0, len(word), Grade.UNNAMED)
