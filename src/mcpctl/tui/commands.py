"""The manager's command line, which accepts Codewhale's `/mcp …` commands."""

from functools import partial

from mcpctl.base.frozen import frozen
from mcpctl.base.paths import absolute_path, display_path
from mcpctl.config.dialects import known_clients
from mcpctl.config.editing import edit, new_entry
from mcpctl.config.model import Config
from mcpctl.errors import Diagnostic, UsageError, did_you_mean
from mcpctl.services.edit import edit_servers
from mcpctl.services.sync import sync_clients as sync
from mcpctl.services.sync.importing import import_servers as import_service
from mcpctl.services.sync.importing import sources as import_sources
from mcpctl.tui.plain_text import captured
from mcpctl.ui import messages
from mcpctl.ui.views import validation as validation_view
from mcpctl.ui.views.clients import import_export as import_export_view
from mcpctl.ui.views.clients import sync as sync_view
from mcpctl.validate import report

# For each command: its usage, and its minimum and maximum number of arguments.
COMMANDS = {
    "add": ("add stdio NAME COMMAND [ARGS…], add http NAME URL or add sse NAME URL", 3, None),
    "enable": ("enable NAME [TOOL]", 1, 2),
    "disable": ("disable NAME [TOOL]", 1, 2),
    "remove": ("remove NAME", 1, 1),
    "connect": ("connect [NAME]", 0, 1),
    "login": ("login NAME [--scope SCOPES]", 1, None),
    "logout": ("logout NAME", 1, 1),
    "validate": ("validate [NAME]", 0, 1),
    "import": ("import [CLIENT|FILE]", 0, 1),
    "sync": ("sync [CLIENT…]", 0, None),
    "clients": ("clients", 0, 0),
    "init": ("init [--force]", 0, 1),
    "reload": ("reload", 0, 0),
}
# What a dialog has room for on a terminal of 80 columns.
_DIALOG_COLUMNS = 66
_ALIASES = {
    "rm": "remove",
    "doctor": "validate",
    "retry": "connect",
    "reconnect": "reload",
    "restart": "reload",
}


@frozen
class Outcome:
    text: str
    # Long text is shown in a dialog, and short text in a toast.
    is_long: bool = False


def parse(line: str) -> tuple[str, list[str]]:
    words = new_entry.split(line.strip().removeprefix("/"))
    verb, *rest = (words[1:] if words[:1] == ["mcp"] else words) or ["help"]
    verb = _ALIASES.get(verb, verb)
    if verb not in COMMANDS:
        raise UsageError(
            f'there is no command "{verb}"',
            did_you_mean(verb, COMMANDS) or f"there are {', '.join(COMMANDS)}",
        )
    usage, fewest, most = COMMANDS[verb]
    if len(rest) < fewest or (most is not None and len(rest) > most):
        raise UsageError(f"write /mcp {usage}")
    return verb, rest


def add(config: Config, name: str, words: list[str], transport: str | None = None) -> Outcome:
    addition = edit_servers.add(config.paths, name, new_entry.entry(words, {"transport": transport}))
    warnings = "".join(f"\n{warning.message}" for warning in addition.warnings)
    return Outcome(f'{"Added" if addition.change.changed else "There already is"} "{name}".{warnings}')


def run(config: Config, verb: str, words: list[str]) -> Outcome:
    """The commands that need only files. They may wait for a lock, so they run in a thread."""
    paths = config.paths
    if verb == "add":
        return add(config, words[1], words[2:], words[0])
    if verb in ("enable", "disable"):
        edit_servers.set_enabled(config, [config.server(words[0])], on=verb == "enable", tools=words[1:])
        return Outcome(f"{verb.title()}d {' of '.join(reversed(words))}.")
    if verb == "remove":
        edit_servers.remove(config, [config.server(words[0])])
        return Outcome(f"Removed {words[0]}.")
    if verb == "init":
        outcome, path, _ = edit.init(paths, force=words in (["--force"], ["-f"]))
        return Outcome(f"{display_path(path)}: {outcome}.")
    if verb in ("sync", "clients"):
        return _sync(config, words, is_check=verb == "clients")
    if verb == "validate":
        wanted = [config.server(name).name for name in words]
        checked = report.validate(paths, None, report.Options(), lambda _config, _servers: [])
        if wanted:
            findings = [found for found in checked.diagnostics if found.server in wanted]
            return Outcome(
                captured(lambda out: messages.diagnostics(out, findings)) or "No findings.", is_long=True
            )
        return Outcome(captured(lambda out: validation_view.report(out, checked)), is_long=True)
    return _import(config, words[0] if words else None)


def _sync(config: Config, names: list[str], *, is_check: bool) -> Outcome:
    """The named clients, or else every link that the user's file and this workspace have."""
    paths, reports = config.paths, []
    for project in (False,) if names else (False, True):
        dialects = sync.named(names, project=False) if names else sync.linked(paths, project=project)
        if dialects:
            done = sync.run(
                paths,
                dialects,
                sync.Options(project, dry_run=is_check, is_check=is_check),
                relink=bool(names),
            )
            table = partial(sync_view.table, done=done, columns=_DIALOG_COLUMNS)
            reports.append(
                captured(table if is_check else partial(sync_view.changes, done=done, dry_run=False))
            )
            reports.append(captured(partial(messages.diagnostics, findings=done.diagnostics)))
    if not reports:
        found = " ".join(sync.found_here(paths, project=False)) or "CLIENT"
        reports = [f"No client is linked yet. Link them with /mcp sync {found}"]
    return Outcome("\n".join(filter(None, reports)), is_long=True)


def _import(config: Config, source: str | None) -> Outcome:
    paths = config.paths
    left_out: list[Diagnostic] = []
    if source and source not in known_clients.DIALECTS:
        found = [import_sources.from_file(absolute_path(source), paths, None)]
    else:
        dialects = [known_clients.named(source)] if source else list(known_clients.DIALECTS.values())
        found = list(import_sources.find_client_files(paths, dialects, edit.target_file(paths)))
        found, left_out = import_sources.leave_out_untrusted(paths, found)
    warnings = captured(lambda out: messages.diagnostics(out, left_out))
    if not source or not any(each.imported_entries for each in found):
        compared = import_service.compare(paths, found, project=False)
        listed = captured(lambda out: import_export_view.sources(out, found, compared))
        text = f"{listed}\n\n/mcp import CLIENT imports them." if found else "No files were found."
        return Outcome(f"{text}\n{warnings}".rstrip(), is_long=True)
    done = import_service.run(paths, found, project=False, force=False, dry_run=False)
    return Outcome(
        f"{captured(lambda out: import_export_view.imported(out, done))}\n{warnings}".rstrip(), is_long=True
    )
