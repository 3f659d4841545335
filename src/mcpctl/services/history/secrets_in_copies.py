"""Keeping stored secrets out of backups, and putting them back for `undo`."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from mcpctl import masking
from mcpctl.base import files
from mcpctl.base.paths import Paths
from mcpctl.config.secrets import masked_source, scrubbing
from mcpctl.errors import Code, McpctlError
from mcpctl.formats.splices import spliced
from mcpctl.secrets import store
from mcpctl.services.history import steps
from mcpctl.services.history.steps import Cut, Step

_LONG_WORD = re.compile(r"[\w+=-]{20,}")
_MAX_CHARACTERS_TO_JUDGE = 1024 * 1024


def _text_of(copy: Path) -> str:
    return (files.read_bytes(copy, steps.MAX_COPY_BYTES) or b"").decode(errors="surrogateescape")


def _is_toml(copy: Path) -> bool:
    return ".toml." in copy.name


def _may_hold_a_secret(copy: Path) -> bool:
    """False spares the user the keyring."""
    text = _text_of(copy)
    if len(text) > _MAX_CHARACTERS_TO_JUDGE or any(
        re.search(r"\d", word) for word in _LONG_WORD.findall(text)
    ):
        return True
    return any(masked_source.secret_spans(text, 0, len(text), is_toml=_is_toml(copy)))


def _values(wanted: Iterable[tuple[str, store.Record]]) -> dict[str, str | McpctlError]:
    from mcpctl.secrets import values

    return values.decrypt_all(wanted)


def take_out(paths: Paths, kept: Sequence[Step], new_copies: Sequence[Path] | None) -> None:
    """Hold `upkeep.locked` for this."""
    state = paths.state
    retry_file = state / "history" / "keyring-was-out-of-reach"
    stored = {
        each: (store.variable_of(name), record)
        for each, (name, record) in store.read_or_empty(paths).by_id().items()
        if record.kind == "value"
    }
    if new_copies is None or retry_file.exists():
        new_copies = [*paths.backups.glob("*.bak"), *steps.copies_folder(state).glob("*.bak")]
    done = {step.id for step in kept if steps.done_file(state, step.id).exists()}
    owners = {state / copy: step for step in kept for copy in step.copies}
    # mcpctl's own records hold no secret, and a command that is still running looks after its own copies.
    spared = {
        state / copy
        for step in kept
        for write in step.writes
        for copy in (write.before, write.after)
        if copy and (write.kind != "file" or step.id not in done)
    }
    suspects = [
        copy
        for copy in dict.fromkeys(new_copies)
        if stored and copy not in spared and _may_hold_a_secret(copy)
    ]
    if not suspects:
        return
    found = _values(stored.values())
    if failure := next((each for each in found.values() if _is_passing(each)), None):
        files.replace(retry_file, b"", durable=False)
        logging.getLogger("mcpctl").info("the backups were not searched for stored secrets: %s", failure)
    else:
        retry_file.unlink(missing_ok=True)
    parts: dict[str, tuple[str, tuple[int, int]]] = {}
    placeholders = {}
    for secret_id, value in found.items():
        if isinstance(value, str):
            for part in (*masking.find(value, "Authorization"), *masking.find(value), value):
                if part in value and (part == value or part not in parts):
                    parts[part] = secret_id, (value.index(part), value.index(part) + len(part))
                    # With a reference, a backup that is restored by hand still works.
                    placeholders[part] = f"${{{stored[secret_id][0]}}}" if part == value else masking.MASK
    for copy in suspects:
        _scrub(state, copy, owners.get(copy), parts, placeholders)


def _is_passing(value: str | McpctlError) -> bool:
    return isinstance(value, McpctlError) and value.code is not Code.SECRET_UNREADABLE


def _scrub(
    state: Path,
    copy: Path,
    owner: Step | None,
    parts: Mapping[str, tuple[str, tuple[int, int]]],
    placeholders: Mapping[str, str],
) -> None:
    text = _text_of(copy)
    found = [
        each
        for each in scrubbing.splices(text, placeholders, is_toml=_is_toml(copy))
        if text[each[0] : each[1]] != each[2]
    ]
    if not found:
        return
    scrubbed = spliced(text, found)
    if owner:
        by_spelling = {
            spelling: (*parts[part], number)
            for part in parts
            for number, spelling in enumerate(scrubbing.spellings(part))
        }
        cuts, shift = [], 0
        for start, end, new in found:
            cuts.append(Cut(start + shift, start + shift + len(new), *by_spelling[text[start:end]]))
            shift += len(new) - (end - start)
        owner.cuts[_key(copy, scrubbed)] = cuts
        steps.FORMAT.write(steps.done_file(state, owner.id), owner)
    files.replace(copy, scrubbed.encode(errors="surrogateescape"))


def _key(copy: Path, text: str) -> str:
    return files.digest(f"{copy.name}\0{text}")


def original(paths: Paths, step: Step, copy: str) -> tuple[bytes, dict[str, str | None]]:
    """A copy as it was made, and the secrets that are back in it, by name. One that is erased has None."""
    file = paths.state / copy
    done = steps.done_file(paths.state, step.id)
    hint = f"to skip this step, delete {done if done.exists() else steps.open_file(paths.state, step.id)}"
    if not file.exists():
        raise McpctlError(Code.MISSING_FILE, f"the backup {file} is gone", hint)
    text = _text_of(file)
    secrets: dict[str, str | None] = {}
    # Each round of cuts was made in the result of the one before, so an erased secret ends the way back.
    while None not in secrets.values() and (cuts := step.cuts.get(_key(file, text))):
        stored = store.read(paths).by_id()
        found = _values(stored[each] for each in {cut.secret_id for cut in cuts} if each in stored)
        splices = []
        for start, end, secret_id, (first, last), spelling in cuts:
            if isinstance(value := found.get(secret_id), McpctlError):
                if value.code is Code.KEYRING_UNAVAILABLE:
                    value.hint = "use a desktop session, as only the stored value restores the file"
                raise value
            if value is None:
                secrets[text[start:end].strip("${}")] = None
            else:
                splices.append((start, end, scrubbing.spellings(value[first:last])[spelling]))
                secrets[stored[secret_id][0]] = splices[-1][2]
        text = spliced(text, splices)
    content = text.encode(errors="surrogateescape")
    if None not in secrets.values() and len(content) != step.sizes.get(copy, len(content)):
        raise McpctlError(Code.UNREADABLE_FILE, f"the backup {file} has been changed since it was made", hint)
    return content, secrets
