"""What follows each step: old steps and backups go, and stored secrets leave the copies."""

import itertools
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from mcpctl.base import files, journal
from mcpctl.base.paths import Paths
from mcpctl.errors import McpctlError
from mcpctl.secrets import store
from mcpctl.services.history import secrets_in_copies, steps
from mcpctl.services.history.steps import Step


def delete(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _request_file(state: Path) -> Path:
    return journal.unfinished_folder(state) / "upkeep"


def ask_for(state: Path) -> None:
    """If this command is killed before `run` ends, the next one runs it."""
    with suppress(OSError):
        files.replace(_request_file(state), b"", durable=False)


def is_asked_for(state: Path) -> bool:
    return _request_file(state).exists()


def locked(state: Path) -> AbstractContextManager[None]:
    """Hold this to change a step that is done, or its copies."""
    return files.locked(state / "history" / "steps")


def discard(state: Path, step: Step, file: Path) -> None:
    """For a step that was rolled back. Its backups are of files that are as they were."""
    ask_for(state)
    delete(file)
    # A file that was written twice has a copy that the step no longer names.
    for copy in [*(state / each for each in step.copies), *steps.copies_folder(state).glob(f"{step.id}.*")]:
        delete(copy)


def run(paths: Paths, new_copies: Sequence[Path] | None) -> None:
    """Without `new_copies`, every copy is searched for secrets. The change is done, so nothing here may fail it."""
    state = paths.state
    with suppress(McpctlError, OSError), locked(state):
        kept = _drop_old_steps(state)
        _drop_unused_copies(paths, kept)
        secrets_in_copies.take_out(paths, kept, new_copies)
        store.forget_retired(
            paths, lambda: {each for step in steps.readable(state) for each in step.needed_secrets}
        )
        delete(_request_file(state))


def _drop_old_steps(state: Path) -> list[Step]:
    found = steps.readable(state)
    done = steps.done_ids(state)
    dropped = []
    for step in found:
        if step.undoes and step.id in done:
            dropped += [step.undoes, step.id]
    dropped += [each for each in done if each not in dropped][: -steps.STEPS_KEPT]
    for step_id in dropped:
        delete(steps.done_file(state, step_id))
    return [step for step in found if step.id not in dropped]


def _drop_unused_copies(paths: Paths, kept: Sequence[Step]) -> None:
    state = paths.state
    used = {state / copy for step in kept for copy in step.copies}
    copies = list(steps.copies_folder(state).glob("*"))
    # Listed after the copies, so that a command which has only just begun keeps its own.
    alive = [*steps.ids_in(journal.unfinished_folder(state)), *steps.done_ids(state)]
    unread = tuple({*alive} - {step.id for step in kept if steps.done_file(state, step.id).exists()})
    for copy in copies:
        if copy not in used and not copy.name.lstrip(".").startswith(unread):
            delete(copy)
    # A name is FILE.HASH.DATE.NANOSECONDS.bak. The first backup is the file from before mcpctl, and stays.
    for _, backups in itertools.groupby(
        sorted(paths.backups.glob("*.bak")), lambda each: each.name.rsplit(".", 3)[0]
    ):
        for backup in list(backups)[1 : -steps.BACKUPS_KEPT]:
            if backup not in used:
                delete(backup)
