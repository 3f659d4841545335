"""Taking a step back: for `undo`, for a command that failed, and for one that was killed."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mcpctl.base import edits, files, journal
from mcpctl.base.git import repository
from mcpctl.base.paths import Paths, ServerId, display_path
from mcpctl.config import load, trust
from mcpctl.config.editing import differences, edit
from mcpctl.config.editing.differences import Difference
from mcpctl.errors import Code, McpctlError
from mcpctl.formats import revert
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.policy import rules
from mcpctl.secrets import store
from mcpctl.services.history import secrets_in_copies, steps
from mcpctl.services.history.recording import hash_of
from mcpctl.services.history.steps import Step, Write
from mcpctl.services.install import install_records


@dataclass
class Outcome:
    changes: list[files.Change] = field(default_factory=list)
    # Every file that it changes, mcpctl's own included.
    files: list[Path] = field(default_factory=list)
    not_restored: list[str] = field(default_factory=list)
    # For each sentence there that is about a conflict: from the earlier entry to the present one.
    differences: dict[str, list[Difference]] = field(default_factory=dict)
    # The stored secrets that it writes out, for each file.
    keys_written: dict[Path, list[str]] = field(default_factory=dict)
    # The text of each entry that stays as someone else has changed it. It is empty for a deleted one.
    left: list[str] = field(default_factory=list)
    # Their grants and install records stay with them.
    servers_left: set[ServerId] = field(default_factory=set)
    # The names that the step's proxy entries start, where someone's edit has made those stay.
    proxied: set[str] = field(default_factory=set)


def take_back(paths: Paths, step: Step, *, dry_run: bool, backups: Path | None = None) -> Outcome:
    outcome = Outcome(not_restored=list(step.lost))
    # Records, rules and secrets go last, since an entry that stays still needs them.
    for write in sorted(step.writes, key=lambda write: (write.kind != "file", _is_rules(write))):
        if write.kind == "secrets":
            _take_back_secrets(paths, step, write, outcome, dry_run)
        elif _is_rules(write) and any(outcome.left):
            outcome.not_restored.append(f"{display_path(Path(write.path))}, whose rules guard what stays")
        elif Path(write.path) == install_records.path_of(paths) and not dry_run:
            with install_records.keeping(paths, outcome.servers_left):
                _take_back_file(paths, step, write, outcome, dry_run, backups)
        else:
            _take_back_file(paths, step, write, outcome, dry_run, backups)
    for source, target in () if dry_run else reversed(step.moves):
        if os.path.lexists(target) and not os.path.lexists(source):
            with files.writing(Path(source)):
                journal.move(Path(target), Path(source))
                os.rename(target, source)
    outcome.files = list(dict.fromkeys(reversed(outcome.files)))
    return outcome


def _is_rules(write: Write) -> bool:
    return Path(write.path).name == rules.FILE_NAME


def without_recording(paths: Paths, step: Step) -> None:
    """For a step that was never finished. If this is cut short too, it can simply run again."""
    happened = [write for write in step.writes if not write.before or (paths.state / write.before).exists()]
    with journal.paused():
        take_back(paths, replace(step, writes=happened), dry_run=False)


def _take_back_file(
    paths: Paths, step: Step, write: Write, outcome: Outcome, dry_run: bool, backups: Path | None
) -> None:
    path, shown = Path(write.path), display_path(Path(write.path))
    before, secrets = secrets_in_copies.original(paths, step, write.before) if write.before else (None, {})
    now = restored = None
    conflicts: list[revert.Revert] = []
    needed: dict[str, Any] = {}

    def transform(present: bytes | None) -> bytes | None:
        nonlocal now, restored, conflicts, needed
        now = restored = present
        if hash_of(present) in write.hashes:
            restored = before
        elif present is not None and present != before:
            after = secrets_in_copies.original(paths, step, write.after)[0] if write.after else None
            earlier, left, text = (files.decode(each or b"", path) for each in (before, after, present))
            text, conflicts = revert.in_text(earlier, left, text, path)
            restored = text.encode()
            if write.kind == "file":
                staying, had = (_proxied_in(revert.parse(each, path)) for each in (text, earlier))
                outcome.proxied |= set(staying) - set(had)
        if present and outcome.proxied and _is_server_file(paths, path):
            restored, needed = _with_servers(outcome.proxied, present, restored, path)
        return None if dry_run or restored == present else restored

    lock = Path(write.lock) if write.lock and not dry_run and os.path.exists(path) else None
    backups = backups if write.kind == "file" else None
    try:
        edits.rewrite(
            path, transform, backups=backups, lock=lock, limit=steps.MAX_COPY_BYTES, kind=write.kind
        )
    except McpctlError as error:
        if error.code in (Code.SYNTAX, Code.ENCODING, Code.EDIT_FAILED) and write.before:
            earlier = f"the file from before `mcpctl {step.command}` is {paths.state / write.before}"
            error.hint = "\n".join(filter(None, [error.hint, earlier]))
        raise
    if now is None and before is not None and restored is None:
        outcome.left.append("")
        outcome.not_restored.append(f"{shown}, which has been deleted since")
    elif (
        now is None
        and write.kind == "file"
        and not Path((write.new_folders or [write.path])[-1]).parent.exists()
    ):
        outcome.not_restored.append(f"{shown}, whose folder has been moved or deleted since")
    for name, entry in needed.items():
        outcome.not_restored.append(f'"{name}" in {shown}, which a proxy entry that stays still needs')
        outcome.left.append(str(entry))
        outcome.servers_left.add(ServerId.of(path, name))
    for conflict in conflicts if write.kind == "file" else ():
        place = f'"{".".join(map(str, conflict.at))}" in {shown}' if conflict.at else shown
        sentence = f"{place}, which has been changed since"
        outcome.not_restored.append(sentence)
        outcome.left.append(str(revert.present_or(conflict.now, "")))
        if conflict.at and conflict.now is not revert.ABSENT:
            twins = repository.in_each_worktree(Path(os.path.realpath(path)))
            outcome.servers_left |= {ServerId.of(file, str(conflict.at[-1])) for file in twins}
        sides = (revert.present_or(side, {}) for side in (conflict.earlier, conflict.now))
        outcome.differences[sentence] = differences.between(*sides)
    if restored == now:
        return
    outcome.files.append(path)
    old_text, new_text = ((each or b"").decode(errors="replace") for each in (now, restored))
    change = files.Change(path, old_text, new_text)
    outcome.changes += [change] if write.kind == "file" else []
    outcome.not_restored += [
        f"the value of {name} in {shown}, which was erased"
        for name, value in secrets.items()
        if value is None
    ]
    if written := [
        name for name, value in secrets.items() if value and new_text.count(value) > old_text.count(value)
    ]:
        outcome.keys_written[path] = written
    if not dry_run:
        if restored is None:
            _delete(write, now)
        if not write.was_untrusted or _only_removes(change):
            trust.keep_after_edit(replace(paths, project=path.parent.parent), change)


def _is_server_file(paths: Paths, path: Path) -> bool:
    return path in (load.main_file(paths), replace(paths, project=path.parent.parent).project_file)


def _proxied_in(value: Any) -> Iterator[str]:
    """The words that follow "proxy" in any list, which its servers' names are among."""
    if isinstance(value, list) and "proxy" in value:
        yield from map(str, value[value.index("proxy") + 1 :])
    elif isinstance(value, dict):
        for item in value.values():
            yield from _proxied_in(item)


def _with_servers(
    names: set[str], present: bytes, restored: bytes | None, path: Path
) -> tuple[bytes | None, dict[str, Any]]:
    """`restored`, plus those of the named servers that it would take out. Returns these too."""
    text = files.decode(restored or b"", path)
    now, left = trust.entries_in(files.decode(present, path)), trust.entries_in(text)
    if not (needed := {name: entry for name, entry in now.items() if name in names and name not in left}):
        return restored, {}
    edit.put_all(editor := Editor(text, path), needed, force=False)
    return editor.text.encode(), needed


def _only_removes(change: files.Change) -> bool:
    present = trust.entries_in(change.before or "")
    return all(present.get(name) == entry for name, entry in trust.entries_in(change.after).items())


def _delete(write: Write, content: bytes | None) -> None:
    with files.writing(path := Path(write.path)):
        journal.write(path, content, None, write.kind)
        files.require_unchanged(path, content)
        # A link that led nowhere was there before.
        os.unlink(os.path.realpath(path))
    with suppress(OSError):
        for folder in write.new_folders:
            os.rmdir(folder)


def _is_still_needed(change: revert.Revert, outcome: Outcome) -> bool:
    """Whether the step stored this secret for an entry that stays. The store may hold its only copy."""
    if (
        not outcome.left
        or change.is_conflict
        or change.at[0] != "secrets"
        or change.earlier is not revert.ABSENT
    ):
        return False
    name = str(change.at[-1])
    is_written_back = any(name in names for names in outcome.keys_written.values())
    return not is_written_back or any(name in entry for entry in outcome.left)


def _take_back_secrets(paths: Paths, step: Step, write: Write, outcome: Outcome, dry_run: bool) -> None:
    before, after = (
        json.loads(secrets_in_copies.original(paths, step, copy or "")[0])
        for copy in (write.before, write.after)
    )

    def change(contents: store.Store) -> None:
        now = json.loads(contents.outline())
        found = list(revert.between(before, after, now))
        needed = [each for each in found if _is_still_needed(each, outcome)]
        outcome.not_restored += [
            f"the secret {each.at[-1]}, which stays stored for its entry" for each in needed
        ]
        revert.apply([each for each in found if not each.is_conflict and each not in needed], now)
        for name in now["secrets"].keys() & contents.secrets.keys():
            grants = now["secrets"][name]["grants"]
            grants += [
                list(grant)
                for grant in contents.secrets[name].grants
                if ServerId(grant.file, grant.server) in outcome.servers_left and list(grant) not in grants
            ]
        unchanged = contents.outline()
        erased = contents.take_outline(now)
        outcome.not_restored += [f"the secret {name}, which was erased" for name in erased]
        outcome.not_restored += [
            f"the secret {each.at[-1]}, which has been changed since" for each in found if each.is_conflict
        ]
        outcome.files += [Path(write.path)] if contents.outline() != unchanged else []

    if dry_run:
        return change(store.read(paths))
    with store.editing(paths) as contents:
        return change(contents)
