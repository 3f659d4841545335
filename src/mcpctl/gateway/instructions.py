"""Servers' instructions for the model, which the gateway passes on."""

from collections.abc import Iterable, Mapping

from mcpctl import masking
from mcpctl.client.status import Status
from mcpctl.tools.names import full_name

MAX_SERVER_CHARACTERS = 16_000
MAX_TOTAL_CHARACTERS = 64_000


def by_server(statuses: Iterable[Status]) -> dict[str, str]:
    texts = {}
    for status in sorted(statuses, key=lambda status: status.server.name):
        text = masking.mask_data(status.instructions or "").strip()
        if len(text) > MAX_SERVER_CHARACTERS:
            text = f"{text[:MAX_SERVER_CHARACTERS]}\n[cut at {MAX_SERVER_CHARACTERS:,} characters]"
        if text:
            texts[status.server.name] = text
    return texts


def within_limit(texts: Mapping[str, str]) -> dict[str, str]:
    kept, room = {}, MAX_TOTAL_CHARACTERS
    for server, text in texts.items():
        if len(text) <= room:
            kept[server] = text
            room -= len(text)
    return kept


def joined(texts: Mapping[str, str]) -> str:
    """Each heading gives the prefix, because a server's text calls its tools by their own names."""
    return "\n\n".join(
        f'## Server "{server}" (its tools are named {full_name(server, "TOOL")})\n\n{text}'
        for server, text in texts.items()
    )
