"""Recording one command's writes, and then either keeping them as a step or taking them back."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from mcpctl.base import file_access, files, journal
from mcpctl.base.paths import Paths
from mcpctl.config import trust
from mcpctl.errors import McpctlError
from mcpctl.secrets import store
from mcpctl.services.history import steps, upkeep
from mcpctl.services.history.steps import Step, Write


def hash_of(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()


class Recorder:
    """A `journal.Recorder`. The step is on disk before each write, so a kill at any moment can be repaired."""

    def __init__(self, paths: Paths, command: str, *, undoes: str | None = None) -> None:
        self._paths, self._state = paths, paths.state
        self._step = Step(f"{time.time_ns():020}-{os.getpid()}", command, time.time(), undoes=undoes)
        self._file = steps.open_file(self._state, self._step.id)
        self._held = ExitStack()
        self._is_on_disk = False
        self._copies_made = 0
        self._backups: list[Path] = []
        # Those made of what this command itself had written. They may hold keys that it was about to move.
        self._backups_in_between: list[Path] = []
        self._deferred: list[Callable[[], object]] = []

    def write(
        self,
        path: Path,
        old: bytes | None,
        new: bytes | None,
        kind: journal.Kind,
        backup: Path | None,
        lock: Path | None,
    ) -> None:
        self._backups += [backup] if backup else []
        if kind == "backup-only":
            return
        self._begin()
        earlier = next((each for each in self._step.writes if each.path == str(path)), None)
        # If another program has saved the file since, or got in ahead of our write, its content is the start.
        if earlier and hash_of(old) in earlier.hashes:
            write = earlier
            self._backups_in_between += [backup] if backup else []
        else:
            before = str(backup.relative_to(self._state)) if backup else self._copy(path, old)
            self._step.sizes |= {before: len(old or b"")} if before else {}
            new_folders = [str(folder) for folder in path.parents if not folder.exists()]
            write = Write(str(path), kind, str(lock) if lock else None, before, None, new_folders=new_folders)
            write.was_untrusted = kind == "file" and trust.is_untrusted_content(self._paths, path, old)
            self._step.writes.insert(0, write)
        write.after = self._copy(path, new)
        self._step.sizes |= {write.after: len(new or b"")} if write.after else {}
        write.hashes.append(hash_of(new))
        if kind == "secrets":
            self._step.secret_ids |= store.ids_in_outline(old) ^ store.ids_in_outline(new)
        self._save()

    def move(self, source: Path, target: Path) -> None:
        self._begin()
        self._step.moves.append((str(source), str(target)))
        self._save()

    def when_done(self, action: Callable[[], object], lost: str | None) -> None:
        self._deferred.append(action)
        if lost:
            self._step.lost.append(lost)
            if self._is_on_disk:
                self._save()

    def _begin(self) -> None:
        if not self._is_on_disk:
            # The lock tells other commands that this one is alive.
            self._held.callback(upkeep.delete, files.lock_file(self._file))
            self._held.enter_context(files.locked(self._file))
            self._is_on_disk = True
            self._save()

    def _save(self) -> None:
        steps.FORMAT.overwrite(self._file, self._step)

    def _copy(self, path: Path, content: bytes | None) -> str | None:
        if content is None:
            return None
        self._copies_made += 1
        copy = (
            steps.copies_folder(self._state) / f"{self._step.id}.{self._copies_made}.{path.name[-100:]}.bak"
        )
        files.replace(copy, content)
        return str(copy.relative_to(self._state))

    def commit(self) -> None:
        step = self._step
        with self._held:
            # A write that failed, and whose failure the command has reported, is no part of the step.
            happened = [write for write in step.writes if not _is_as_before(self._state, write)]
            if len(happened) < len(step.writes):
                step.writes = happened
                with suppress(McpctlError):
                    self._save()
            upkeep.ask_for(self._state)
            if step.writes or step.moves:
                with files.writing(self._file):
                    done = steps.done_file(self._state, step.id)
                    file_access.when_not_in_use(lambda: os.replace(self._file, done))
            else:
                upkeep.delete(self._file)
        new_copies = [*self._backups, *(self._state / copy for copy in step.copies)]
        try:
            upkeep.run(self._paths, None if step.secret_ids else new_copies)
        finally:
            # The next command repeats an interrupted upkeep, but not these.
            for action in self._deferred:
                action()

    def roll_back(self) -> bool:
        from mcpctl.services.history import taking_back

        with self._held:
            try:
                taking_back.without_recording(self._paths, self._step)
            except (McpctlError, OSError):
                return False
            upkeep.discard(self._state, self._step, self._file)
            for backup in self._backups_in_between:
                upkeep.delete(backup)
        return True


def _is_as_before(state: Path, write: Write) -> bool:
    with suppress(McpctlError):
        if write.kind != "secrets":
            before = files.read_bytes(state / write.before, steps.MAX_COPY_BYTES) if write.before else None
            # The backup of a write that failed is deleted.
            is_deleted = write.before is not None and before is None
            return is_deleted or files.read_bytes(Path(write.path), steps.MAX_COPY_BYTES) == before
    return False
