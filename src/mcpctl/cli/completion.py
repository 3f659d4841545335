"""Shell completion. The shell scripts only pass on the typed words, so all shells behave alike."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mcpctl.base.hints import CHOOSING_COMMANDS
from mcpctl.cli import command_table
from mcpctl.cli.context import App
from mcpctl.errors import McpctlError
from mcpctl.tools.names import full_name, other_meanings, other_prefixes

# A value and its description.
Candidate = tuple[str, str]

# Bash splits words at ":" and "=" and keeps quotes, so its script passes this flag and the raw line.
_BASH_FLAG = "--bash-line"
# By open quote (none, ' or "): a regex for the special characters, and their escaped form.
_BASH_ESCAPES = {
    "": (r"[^\w@%+=:,./-]", r"\\\g<0>"),
    "'": ("'", r"'\\''"),
    '"': (r'["$`\\!]', r'"\\\g<0>"'),
}


def answer(app: App, words: list[str]) -> int:
    """Print the candidates for the last word.

    That word is still quoted as typed, and starts with "=" because some shells drop empty ones.
    """
    *before, typed = words or ["="]
    if before[:1] == [_BASH_FLAG]:
        lines = _for_bash(app, before[1], typed[1:])
    else:
        current = " ".join(_split(typed[1:])[0])
        lines = [f"{value}\t{description}" for value, description in _matches(app, before, current)]
    app.output.out.write("".join(f"{line}\n" for line in lines))
    return 0


def _for_bash(app: App, line: str, replaced: str) -> list[str]:
    """Bash replaces only what follows the last ":", "=" or open quote, and escapes nothing itself."""
    words, _ = _split(line)
    kept, quote = _split(line.removesuffix(replaced))
    special, escaped = _BASH_ESCAPES[quote]
    matches = _matches(app, words[1:-1], words[-1])
    candidates = [re.sub(special, escaped, value[len(kept[-1]) :]) for value, _ in matches]
    # Bash closes the open quote, unless the candidate ends in that character.
    return [candidate + quote if candidate.endswith(quote) else candidate for candidate in candidates]


def _split(line: str) -> tuple[list[str], str]:
    """The words of an unfinished line, of which the last may be empty, and the quote that is still open."""
    for quote in _BASH_ESCAPES:
        with suppress(ValueError):
            *words, last = shlex.split(f"{line}.{quote}")
            return [*words, last[:-1]], quote
    raise AssertionError("one of the quotes closes any line")


def _matches(app: App, before: list[str], current: str) -> Iterator[Candidate]:
    prefix = ""
    if current.startswith("--") and "=" in current:
        option, _, current = current.partition("=")
        before, prefix = [*before, option], f"{option}="
    clean = app.output.out.clean
    with suppress(McpctlError), app.output.out.showing_data():
        for value, description in _candidates(app, before, current):
            # A name that has to be masked or escaped would be wrong on the command line.
            if value.startswith(current) and clean(value) == value:
                yield prefix + value, clean(description)[:80]


def _candidates(app: App, before: list[str], current: str) -> Iterator[Candidate]:
    group = command_table.root()
    command: Any = group
    # Such as "secret set".
    full_command = ""
    positionals: list[str] = []
    pending_option = None
    for word in before:
        name, equals, value = word.partition("=")
        option = next(
            (param for param in command.params if name in param.opts and name.startswith("-")), None
        )
        if word == "--":
            return
        if pending_option:
            app.options[pending_option.name], pending_option = word, None
        elif option and equals:
            app.options[option.name] = value
        elif option:
            pending_option = None if option.is_flag else option
            if name in ("--user", "--project") and full_command in CHOOSING_COMMANDS:
                app.options[option.name] = True
        elif command is group or command_table.subcommands_of(full_command):
            command = command.get_command(None, word)
            full_command = "" if command is group else f"{full_command} {word}".strip()
        elif not word.startswith("-"):
            positionals.append(word)
    if full_command == "set" and positionals and not current.startswith("-"):
        yield from _settings(app, positionals[0], pending_option, current)
    elif pending_option:
        yield from _values(app, pending_option, positionals)
    elif current.startswith("-"):
        options = [param for param in command.params if param.param_type_name == "option"]
        yield from ((name, option.help or "") for option in options for name in option.opts if name[1] == "-")
        yield "--help", "Show the help."
    elif command is group:
        yield from (
            (name, command_table.summary_of(name))
            for name in command_table.COMMANDS
            if name.startswith(current)
        )
    elif subcommands := command_table.subcommands_of(full_command):
        yield from ((name, command_table.summary_of(f"{full_command} {name}")) for name in subcommands)
    else:
        arguments = [param for param in command.params if param.param_type_name == "argument"]
        remaining = arguments[len(positionals) :] or [last for last in arguments[-1:] if last.nargs < 0]
        for argument in remaining[:1]:
            yield from (
                candidate
                for candidate in _values(app, argument, positionals, current)
                if candidate[0] not in positionals
            )


def _values(app: App, param: Any, positionals: list[str], current: str = "") -> Iterator[Candidate]:
    """A parameter's metavar says what it takes: SERVER, TOOL, FULL_NAME, CLIENT, SECRET, CODE, or its choices."""
    for kind in (param.metavar or "").split(" ")[0].strip("[].").split("|"):
        if kind == "SERVER":
            yield from ((name, server.transport_name) for name, server in app.config.servers.items())
        elif kind == "TAG":
            tags = {tag for server in app.config.servers.values() for tag in server.tags}
            yield from ((tag, "") for tag in sorted(tags))
        elif kind == "TOOL":
            for name in positionals[: None if param.param_type_name == "option" else 1]:
                yield from _cached_tools(app, name)
        elif kind == "FULL_NAME":
            yield from _full_names(app, current)
        elif kind == "CLIENT":
            from mcpctl.config.dialects.known_clients import DIALECTS

            yield from ((name, "") for name in DIALECTS)
        elif kind == "SECRET":
            yield from _secrets(app, missing_too=param.name == "name")
        elif kind == "CODE":
            from mcpctl.validate.codes import RULES

            yield from RULES.items()
        elif kind.islower():
            yield kind, ""


def _full_names(app: App, current: str) -> Iterator[Candidate]:
    """Another program's spelling is offered once it is begun, so that no tool is listed three times."""
    servers = app.config.servers
    known = {name: dict(_cached_tools(app, name)) for name, server in servers.items() if server.enabled}

    def has_one_meaning(word: str) -> bool:
        meanings = other_meanings(servers, word)
        return sum(tool is None or not known.get(name) or tool in known[name] for name, tool in meanings) == 1

    for name, tools in known.items():
        dotted, doubled = other_prefixes(name)
        begun = [dotted] * current.startswith(dotted) + [doubled] * current.startswith("mcp__")
        for tool, about in tools.items():
            if servers[name].offers(tool):
                yield full_name(name, tool), about
                yield from ((prefix + tool, about) for prefix in begun if has_one_meaning(prefix + tool))


def _secrets(app: App, *, missing_too: bool) -> Iterator[Candidate]:
    from mcpctl.config.variables import references
    from mcpctl.secrets import store

    records = store.read(app.paths).secrets
    yield from ((name, f"a stored {record.kind}") for name, record in records.items())
    if missing_too:
        named = {
            name: server.name
            for server in app.config.servers.values()
            for name in references.storable(server)
        }
        yield from ((name, f"named by {server}") for name, server in named.items() if name not in records)


def _settings(app: App, name: str, option: Any, current: str) -> Iterator[Candidate]:
    """After `set NAME`: the keys, or the values of a key that has few."""
    from mcpctl.config import schema
    from mcpctl.config.editing import assignments

    entry = app.config.servers[name].entry if name in app.config.servers else {}
    word, equals, _ = current.partition("=")
    if option and option.name == "unset":
        yield from ((key, "") for key in assignments.keys_in(entry))
    elif option:
        yield from _values(app, option, [name])
    elif not equals:
        yield from assignments.keys_for(entry, schema.SERVER_KEYS)
    elif assignments.resolve(word)[1].kind == "flag":
        yield from ((f"{word}={value}", "") for value in ("true", "false"))
    elif word.endswith("_tools"):
        yield from ((f"{word}={tool}", about) for tool, about in _cached_tools(app, name))


def _cached_tools(app: App, server: str) -> Iterator[Candidate]:
    from mcpctl.client import cache

    entry = cache.read(app.paths, app.config.server(server))
    if entry is None:
        return
    for tool in entry.tools:
        yield tool["name"], str(tool.get("description") or "").strip().partition("\n")[0]
