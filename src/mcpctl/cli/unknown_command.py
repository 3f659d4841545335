"""What to suggest for a command that mcpctl does not have."""

from collections.abc import Collection, Sequence

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.errors import UsageError, closest

# Other programs' names for a job, and the words that do it here.
_SAME_JOB = {
    "test check ping status health": ("connect",),
    "logs log debug": ("connect", "--verbose"),
    "doctor lint verify": ("validate",),
    "ls servers": ("list",),
    "show info inspect describe": ("get",),
    "rm delete del uninstall": ("remove",),
    "mv move": ("rename",),
    "create new": ("add",),
    "kill": ("stop",),
    "find": ("search",),
    "update": ("upgrade",),
    "outdated": ("upgrade", "--check"),
    "edit config configure": ("set",),
    "auth authenticate signin": ("login",),
    "signout": ("logout",),
    "exec invoke": ("call",),
    "list-tools": ("tools",),
    "ui tui": ("manage",),
    "version": ("--version",),
}
# Of the words that are no slip of the hand, "test" is 0.67 like "trust"; of those that are, "lsit" is 0.75.
_MIN_LIKENESS = 0.75


def error(name: str, rest: Sequence[str], commands: Collection[str]) -> UsageError:
    return UsageError(f'there is no command "{name}"', _hint(name.lower(), rest, commands))


def _hint(name: str, rest: Sequence[str], commands: Collection[str]) -> str:
    import difflib

    if words := next((words for names, words in _SAME_JOB.items() if name in names.split()), None):
        # A secret would be printed, and then pasted, as ***.
        has_secret = bool(masking.find_in_setting(list(rest)))
        return f"{hints.command(*words, *(() if has_secret else rest))} does that"
    if name == "restart":
        return f"run {hints.command('stop', 'NAME')}, and then {hints.command('start', 'NAME')}"
    match = closest(name, commands) or ""
    is_slip = difflib.SequenceMatcher(None, name, match).ratio() >= _MIN_LIKENESS
    if match and (is_slip or sorted(name) == sorted(match) or match.startswith(name)):
        return f'did you mean "{match}"?'
    return "`mcpctl --help` lists the commands"
