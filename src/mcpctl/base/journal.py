"""Announcing each write before it happens, so that a command's writes are one change that can be taken back.

`services/history/` does the recording. It is loaded at the first write, which most commands never make.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Protocol

# "file" is one that the user knows, and "record" one of mcpctl's own. "secrets" is the secret store without its
# values. "backup-only" is not taken back: its backup is only looked after.
Kind = Literal["file", "record", "secrets", "backup-only"]


class Recorder(Protocol):
    def write(
        self,
        path: Path,
        old: bytes | None,
        new: bytes | None,
        kind: Kind,
        backup: Path | None,
        lock: Path | None,
    ) -> None: ...

    def move(self, source: Path, target: Path) -> None: ...

    def when_done(self, action: Callable[[], object], lost: str | None) -> None: ...

    def commit(self) -> None: ...

    def roll_back(self) -> bool:
        """Returns whether all is as it was before."""


new_recorder: Callable[[], Recorder] | None = None
# False once a change of this process stands.
nothing_changed = True
_open: Recorder | None = None


def _recorder() -> Recorder | None:
    global _open
    if _open is None and new_recorder:
        _open = new_recorder()
    return _open


def prepare() -> None:
    """Load the recording code now, so that others do not wait for that behind a file's lock."""
    if _open is None and new_recorder:
        new_recorder()


def write(
    path: Path,
    old: bytes | None,
    new: bytes | None,
    kind: Kind,
    *,
    backup: Path | None = None,
    lock: Path | None = None,
) -> None:
    """Call this just before the write. None stands for no file."""
    if old != new and (recorder := _recorder()):
        recorder.write(path, old, new, kind, backup, lock)


def move(source: Path, target: Path) -> None:
    """Call this just before renaming a file or a folder."""
    if recorder := _recorder():
        recorder.move(source, target)


def when_done(action: Callable[[], object], *, lost: str | None = None) -> None:
    """Put off what cannot be taken back until the change is complete. `undo` names what is `lost` by it."""
    if recorder := _recorder():
        recorder.when_done(action, lost)
    else:
        action()


def commit() -> None:
    """The writes so far stand, as one step for `undo`. A command that goes on running calls this itself."""
    global _open, nothing_changed
    if recorder := _open:
        nothing_changed, _open = False, None
        recorder.commit()


def is_open() -> bool:
    return _open is not None


def roll_back() -> bool:
    """Take back the writes since the last commit. If that fails, the next command does it."""
    global _open
    recorder, _open = _open, None
    return recorder is None or recorder.roll_back()


def unfinished_folder(state: Path) -> Path:
    """It is empty unless a command is writing, or was killed while it did."""
    return state / "history" / "unfinished"


@contextmanager
def paused() -> Iterator[None]:
    global _open, new_recorder
    resumed, _open, new_recorder = (_open, new_recorder), None, None
    try:
        yield
    finally:
        _open, new_recorder = resumed
