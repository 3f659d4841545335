"""Regular expressions from servers, clients and ignore files, with limits on compiling and matching.

The `regex` library has a timeout and releases the GIL, which `re` does not. This module closes its two gaps:
compiling has no limit, and the timeout comes late on a long text.
"""

import asyncio
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from typing import TYPE_CHECKING, TypeVar

from mcpctl.base import async_helpers

if TYPE_CHECKING:
    import regex

T = TypeVar("T")

# `regex` compiles x{1000} to 1,000 copies of x, at about 270 bytes each. The limit counts those copies.
MAX_SIZE = 30_000
# `regex` looks at its clock only every few hundred passes over the text. Above this text length times
# pattern length, that may take too long to wait for.
_MAX_WORK_TO_WAIT_FOR = 100_000
_FIRST_TRY_SECONDS = 0.25
_GLANCE_SECONDS = 0.01

_TOKEN = re.compile(
    r"""(?P<comment> \(\?\#[^)]*\) )
      | (?P<flags> \(\?(?P<on>[aimsux]*)(?:-(?P<off>[imsx]+))?[:)] )
      | (?P<open> \((?!\?) | \(\?(?:[=!>]|<[=!]?|P[<=]|(?=\(\w+\))) )
      | (?P<repeat> (?:[*+?]|\{(?=[0-9,])(?P<least>[0-9]*+)(?:,[0-9]*+)?\})[?+]? )
      | (?P<set> \[\^?+\]?+(?:\\.|\[:\w++:\]|[^\]\\])*+\] )
      | \\[pPN]\{[\w =^&-]*+\} | \\. | .""",
    re.VERBOSE | re.DOTALL,
)
_IN_A_SET = re.compile(r"(\\.|\[:\w++:\])|\[", re.DOTALL)
# Lookarounds, flags, anchors of the whole text and possessive repeats.
_SENSITIVE_TO_OTHER_LINES = re.compile(r"\(\?(?!:|i\))|\\[AZzGKXR]|[*+?}]\+")


class PatternError(ValueError):
    """The pattern is malformed or too large."""


class Budget:
    """The time that one job may spend on all its patterns. When it is spent, they raise TimeoutError."""

    def __init__(self, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._end = clock() + seconds

    def seconds_left(self) -> float:
        if (left := self._end - self._clock()) <= 0:
            raise TimeoutError
        return left

    def cancel(self) -> None:
        self._end = self._clock()


async def in_thread(job: Callable[[Budget], T], seconds: float) -> T:
    """Run a job that matches patterns off the event loop. Raises TimeoutError. Cancelling it ends the job."""
    budget = Budget(seconds)
    try:
        async with asyncio.timeout(seconds):
            return await async_helpers.in_daemon_thread(lambda: job(budget))
    finally:
        budget.cancel()


class Pattern:
    """A pattern in Python's syntax, which may also use \\p{L}, (?<name>…) and [[:alpha:]]."""

    def __init__(self, source: str, *, ignore_case: bool = False, multiline: bool = False) -> None:
        import regex

        flags = (regex.IGNORECASE if ignore_case else 0) | (regex.MULTILINE if multiline else 0)
        translated = _translate(source)
        try:
            self._compiled = regex.compile(translated, flags | regex.VERSION0, cache_pattern=False)
        except regex.error as error:
            # The position is one in the translated pattern.
            raise PatternError(re.sub(r" at position \d+.*", "", str(error))) from error
        except RecursionError as error:
            raise PatternError("it is nested too deeply") from error
        except (ValueError, OverflowError) as error:
            raise PatternError(str(error)) from error
        self._longest_text_to_wait_for = _MAX_WORK_TO_WAIT_FOR // (len(source) + 1)
        self._is_sensitive_to_other_lines = bool(_SENSITIVE_TO_OTHER_LINES.search(source))

    def search(self, text: str, budget: Budget) -> "regex.Match[str] | None":
        """For a job of `in_thread`. On a text of megabytes it may overrun the budget by seconds."""
        seconds = _FIRST_TRY_SECONDS
        # A match cannot be cancelled, so it is tried for twice as long each time, with a look at the budget.
        while True:
            left = budget.seconds_left()
            try:
                return self._compiled.search(text, concurrent=True, timeout=min(seconds, left))
            except TimeoutError:
                seconds *= 2
            except MemoryError:
                raise TimeoutError from None

    def may_match_a_line(self, text: str) -> bool:
        """For a `multiline` pattern. Setting a timeout takes 4 microseconds, so one search beats one for each line."""
        if self._is_sensitive_to_other_lines:
            return True
        try:
            return self._compiled.search(text, concurrent=True, timeout=_GLANCE_SECONDS) is not None
        except (TimeoutError, MemoryError):
            return True

    def is_found_in(self, text: str, budget: Budget) -> bool:
        """Keeps to the budget on any text, so the event loop's own thread may call it."""
        if len(text) <= self._longest_text_to_wait_for:
            return self.search(text, budget) is not None
        outcome = async_helpers.start_daemon_thread(lambda: self.search(text, budget))
        while not outcome.done():
            wait([outcome], budget.seconds_left())
        return outcome.result() is not None


def _translate(source: str) -> str:
    """The pattern as `regex` must be given it to read it as `re` does. Refuses one above `MAX_SIZE`."""
    too_large = PatternError(f"it is longer than {MAX_SIZE:,} characters, with its repeats written out")
    if len(source) > MAX_SIZE:
        raise too_large
    parts: list[str] = []
    # The size so far, that of the item which a repeat would copy, and where each open group began.
    size, last_item, group_starts = 0, 0, []
    for token in _tokens(source):
        text = token[0]
        if token["repeat"]:
            if not last_item:
                raise PatternError("nothing to repeat")
            least = "1" if text[0] == "+" else token["least"] or ""
            copies = int(least.lstrip("0")[:10] or 0)
            size, last_item = size + last_item * copies, 0
        elif _opens_group(token):
            group_starts.append(size)
            size, last_item = size + 1, 0
        elif text == ")" and group_starts:
            last_item = size - group_starts.pop()
        elif text in ("(", "["):
            raise PatternError("unknown extension after (?" if text == "(" else "unterminated character set")
        else:
            last_item = len(text) if token["set"] else 1
            size += last_item
            if token["set"]:
                text = "[" + _IN_A_SET.sub(lambda found: found[1] or r"\[", text[1:])
            elif text in "{#" or text.isspace():
                # To `regex`, x{e} asks for a fuzzy match.
                text = "\\" + text
        if size > MAX_SIZE:
            raise too_large
        parts.append(text)
    return "".join(parts)


def _opens_group(token: re.Match[str]) -> bool:
    return bool(token["open"] or (token["flags"] and token[0].endswith(":")))


def _tokens(source: str) -> Iterator[re.Match[str]]:
    """Without comments, and without the white space that (?x) ignores."""
    position, is_verbose = 0, [False]
    while token := _TOKEN.match(source, position):
        position, text = token.end(), token[0]
        if _opens_group(token):
            is_verbose.append(is_verbose[-1])
        elif text == ")" and len(is_verbose) > 1:
            is_verbose.pop()
        if token["flags"]:
            is_verbose[-1] = (is_verbose[-1] or "x" in token["on"]) and "x" not in (token["off"] or "")
        if is_verbose[-1] and text == "#":
            position = source.find("\n", position) + 1 or len(source)
        elif not token["comment"] and not (is_verbose[-1] and text in " \t\n\r\v\f"):
            yield token
