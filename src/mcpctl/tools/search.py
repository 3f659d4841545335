"""Ranking tools by a query, with BM25 over their names, descriptions and argument names."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_K1, _B = 1.2, 0.75
_NAME_WEIGHT = 3
_CJK = "\u3040-\u30ff\u3400-\u9fff"
# camelCase is split into words. Chinese and Japanese have no spaces, so each character is a term.
_TERM = re.compile(f"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[{_CJK}]|[^\\W_a-zA-Z0-9{_CJK}]+")
_SUFFIX = re.compile(r"(?<=...)(ies|ing|es|ed|e|y|(?<!s)s)$")


def _terms(text: str) -> Iterator[str]:
    return (_SUFFIX.sub("", term.casefold()) for term in _TERM.findall(text))


class Index(Generic[T]):
    def __init__(self, entries: Iterable[tuple[T, str, dict[str, Any]]]) -> None:
        """Each entry is what to return, its name, and its tool definition."""
        self._items: list[T] = []
        counts: list[Counter[str]] = []
        for item, name, definition in entries:
            properties = definition["inputSchema"].get("properties")
            words = [
                definition.get("title"),
                definition.get("description"),
                *(properties if isinstance(properties, dict) else ()),
            ]
            text = " ".join(
                [name.removeprefix("mcp_")] * _NAME_WEIGHT + [str(word) for word in words if word]
            )
            self._items.append(item)
            counts.append(Counter(_terms(text)))
        average = sum(count.total() for count in counts) / len(counts) if counts else 1
        self._weights: dict[str, dict[int, float]] = {}
        for number, count in enumerate(counts):
            length_norm = _K1 * (1 - _B + _B * count.total() / (average or 1))
            for term, frequency in count.items():
                self._weights.setdefault(term, {})[number] = frequency * (_K1 + 1) / (frequency + length_norm)

    def search(self, query: str, limit: int | None = None) -> list[T]:
        """The matches, best first. A word with no exact match is tried as a prefix: "repo" finds "repository"."""
        scores: dict[int, float] = {}
        for word in dict.fromkeys(_terms(query.removeprefix("mcp_"))):
            terms = [word] if word in self._weights else [t for t in self._weights if t.startswith(word)]
            for term in terms:
                weights = self._weights[term]
                idf = math.log(1 + (len(self._items) - len(weights) + 0.5) / (len(weights) + 0.5))
                for number, weight in weights.items():
                    scores[number] = scores.get(number, 0) + idf * weight
        return [self._items[n] for n in heapq.nlargest(limit or len(scores), scores, key=scores.__getitem__)]
