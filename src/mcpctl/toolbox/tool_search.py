"""`tool_search`: find tools by BM25 ranking or by a regular expression."""

import asyncio
import json
import os
import re
import sys
from collections.abc import Mapping
from functools import cached_property

from mcpctl.base.processes import Child
from mcpctl.base.text import Json
from mcpctl.errors import McpctlError
from mcpctl.tools.search import Index

_REGEX_SECONDS = 5
_MAX_QUERY_LENGTH = 1000
_REGEX_SCRIPT = (
    "import json, re, sys; pattern, texts = json.load(sys.stdin); search = re.compile(pattern, re.I | re.M).search;"
    "print([number for number, text in enumerate(texts) if search(text)])"
)


class ToolSearch:
    def __init__(self, definitions: Mapping[str, Json]) -> None:
        self._definitions = definitions

    @cached_property
    def _index(self) -> Index[str]:
        return Index((name, name, definition) for name, definition in self._definitions.items())

    async def find(self, query: str, *, is_regex: bool, limit: int) -> list[Json]:
        if len(query) > _MAX_QUERY_LENGTH:
            raise McpctlError("bad-arguments", f"the query is longer than {_MAX_QUERY_LENGTH} characters")
        names = await self._by_regex(query) if is_regex else self._index.search(query, limit)
        exact = [query] if query in self._definitions else []
        return [self._definitions[name] for name in dict.fromkeys([*exact, *names])][:limit]

    async def _by_regex(self, pattern: str) -> list[str]:
        """Runs in a child process, because a slow regular expression cannot be interrupted."""
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise McpctlError("bad-arguments", f"the query is not a regular expression: {error}") from error
        names, answer = list(self._definitions), bytearray()
        texts = [
            f"{name}\n{definition.get('description') or ''}" for name, definition in self._definitions.items()
        ]
        child = Child(answer.extend, lambda _stderr: None)
        await child.start([sys.executable, "-I", "-S", "-c", _REGEX_SCRIPT], env=os.environ)
        try:
            child.write(json.dumps([pattern, texts]).encode())
            child.close_stdin()
            await asyncio.wait_for(child.wait(), _REGEX_SECONDS)
        except TimeoutError as error:
            raise McpctlError(
                "bad-arguments", f"the expression ran for over {_REGEX_SECONDS} s", "simplify it"
            ) from error
        finally:
            await child.stop(grace=0)
        return [names[number] for number in json.loads(answer or b"[]")]
