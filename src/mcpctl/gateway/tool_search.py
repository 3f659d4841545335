"""`tool_search`: find tools by BM25 ranking or by a regular expression."""

from collections.abc import Mapping
from functools import cached_property

from mcpctl.base import safe_regex
from mcpctl.base.text import Json
from mcpctl.errors import Code, McpctlError
from mcpctl.tools.search import Index

_REGEX_SECONDS = 5
_MAX_QUERY_LENGTH = 1000


class ToolSearch:
    def __init__(self, definitions: Mapping[str, Json]) -> None:
        self._definitions = definitions

    @cached_property
    def _index(self) -> Index[str]:
        return Index((name, name, definition) for name, definition in self._definitions.items())

    async def find(self, query: str, *, is_regex: bool, limit: int) -> list[Json]:
        if len(query) > _MAX_QUERY_LENGTH:
            raise McpctlError(Code.BAD_ARGUMENTS, f"the query is longer than {_MAX_QUERY_LENGTH} characters")
        names = await self._by_regex(query) if is_regex else self._index.search(query, limit)
        exact = [query] if query in self._definitions else []
        return [self._definitions[name] for name in dict.fromkeys([*exact, *names])][:limit]

    async def _by_regex(self, query: str) -> list[str]:
        def matching_names(budget: safe_regex.Budget) -> list[str]:
            pattern = safe_regex.Pattern(query, ignore_case=True, multiline=True)
            return [
                name
                for name, definition in self._definitions.items()
                if pattern.search(f"{name}\n{definition.get('description') or ''}", budget)
            ]

        try:
            return await safe_regex.in_thread(matching_names, _REGEX_SECONDS)
        except safe_regex.PatternError as error:
            raise McpctlError(
                Code.BAD_ARGUMENTS, f"the query is not a regular expression: {error}"
            ) from error
        except TimeoutError as error:
            raise McpctlError(
                Code.BAD_ARGUMENTS, f"the expression ran for over {_REGEX_SECONDS} s", "simplify it"
            ) from error
