"""Where `--trace` goes: a private file of JSON Lines, or stderr."""

import os
import stat
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mcpctl.base import file_access, files
from mcpctl.base.text import Json, to_json
from mcpctl.errors import Code, Diagnostic, UsageError
from mcpctl.ui import messages
from mcpctl.ui.output import Stream, Styled

_RECORD_START = b'{"time"'
_ARROWS = {"send": Styled("→", "good"), "receive": Styled("←", "warn"), "stderr": Styled("stderr:", "dim")}


def sink_for(target: str, stderr: Stream) -> Callable[[Json], None]:
    if target != "-":
        return _appender(Path(target).expanduser(), stderr)
    if stderr.is_terminal:
        return partial(_show, stderr)
    return lambda record: stderr.write(to_json(record, indent=None) + "\n")


def _open_private(path: Path) -> int:
    """For appending, so that several proxies can share one file."""
    with files.writing(path):
        if path.suffix.lower() in (".json", ".jsonc", ".toml") and _holds_other_text(path):
            raise UsageError(
                f"{path} is not a trace, and would be damaged", "name a new file, such as trace.jsonl"
            )
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0), 0o600)
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            file_access.set_mode(descriptor, 0o600)
            file_access.make_private(path)
    return descriptor


def _holds_other_text(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_RECORD_START)) not in (b"", _RECORD_START)


def _appender(path: Path, stderr: Stream) -> Callable[[Json], None]:
    descriptor, has_failed = _open_private(path), False

    def append(record: Json) -> None:
        nonlocal has_failed
        rest = memoryview(f"{to_json(record, indent=None)}\n".encode())
        try:
            # Nothing follows a failure, as it would be joined to half a line.
            while rest and not has_failed:
                rest = rest[os.write(descriptor, rest) :]
        except OSError as error:
            # A full disk must not cost a call that is under way.
            has_failed = True
            message = f"the trace stops here, as {path} cannot be written: {error.strerror}"
            hint = "make room, or give --trace another file"
            messages.diagnostics(stderr, [Diagnostic("warning", Code.WRITE_FAILED, message, hint)])

    return append


def _show(stream: Stream, record: Json) -> None:
    message = record["message"]
    start = Styled(f"{record['time'][11:-1]} {record['server']} ", "dim"), _ARROWS[record["direction"]], " "
    with stream.showing_data():
        if isinstance(message, str):
            stream.message(*start, message.expandtabs(4), indent=4)
            return
        kind = message.get("method") or ("error" if message.get("error") else "result")
        number = f" #{message['id']}" if "id" in message else ""
        stream.line(*start, Styled(str(kind), "bad" if kind == "error" else "name"), Styled(number, "dim"))
        if body := next(filter(None, map(message.get, ("params", "error", "result"))), None):
            stream.message("    ", to_json(body, indent=None), indent=4)
