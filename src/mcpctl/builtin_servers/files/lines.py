"""Lines as editors and diffs count them: only LF and CRLF end one, unlike `str.splitlines`."""

import io


def split(text: str) -> list[str]:
    """The lines, each with its own line end."""
    return io.StringIO(text, newline="\n").readlines()


def strip_ending(line: str) -> str:
    return line[:-2] if line.endswith("\r\n") else line.removesuffix("\n")


def dominant_ending(text: str) -> str | None:
    """The commoner line end, or None if the text has none."""
    if "\n" not in text:
        return None
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def with_ending(text: str, end: str | None) -> str:
    return text if end is None else text.replace("\r\n", "\n").replace("\n", end)
