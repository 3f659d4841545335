"""The mcpctl commands that messages suggest, ready to paste."""

import re
from collections.abc import Sequence

from mcpctl.base.text import command_line

UNSAVED = "unsaved"
UNSAVED_OPTIONS = ("url", "stdio", "env", "header", "bearer_token_env_var")
UNSAVED_COMMANDS = ("connect", "tools", "call", "resources", "read", "prompts", "prompt")
# The commands in which --user and --project choose the file that a server's name is looked up in.
CHOOSING_COMMANDS = (
    *UNSAVED_COMMANDS,
    *("list", "get", "set", "enable", "disable", "remove", "rename", "upgrade", "login", "logout", "token"),
    *("policy", "start", "stop", "proxy", "run", "validate", "lock", "secret allow", "secret adopt"),
)
_chosen_file: list[str] = []
_unsaved_words: list[str] = []
# Options such as `--config dev.json`, without which a suggested command would act on another file.
_options_in_use: dict[str, str] = {}


def keep_options(options: dict[str, str]) -> None:
    _options_in_use.clear()
    _options_in_use.update(options)


def keep_chosen_file(chosen: str | None) -> None:
    """Without it, a suggested command could act on the other file's server of that name."""
    _chosen_file[:] = [f"--{chosen}"] if chosen else []


def options_in_use() -> dict[str, str]:
    return dict(_options_in_use)


def note_unsaved(words: Sequence[str]) -> None:
    """The server named `unsaved` is in no file. These options, such as `--url URL`, stand for it."""
    _unsaved_words[:] = words


def command(*words: str, config: str | None = None) -> str:
    """`mcpctl WORDS…` in backticks, with the options in use. `config` replaces the one in use."""
    if _unsaved_words and words[1:2] == (UNSAVED,):
        return _for_unsaved(words[0], words[2:])
    options = _options_in_use | ({"--config": config} if config else {})
    end = words.index("--") if "--" in words else len(words)
    in_use = [word for option in options.items() for word in option]
    chooses = words[0] in CHOOSING_COMMANDS or " ".join(words[:2]) in CHOOSING_COMMANDS
    if chooses and not config and {"--user", "--project", "--repo"}.isdisjoint(words[:end]):
        in_use += _chosen_file
    return f"`{command_line(['mcpctl', *words[:end], *in_use, *words[end:]])}`"


def flags(**are_on: bool) -> list[str]:
    """["--project"] for `project=True, force=False`."""
    return [f"--{name}" for name, is_on in are_on.items() if is_on]


def _for_unsaved(verb: str, rest: Sequence[str]) -> str:
    if verb in UNSAVED_COMMANDS:
        return command(verb, *_unsaved_words, *rest)
    if verb == "set" and all(word.startswith("env.") for word in rest):
        return command("connect", *_unsaved_words, *(f"--env={word.removeprefix('env.')}" for word in rest))
    target = _unsaved_words[:2] if _unsaved_words[0] == "--url" else ["--", "COMMAND", "ARGS..."]
    return f"{command('add', 'NAME', *target)} and then {command(verb, 'NAME', *rest)}"


def is_plain_word(text: str) -> bool:
    """Whether a server's text, such as a URL or a scope, may become part of a suggested command."""
    return re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._:/@+={}~-]{0,299}", text) is not None


def word_or(placeholder: str, text: str) -> str:
    """A server's text if it may become part of a command, and otherwise a placeholder such as TOOL."""
    return text if is_plain_word(text) else placeholder
