"""Views of what `undo` can take back, and of what it did."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from mcpctl.base.paths import display_path
from mcpctl.base.text import to_json
from mcpctl.services.history.steps import Step
from mcpctl.services.history.taking_back import Outcome
from mcpctl.ui import messages
from mcpctl.ui.output import Output, Stream, Styled


def _time(step: Step) -> datetime:
    return datetime.fromtimestamp(int(step.time)).astimezone()


def _files(step: Step, *, records_too: bool) -> list[str]:
    writes = [write for write in reversed(step.writes) if records_too or write.kind != "record"]
    return list(dict.fromkeys(write.path for write in writes or step.writes))


def steps(output: Output, listed: Sequence[Step]) -> None:
    if output.json:
        documents = [
            {
                "command": step.command,
                "time": _time(step).isoformat(),
                "files": _files(step, records_too=True),
            }
            for step in listed
        ]
        return output.document({"steps": documents})
    for step in listed:
        output.out.message(Styled(f"{_time(step):%Y-%m-%d %H:%M:%S}  ", "dim"), Styled(step.command, "name"))
        shown = (display_path(Path(path)) for path in _files(step, records_too=False))
        output.out.message("    ", ", ".join(shown), indent=4)
    return output.hint(
        "`mcpctl undo` takes back the first of these." if listed else "There is no command to undo."
    )


def keys_written(stream: Stream, outcome: Outcome) -> None:
    for path, names in outcome.keys_written.items():
        stream.message(
            Styled(f"This writes the value of {', '.join(names)} back into {display_path(path)}.", "warn")
        )


def undone(output: Output, step: Step, outcome: Outcome, *, dry_run: bool) -> None:
    diff = [line for change in outcome.changes if dry_run for line in messages.diff_lines(change)]
    if output.json:
        document = {
            "ok": True,
            "command": step.command,
            "files": [str(path) for path in outcome.files],
            "not_restored": outcome.not_restored,
        }
        return output.document(document | ({"diff": "\n".join(diff)} if dry_run else {}))
    stream, records = output.out, {write.path for write in step.writes if write.kind == "record"}
    stream.message(
        f"{'Would undo' if dry_run else 'Undid'} `mcpctl {step.command}` of {_time(step):%Y-%m-%d %H:%M}."
    )
    for path in outcome.files:
        if str(path) not in records:
            stream.message("  ", display_path(path), indent=4)
    messages.diff(stream, diff)
    for sentence in outcome.not_restored:
        stream.message(Styled("Not restored: ", "warn"), f"{sentence}.", indent=2)
        for field, earlier, now in outcome.differences.get(sentence, ()):
            was, present = (
                "not set" if side is None else to_json(side, indent=None) for side in (earlier, now)
            )
            stream.message(f"    {field}: was {was}, and is {present}", indent=6)
    return keys_written(output.err, outcome) if dry_run else None
