"""The mcpctl commands that messages suggest, ready to paste."""

import re

from mcpctl.base.text import command_line

# Options such as `--config dev.json`, without which a suggested command would act on another file.
_options_in_use: dict[str, str] = {}


def keep_options(options: dict[str, str]) -> None:
    _options_in_use.clear()
    _options_in_use.update(options)


def command(*words: str, config: str | None = None) -> str:
    """`mcpctl WORDS…` in backticks, with the options in use. `config` replaces the one in use."""
    options = _options_in_use | ({"--config": config} if config else {})
    end = words.index("--") if "--" in words else len(words)
    flags = [word for option in options.items() for word in option]
    return f"`{command_line(['mcpctl', *words[:end], *flags, *words[end:]])}`"


def is_plain_word(text: str) -> bool:
    """Whether a server's text, such as a URL or a scope, may become part of a suggested command."""
    return re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._:/@+={}~-]{0,299}", text) is not None


def word_or(placeholder: str, text: str) -> str:
    """A server's text if it may become part of a command, and otherwise a placeholder such as TOOL."""
    return text if is_plain_word(text) else placeholder
