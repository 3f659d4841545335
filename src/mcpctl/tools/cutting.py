"""`--max-bytes`: the start of a result that fits, and the private file that holds all of it."""

import os
from bisect import bisect_right
from pathlib import Path

from mcpctl.base import files
from mcpctl.base.frozen import frozen
from mcpctl.base.text import Json, to_json
from mcpctl.errors import UsageError

_SHORTEST_JSON = '{"truncated": true}\n'


def encoded(text: str) -> bytes:
    """The bytes that stdout would write for it."""
    return text.encode(errors="backslashreplace")


@frozen
class Limit:
    size: int
    folder: Path

    @classmethod
    def of(cls, size: int, folder: Path, *, is_json: bool) -> "Limit":
        """Check it before the call, since a call may not be safe to repeat."""
        if is_json and size < len(_SHORTEST_JSON):
            raise UsageError(f"with --json, --max-bytes must be at least {len(_SHORTEST_JSON)}")
        with files.writing(folder):
            files.make_private_folder(folder)
        return cls(size, folder)

    def save(self, whole: bytes, extension: str) -> Path:
        path = self.folder / f"{os.urandom(6).hex()}{extension}"
        with files.writing(path):
            files.replace(path, whole, durable=False)
        return path

    def text(self, whole: bytes, *, ends_line: bool) -> str:
        """It ends between two characters."""
        start = whole[: self.size - ends_line].decode(errors="ignore")
        return f"{start}\n" if ends_line and not start.endswith("\n") else start

    def document(self, facts: Json, text: str) -> str:
        """A line of JSON with each of the facts that fits, and then the start of the text."""
        kept: Json = {"truncated": True}

        def line(more: Json) -> str:
            return to_json(kept | more, indent=None) + "\n"

        def size(more: Json) -> int:
            return len(encoded(line(more)))

        for key, value in facts.items():
            if size({key: value}) <= self.size:
                kept[key] = value
        # An escape takes up to 12 bytes for one character, so measure instead of counting.
        lengths = range(min(len(text), self.size) + 1)
        fitting = bisect_right(lengths, self.size, key=lambda length: size({"text": text[:length]}))
        return line({"text": text[: fitting - 1]} if fitting else {})
