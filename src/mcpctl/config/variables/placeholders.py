"""Recognising text that stands in for a real value, such as YOUR_KEY or /path/to/file."""

import re

from mcpctl.config.variables import OURS

_PLACEHOLDER = re.compile(
    r"(?:^|[\s=/:])<[a-z][\w .'-]{2,60}>(?![^<]*</)|(?<![a-z])your[-_ ](?=[a-z])|[/\\]path[/\\]to[/\\]|^path/to/"
    r"|(?<![a-z])(?:change|replace)[-_ ]?(?:me|this|with)(?![a-z])|x{5}|[-_](?:key|token|secret)[-_]here"
    r"|(?<!\*)\*{3}(?!\*)",
    re.IGNORECASE,
)


def is_placeholder(text: str) -> bool:
    return _PLACEHOLDER.search(OURS.fill(text, "")) is not None
