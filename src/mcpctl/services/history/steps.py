"""The stored steps: what each command wrote, with a copy of each file from before and after it."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mcpctl.base import journal
from mcpctl.formats.state_file import StateFormat

STEPS_KEPT = 30
BACKUPS_KEPT = 20
# Above the limit of any file that mcpctl edits.
MAX_COPY_BYTES = 1024 * 1024 * 1024


class Cut(NamedTuple):
    """A stored secret that was taken out of a copy."""

    # Where its placeholder is.
    start: int
    end: int
    secret_id: str
    # Which part of the secret stood there, and in which of `scrubbing.spellings`.
    part: tuple[int, int]
    spelling: int


@dataclass
class Write:
    path: str
    kind: journal.Kind
    lock: str | None
    # The copies, relative to the state folder. None stands for no file.
    before: str | None
    after: str | None
    # The hash of each content that the command wrote, or was about to.
    hashes: list[str] = field(default_factory=list)
    # The folders that the command made for it, innermost first.
    new_folders: list[str] = field(default_factory=list)
    # For a project's server file: the earlier content was not trusted, so `undo` must not make it so.
    was_untrusted: bool = False


@dataclass
class Step:
    # It begins with the time, so that steps sort by it.
    id: str
    command: str
    time: float
    writes: list[Write] = field(default_factory=list)
    moves: list[tuple[str, str]] = field(default_factory=list)
    # What `undo` cannot bring back.
    lost: list[str] = field(default_factory=list)
    # The stored secrets that it set, replaced or removed. The store keeps their values for it.
    secret_ids: set[str] = field(default_factory=set)
    # By the hash of a copy: how to put back the secrets that were last taken out of it.
    cuts: dict[str, list[Cut]] = field(default_factory=dict)
    # Each copy's size as it was made, to notice a damaged one. A hash would let a weak secret in it be guessed.
    sizes: dict[str, int] = field(default_factory=dict)
    # For `undo` itself: the step that it takes back.
    undoes: str | None = None

    @property
    def copies(self) -> list[str]:
        return [copy for write in self.writes for copy in (write.before, write.after) if copy]

    @property
    def needed_secrets(self) -> set[str]:
        return self.secret_ids | {cut.secret_id for cuts in self.cuts.values() for cut in cuts}


FORMAT = StateFormat(
    "the record for `undo`", 1, Step, hint_if_damaged="delete it; that step is then final", indent=None
)


def done_file(state: Path, step_id: str) -> Path:
    return state / "history" / f"{step_id}.json"


def open_file(state: Path, step_id: str) -> Path:
    """Where a step is while its command runs, or after that was killed."""
    return journal.unfinished_folder(state) / f"{step_id}.json"


def copies_folder(state: Path) -> Path:
    return state / "history" / "copies"


def ids_in(folder: Path) -> list[str]:
    """Oldest first."""
    with suppress(OSError):
        return sorted(name.removesuffix(".json") for name in os.listdir(folder) if name.endswith(".json"))
    return []


def done_ids(state: Path) -> list[str]:
    return ids_in(state / "history")


def readable(state: Path) -> list[Step]:
    """The open ones too. They are listed first, so that one which completes meanwhile is not missed."""
    found = [FORMAT.read_or_none(open_file(state, each)) for each in ids_in(journal.unfinished_folder(state))]
    found += [FORMAT.read_or_none(done_file(state, each)) for each in done_ids(state)]
    return [step for step in found if step]
