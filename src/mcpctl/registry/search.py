"""Finding entries by a few words. The API only matches a part of the name, and does not rank."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mcpctl.errors import UsageError
from mcpctl.registry.api import Page, Registry
from mcpctl.registry.entry import Entry

MAX_WORDS_ASKED = 3
MAX_PAGES_OF_A_WORD = 3
# For a registry that ignores `search`, and lists everything.
MAX_PAGES_OF_ALL = 20
# Nearly every entry has these.
_COMMON_WORDS = ("mcp", "server", "servers", "for", "the", "a", "and")


class Found(NamedTuple):
    # Best first.
    entries: list[Entry]
    # False if the registry has more matches than were read.
    is_complete: bool


async def search(registry: Registry, typed: Sequence[str]) -> Found:
    words = list(dict.fromkeys(re.findall(r"\w(?:[\w./-]*\w)?", " ".join(typed).lower())))
    if not (words := [word for word in words if word not in _COMMON_WORDS] or words):
        raise UsageError("there is no word to search for", "give a product's name, such as notion")
    asked = sorted(words, key=len, reverse=True)[:MAX_WORDS_ASKED]
    firsts = await asyncio.gather(*map(registry.page, asked))
    if any(
        word not in _all_text(entry)
        for word, page in zip(asked, firsts, strict=True)
        for entry in page.entries
    ):
        found = [await _read_on(registry, asked[0], firsts[0], MAX_PAGES_OF_ALL)]
    else:
        found = await asyncio.gather(*(_all_for(registry, *pair) for pair in zip(asked, firsts, strict=True)))
    return Found(
        _ranked((entry for each in found for entry in each.entries), words),
        all(each.is_complete for each in found),
    )


async def _read_on(registry: Registry, word: str, page: Page, most_pages: int) -> Found:
    entries = list(page.entries)
    for _ in range(most_pages - 1):
        if page.cursor:
            page = await registry.page(word, page.cursor)
            entries += page.entries
    return Found(entries, page.cursor is None)


async def _all_for(registry: Registry, word: str, first: Page) -> Found:
    """The best matches of a common word may be on any page, so they are asked for by themselves."""
    if first.cursor is None:
        return Found(first.entries, is_complete=True)
    narrower = asyncio.gather(*map(registry.page, (f".{word}/", f".{word}.", f"/{word}", f"-{word}")))
    pages, plain = await asyncio.gather(narrower, _read_on(registry, word, first, MAX_PAGES_OF_A_WORD))
    return Found([*plain.entries, *(entry for page in pages for entry in page.entries)], plain.is_complete)


def _all_text(entry: Entry) -> str:
    return f"{entry.name} {entry.title} {entry.description}".lower()


def _rank_of(entry: Entry, word: str) -> int | None:
    """Lower is better. None if the word matches only the "io.github." that most names start with."""
    name = entry.name.lower().removeprefix("io.github.")
    tests = (
        word in (entry.owner, entry.name.lower()),
        word == entry.short_name.lower(),
        word == entry.product,
        word in re.split(r"[^a-z0-9]+", entry.short_name.lower()),
        word in name,
        re.search(rf"(?<!\w){re.escape(word)}", f"{entry.title} {entry.description}".lower()),
    )
    return next((rank for rank, is_met in enumerate(tests) if is_met), None)


def _ranked(entries: Iterable[Entry], words: Sequence[str]) -> list[Entry]:
    """Only those that match the most words, which is usually all of them."""
    by_name: dict[str, Entry] = {}
    for entry in entries:
        if entry.is_latest or entry.name not in by_name:
            by_name[entry.name] = entry
    offered = [entry for entry in by_name.values() if entry.status != "deleted"]
    ranks = {
        entry.name: [rank for word in words if (rank := _rank_of(entry, word)) is not None]
        for entry in offered
    }
    most = max(map(len, ranks.values()), default=0)

    def order(entry: Entry) -> tuple[object, ...]:
        own = ranks[entry.name]
        is_phrase = "-".join(words) == entry.product
        # A product's maker is likelier to own its domain than its name on GitHub.
        return (
            min(own) > 0,
            not is_phrase and len(words) > 1,
            sum(own),
            entry.status != "active",
            entry.is_github_account,
            len(entry.product),
            entry.name,
        )

    return sorted((entry for entry in offered if most and len(ranks[entry.name]) == most), key=order)


def called(found: Found, word: str) -> list[Entry]:
    """The entries for which this is a short name."""
    return [
        entry
        for entry in found.entries
        if word.lower() in (entry.owner, entry.short_name.lower(), entry.product)
    ]
