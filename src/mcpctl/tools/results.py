"""Splits the result of a tool, resource or prompt into text and binary parts, and saves them to files."""

import base64
import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from mcpctl.base import files
from mcpctl.base.frozen import frozen
from mcpctl.base.text import to_json
from mcpctl.errors import Code, McpctlError, UsageError

# How long, and how many of, the files of `--max-bytes` are kept.
KEPT_SECONDS = 24 * 3600
KEPT_FILES = 100


@frozen
class Blob:
    media_type: str
    data: bytes


Part = str | Blob


def _part(block: Any) -> Part:
    if isinstance(block, dict):
        if isinstance(block.get("resource"), dict):
            return _part(block["resource"])
        if isinstance(text := block.get("text"), str):
            return text
        if isinstance(encoded := block.get("data", block.get("blob")), str):
            try:
                return Blob(
                    str(block.get("mimeType") or "application/octet-stream"), base64.b64decode(encoded)
                )
            except ValueError as error:
                raise McpctlError(
                    Code.PROTOCOL_ERROR, "the result holds broken base64", "see it with --json"
                ) from error
        if block.get("type") == "resource_link":
            return str(block.get("uri"))
    return to_json(block)


def _blocks(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def duplicates_text(structured: Any, texts: list[str]) -> bool:
    """Whether the structured content says nothing more than the text. Most servers send both."""
    if not texts:
        return False
    # A value may be wrapped in an object with one key, such as {"result": 5}.
    inner = list(structured.values()) if isinstance(structured, dict) and len(structured) == 1 else []
    text_values: list[Any] = [texts, "\n".join(texts)]
    with suppress(ValueError, RecursionError):
        parsed = [json.loads(text) for text in texts]
        text_values += [parsed, *parsed]
    return any(value in text_values for value in (structured, *inner))


def of_call(result: dict[str, Any]) -> list[Part]:
    parts = [_part(block) for block in _blocks(result.get("content"))]
    structured = result.get("structuredContent")
    inner = list(structured.values()) if isinstance(structured, dict) else []
    if (
        structured is None
        or inner == [result.get("content")]
        or duplicates_text(structured, [p for p in parts if isinstance(p, str)])
    ):
        return parts
    return [*parts, to_json(structured)]


def of_read(result: dict[str, Any]) -> list[Part]:
    return [_part(block) for block in _blocks(result.get("contents"))]


def of_prompt(result: dict[str, Any]) -> Iterator[Part]:
    """A single message gives only its text, so that it can be piped. With several, each gets a [role] line."""
    messages = [message for message in _blocks(result.get("messages")) if isinstance(message, dict)]
    for message in messages:
        if len(messages) > 1:
            yield f"[{message.get('role')}]"
        yield from map(_part, _blocks(message.get("content")))


def joined(texts: Sequence[str]) -> str:
    """Join the texts, making sure that each but the last ends in a newline."""
    return "".join(text if text.endswith("\n") else f"{text}\n" for text in texts[:-1]) + "".join(texts[-1:])


def text_of(parts: Iterable[Part]) -> str:
    return joined([part for part in parts if isinstance(part, str)])


def remove_old(folder: Path) -> None:
    """A result may hold private data, so its file does not stay. Another run may be removing them too."""
    by_age = []
    with suppress(OSError):
        for path in folder.iterdir():
            with suppress(OSError):
                by_age.append((time.time() - path.lstat().st_mtime, path))
    for position, (age, path) in enumerate(sorted(by_age)):
        if age > KEPT_SECONDS or position >= KEPT_FILES:
            with suppress(OSError):
                path.unlink()


@frozen
class Destination:
    path: Path
    is_folder: bool

    @classmethod
    def of(cls, given: str) -> "Destination":
        """Check `--output` before the call, since a call may not be safe to repeat."""
        path = Path(os.path.abspath(os.path.expanduser(given)))
        if path.is_relative_to("/dev") or path.is_relative_to("/proc"):
            # Replacing /dev/stdout would replace the file that it is redirected to.
            raise UsageError(f"{given} is a device, not a file", "leave out --output to print the result")
        is_folder = path.is_dir() or given.endswith(("/", os.sep))
        if not os.access(path if path.is_dir() else path.parent, os.W_OK) or (
            path.exists() and not (path.is_dir() or path.is_file())
        ):
            raise UsageError(
                f"cannot write to {given}", "--output takes a file or a folder, in a folder that exists"
            )
        return cls(path, is_folder)

    def save(self, parts: Sequence[Part], stem: str) -> tuple[list[Part], list[Path]]:
        """Write the binary parts, and return the parts left to print and the files written.

        If there are no binary parts and the destination is a file, the text is written to it.
        """
        blobs = [part for part in parts if isinstance(part, Blob)]
        texts = [part for part in parts if isinstance(part, str)]
        if not blobs and not self.is_folder:
            blobs, texts = [Blob("text/plain", joined(texts).encode(errors="replace"))], []
        written = []
        for number, blob in enumerate(blobs):
            path = self._free_name(blob, stem) if self.is_folder or number else self.path
            with files.writing(path):
                files.replace(path, blob.data, durable=False)
            written.append(path)
        return [*texts], written

    def _free_name(self, blob: Blob, stem: str) -> Path:
        """An unused name such as shot-2.png. `stem` is sanitised, so a server cannot choose the folder."""
        folder = self.path if self.is_folder else self.path.parent
        stem = re.sub(r"[^\w-]", "_", stem)[:80] if self.is_folder else self.path.stem
        import mimetypes

        extension = mimetypes.guess_extension(blob.media_type) or ".bin"
        candidates = (folder / f"{stem}-{number}{extension}" for number in count(1 if self.is_folder else 2))
        return next(path for path in candidates if not os.path.lexists(path))
