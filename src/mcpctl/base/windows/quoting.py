"""Command lines for a person to paste, into cmd.exe or PowerShell: mcpctl cannot know which."""

import re
from collections.abc import Sequence

_PLAIN = r"[\w+=:./*\\-]"
# PowerShell would split `-a.b` in two, and read `@a` as a variable.
_NEEDS_NO_QUOTES = re.compile(rf"(?!-[^-].*[.:])(@(?=[\w.-]+/))?{_PLAIN}({_PLAIN}|@)*")
# Double quotes stop neither PowerShell's `$x` nor cmd's `%x%`, but a quote right after the sign does.
# Backslashes before such a sign, or at the end, stay outside too: they would escape the closing quote.
_STAYS_OUTSIDE = re.compile(r"(\\*[$%]|\\+\Z)")
# The shells have no common way to write a backtick or a curly quote. This is PowerShell's, and harmless in cmd.
_DOUBLED = re.compile('["`\u201c-\u201e]')


def command_line(words: Sequence[str]) -> str:
    return " ".join(map(_quote, words))


def _quote(word: str) -> str:
    if _NEEDS_NO_QUOTES.fullmatch(word):
        return word
    first, *rest = _STAYS_OUTSIDE.split(word)
    if not rest:
        return _in_quotes(word)
    # PowerShell ends a word at the closing quote if the word starts with the opening one.
    start = re.match(rf"({_PLAIN}*(?<!\\))?", first)
    assert start
    quoted = start[0] + (_in_quotes(first[start.end() :]) if first != start[0] else "")
    for outside, inside in zip(rest[::2], rest[1::2], strict=True):
        quoted += outside if outside.endswith("\\") else outside + _in_quotes(inside)
    return quoted


def _in_quotes(text: str) -> str:
    return '"' + _DOUBLED.sub(r"\g<0>\g<0>", text) + '"'


def split(line: str) -> list[str]:
    """The words of a line in which a backslash belongs to a path, and `""` within quotes is one quote."""
    words = re.findall(r'(?:"[^"]*"|[^\s"])+', line)
    return [re.sub(r'"((?:[^"]|"")*)"', lambda part: part[1].replace('""', '"'), word) for word in words]
