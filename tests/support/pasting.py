"""Following a hint as its reader would."""

import re

from mcpctl.base import programs


def commands_in(text):
    return [programs.split(line) for line in re.findall(r"`mcpctl ([^`]+)`", text)]


def paste(cli, text, **options):
    """Run the last mcpctl command that the text suggests."""
    commands = commands_in(text)
    assert commands, text
    return cli(*commands[-1], **options)
