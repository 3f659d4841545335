"""Finding where hunks belong in a text, and applying them."""

from collections.abc import Sequence
from itertools import accumulate

from mcpctl.base.frozen import frozen
from mcpctl.base.text import shorten
from mcpctl.builtin_servers.files import lines
from mcpctl.builtin_servers.files.diffs import Hunk
from mcpctl.errors import Code, McpctlError
from mcpctl.formats.jsonc import BOM


@frozen
class Patched:
    text: str
    offsets: list[int]  # for each hunk, how many lines it was from where it was expected


def apply(name: str, text: str, hunks: Sequence[Hunk], fuzz: int) -> Patched:
    """Lines that the patch does not change keep their bytes; new ones get the file's usual line end."""
    old, end = lines.split(text), lines.dominant_ending(text) or "\n"
    no_final_newline = bool(text) and not text.endswith("\n")
    locator = _HunkLocator(old)
    new: list[str] = []
    offsets = []
    done = drift = 0
    for number, hunk in sorted(enumerate(hunks, 1), key=lambda numbered: numbered[1].start):
        expected = hunk.start + drift
        try:
            position = locator.locate(hunk.old, expected, done, fuzz)
        except LookupError as error:
            message = f"hunk {number} does not apply to {name}: {error}"
            hint = "nothing was changed; read the file again and make a new patch"
            raise McpctlError(Code.PATCH_FAILED, message, hint) from error
        offsets.append(abs(position - expected))
        drift = position - hunk.start
        new += old[done:position]
        done = position
        for kind, row in hunk.rows:
            if kind != "-":
                new.append(row + end if kind == "+" else old[done])
            if kind != "+":
                done += 1
        if hunk.no_final_newline and done == len(old):
            no_final_newline = hunk.no_final_newline != {"-"}
    new = [line if line.endswith("\n") else line + end for line in new + old[done:]]
    patched = "".join(new)
    return Patched(lines.strip_ending(patched) if no_final_newline else patched, offsets)


def _comparable(line: str) -> str:
    return line.rstrip().removeprefix(BOM)


class _HunkLocator:
    def __init__(self, old: list[str]) -> None:
        self._rows = list(map(_comparable, old))
        # Searching one string is linear, where trying each line in turn is not.
        self._joined = "\n".join(["", *self._rows, ""])
        self._starts = [0, *accumulate(len(row) + 1 for row in self._rows)]

    def locate(self, wanted: list[str], expected: int, earliest: int, fuzz: int) -> int:
        """The index of the line where `wanted` starts. Raises LookupError with the reason if none does."""
        wanted = list(map(_comparable, wanted))
        for offset in sorted(range(-fuzz, fuzz + 1), key=abs):
            position = expected + offset
            if (
                earliest <= position <= len(self._rows)
                and self._rows[position : position + len(wanted)] == wanted
            ):
                return position
        if fuzz and wanted:
            needle = "\n".join(["", *wanted, ""])
            if (found := self._joined.find(needle, self._starts[earliest])) >= 0:
                if self._joined.find(needle, found + 1) >= 0:
                    raise LookupError(f"it is not near line {expected + 1}, and fits several other places")
                return self._starts.index(found)
        if expected < earliest:
            raise LookupError("it overlaps the hunk before it")
        for number, (actual, stated) in enumerate(
            zip(self._rows[expected:], wanted, strict=False), expected + 1
        ):
            if actual != stated:
                raise LookupError(f'line {number} is "{shorten(actual, 80)}", not "{shorten(stated, 80)}"')
        raise LookupError(f"it reaches past the last line, {len(self._rows)}")
