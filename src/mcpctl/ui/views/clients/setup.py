"""Views of what `setup` plans, and of what is left to do after it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mcpctl.base import hints, text
from mcpctl.base.paths import codewhale_is_installed, display_path
from mcpctl.config.editing import entry_keys, restrictions
from mcpctl.services.secrets import adopt_secrets
from mcpctl.services.setup import carry_out
from mcpctl.services.setup.carry_out import Done
from mcpctl.services.setup.clients import Client
from mcpctl.services.setup.plan import Place, Plan
from mcpctl.ui.output import Span, Stream, Styled

_SCREEN_LINES = 24
# The command, the title, the header, the legend, the line on what is cut, and the question.
_FRAME_LINES = 6
_NAME_CELLS = 24
_CELLS: dict[Place, Styled] = {
    "kept": Styled("✓", ""),
    "added": Styled("+", "good"),
    "off": Styled("off", "dim"),
    "withheld": Styled("-", "dim"),
}


def secret_names(adoption: adopt_secrets.Plan) -> list[str]:
    return list(dict.fromkeys(adoption.names.values()))


def show(stream: Stream, plan: Plan, adoption: adopt_secrets.Plan, *, in_full: bool) -> None:
    """On a terminal it is cut to one screen, unless `in_full`."""
    columns = None if in_full else stream.columns
    notes = _notes(plan, adoption, _SCREEN_LINES - _FRAME_LINES - len(plan.groups) if columns else None)
    new = [each for each in plan.groups if each.members]
    entries = sum(len(each.members) for each in new)
    title = f"{text.count(len(plan.groups), 'server')} in {display_path(plan.file.path)}"
    stream.message(title, f", from {entries} of the clients' entries:" if entries else ":")
    room = _SCREEN_LINES - _FRAME_LINES - len(notes)
    shown = plan.groups
    if columns and len(shown) > room:
        shown = sorted(shown, key=lambda each: not each.members)[:room]
    if plan.clients:
        _table(stream, plan, [each.name for each in shown])
        stream.message(
            Styled("✓ or a name: has it, and keeps that name   + gets it   - does not get it", "dim")
        )
    is_cut = len(shown) < len(plan.groups)
    for label, words in notes:
        line = text.shorten(words, columns - 8) if columns else words
        is_cut |= line != words
        stream.message(Styled(label.ljust(8), "name"), line, indent=8)
    if is_cut:
        more = len(plan.groups) - len(shown)
        start = f"{text.count(more, 'more server')}. " if more else ""
        stream.message(Styled(f"{start}{hints.command('setup', '--dry-run')} shows the whole plan.", "dim"))


def _table(stream: Stream, plan: Plan, names: Sequence[str]) -> None:
    first = ["SERVER", *(text.shorten(name, _NAME_CELLS) if stream.columns else name for name in names)]
    columns = [[Styled(each.name, "dim"), *_cells(plan, each, names)] for each in plan.clients]
    widths = [max(text.width(cell.text) for cell in column) for column in columns]
    if stream.columns:
        room = stream.columns - max(map(text.width, first)) - 2 * len(columns)
        while sum(widths) > room and max(widths) > 3:
            # A client's own name for a server gives way before the client's name does.
            spare = [width - len(column[0].text) for width, column in zip(widths, columns, strict=True)]
            by = spare if max(spare) > 0 else widths
            widths[by.index(max(by))] -= 1
    rows: list[list[Span]] = [[Styled(name, "name" if at else "dim")] for at, name in enumerate(first)]
    for width, column in zip(widths, columns, strict=True):
        if "-" in (client := column[0].text) and len(client) > width:
            # claude-code and claude-desktop differ only at the end.
            column[0] = Styled(f"…{client[1 - width :]}", "dim")
        for row, cell in zip(rows, column, strict=True):
            row.append(Styled(text.shorten(cell.text, width), cell.style))
    stream.table(rows)


def _cells(plan: Plan, client: Client, names: Sequence[str]) -> list[Styled]:
    places = plan.places(client)
    return [
        Styled(theirs, "")
        if places[name] == "kept" and (theirs := client.link.their_name(name)) != name
        else _CELLS[places[name]]
        for name in names
    ]


def _notes(plan: Plan, adoption: adopt_secrets.Plan, lines: int | None) -> list[tuple[str, str]]:
    """`lines` is the room on the screen. Without a limit, import's remarks are there too."""
    notes = []
    by_project = {n: c.project for each in plan.clients for n, c in each.link.choices.items() if c.project}
    apart = [
        f"{', '.join(group.name for group in each.groups)}: another {each.reason}"
        for each in plan.apart
        if sum(group.name not in by_project for group in each.groups) > 1
    ]
    if folders := [f"{name} in {display_path(Path(folder))}" for name, folder in by_project.items()]:
        notes.append(("Only", f"{', '.join(folders)} (claude-code)"))
    narrowed = [
        group.name
        for group in plan.groups
        if group.members and any(key in group.entry for key in restrictions.FILTERS)
    ]
    if narrowed:
        who = "every client" if plan.is_project else "a client keeps its filter, and a new one"
        notes.append(("Tools", f"{', '.join(narrowed)}: {who} gets every filter"))
    if twice := [
        f"{entry_keys.name_in(key)} in {each.name}" for each in plan.clients for key in each.duplicates
    ]:
        notes.append(("Twice", f"removed, as the client has it under another name: {', '.join(twice)}"))
    if names := secret_names(adoption):
        notes.append(("Keys", f"{len(names)} to the store: {', '.join(names)}"))
    if plan.codewhale_servers:
        notes.append(
            ("Stay", f"keys that Codewhale reads from its file: {', '.join(plan.codewhale_servers)}")
        )
    if missing := carry_out.missing_secrets(plan):
        notes.append(("Needs", f"not set or stored yet: {', '.join(missing)}"))
    if lines is None:
        remarks = (
            f"{group.name}: {note}" for group in plan.groups for each in group.members for note in each.notes
        )
        notes += [("Note", remark) for remark in dict.fromkeys(remarks)]
    elif len(apart) > (spare := max(lines - len(notes), 1)):
        apart[spare - 1 :] = ["; ".join(apart[spare - 1 :])]
    return [*(("Apart", words) for words in apart), *notes]


def finished(
    stream: Stream, plan: Plan, adoption: adopt_secrets.Plan, done: Done, staying: Sequence[str]
) -> None:
    keys = f", and {text.count(len(names), 'key')} in the store" if (names := secret_names(adoption)) else ""
    linked = sum(client.change is not None for client in done.synced.clients)
    stream.message(
        Styled("✓ ", "good"),
        f"{text.count(len(plan.groups), 'server')} in one list, {text.count(linked, 'client')} linked{keys}. ",
        f"{hints.command('undo')} takes it all back.",
    )
    steps = [f"Restart {', '.join(done.to_restart)}."] if done.to_restart else []
    if logins := carry_out.may_need_login(plan):
        name = logins[0] if len(logins) == 1 else "NAME"
        steps.append(f"{', '.join(logins)} may need a login: {hints.command('login', name)}")
    if names and codewhale_is_installed():
        run = hints.command("secret", "run", "--", "codewhale")
        steps.append(f"Codewhale cannot read the store, so start it with {run}.")
    left_to_do(stream, plan, staying, steps)


def left_to_do(stream: Stream, plan: Plan, staying: Sequence[str], steps: Sequence[str] = ()) -> None:
    steps = list(steps)
    if missing := carry_out.missing_secrets(plan):
        store = hints.command("secret", "set", missing[0] if len(missing) == 1 else "NAME")
        steps.append(f"Store {', '.join(missing)} with {store}, then run {hints.command('sync')}.")
    if staying:
        steps.append(
            f"The keys of {', '.join(staying)} stay in {display_path(plan.file.path)}, as Codewhale cannot "
            f"read the store. {hints.command('secret', 'adopt')} moves them."
        )
    if steps:
        stream.line("Left to do:")
    for step in steps:
        stream.message("  ", step, indent=4)


def servers_document(plan: Plan) -> list[dict[str, Any]]:
    return [
        {
            "name": group.name,
            "from": [
                {"client": each.source.dialect.name, "name": each.original_name} for each in group.members
            ],
        }
        for group in plan.groups
    ]


def planned_clients(plan: Plan) -> list[dict[str, Any]]:
    """As `sync` describes them, as far as that is known before the keys have moved."""
    states = {"kept": "same", "added": "added", "off": "left-out", "withheld": "left-out"}
    return [
        {
            "client": client.name,
            "file": client.link.file,
            "servers": {name: states[place] for name, place in plan.places(client).items()},
            "names": {name: each.name for name, each in client.link.choices.items() if each.name},
        }
        for client in plan.clients
    ]
