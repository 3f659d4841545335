"""`undo`, and clearing up after a command that was killed."""

from contextlib import ExitStack, suppress
from functools import partial

from mcpctl.base import files, journal
from mcpctl.base.paths import Paths
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.services.history import steps, taking_back, upkeep
from mcpctl.services.history.recording import Recorder
from mcpctl.services.history.steps import Step
from mcpctl.services.history.taking_back import Outcome


def listing(paths: Paths) -> list[Step]:
    """Newest first."""
    found = (
        steps.FORMAT.read(steps.done_file(paths.state, each))
        for each in reversed(steps.done_ids(paths.state))
    )
    return [step for step in found if step]


def last_step(paths: Paths) -> Step:
    for step_id in steps.done_ids(paths.state)[-1:]:
        if step := steps.FORMAT.read(steps.done_file(paths.state, step_id)):
            return step
    raise McpctlError(Code.NOTHING_TO_UNDO, "there is no command to undo")


def preview(paths: Paths, step: Step) -> Outcome:
    from mcpctl.services.history import undone_renames

    outcome = taking_back.take_back(paths, step, dry_run=True)
    for rename in list(undone_renames.among(paths, outcome)):
        undone_renames.carry_restrictions(rename, outcome, dry_run=True)
    return outcome


def carry_out(paths: Paths, step: Step) -> Outcome:
    """This is one change too, but no step: once it is complete, both it and `step` are dropped."""
    with files.writing(history := paths.state / "history"), files.locked(history / "undo"):
        # Upkeep may have taken secrets out of its copies since it was read.
        if (current := last_step(paths)).id != step.id:
            raise McpctlError(Code.WRITE_FAILED, "another command has run meanwhile", "try again")
        journal.new_recorder = partial(Recorder, paths, "undo", undoes=step.id)
        outcome = _take_back(paths, current)
        # Even if no file had to change, the step is used up.
        journal.when_done(partial(upkeep.delete, steps.done_file(paths.state, step.id)))
        journal.commit()
    return outcome


def _take_back(paths: Paths, step: Step) -> Outcome:
    from mcpctl.services.history import undone_renames

    renames = list(undone_renames.among(paths, taking_back.take_back(paths, step, dry_run=True)))
    for rename in renames:
        undone_renames.make_room(rename)
    outcome = taking_back.take_back(paths, step, dry_run=False, backups=paths.backups)
    for rename in renames:
        undone_renames.carry_restrictions(rename, outcome, dry_run=False)
        undone_renames.carry_logins(rename)
    return outcome


def recover(paths: Paths) -> list[Diagnostic]:
    """Take back what a killed command had written, and say so."""
    state, warnings = paths.state, []
    for step_id in reversed(steps.ids_in(journal.unfinished_folder(state))):
        file = steps.open_file(state, step_id)
        with ExitStack() as held:
            try:
                held.enter_context(files.locked(file, seconds=0))
            except (McpctlError, OSError):  # its command is still running, or the home is read-only
                continue
            try:
                if step := steps.FORMAT.read(file):
                    taking_back.without_recording(paths, step)
                    upkeep.discard(state, step, file)
                    message = f"`mcpctl {step.command}` was cut short, so what it had written was taken back"
                    warnings += [Diagnostic("warning", Code.ROLLED_BACK, message, "run it again")] * bool(
                        step.writes
                    )
            except McpctlError as error:
                warnings.append(
                    error.with_prefix("a command that was cut short cannot be taken back").as_diagnostic(
                        "warning"
                    )
                )
    _delete_leftovers(paths)
    if upkeep.is_asked_for(state):
        upkeep.run(paths, None)
    return warnings


def _delete_leftovers(paths: Paths) -> None:
    """The locks and drafts of commands that are gone. A step's id ends in that of its process."""
    import psutil

    for lock in (folder := journal.unfinished_folder(paths.state)).glob("*.lock"):
        with suppress(ValueError, OSError):
            file = folder / lock.stem
            if not file.exists() and not psutil.pid_exists(int(file.stem.rpartition("-")[2])):
                files.remove_drafts(file)
                lock.unlink()
