"""`search`: the lines of the workspace's text files that match a regular expression."""

import json
from collections.abc import Container, Iterator
from functools import partial
from pathlib import Path

from mcpctl.base import files, safe_regex
from mcpctl.base.safe_regex import Budget, Pattern, PatternError
from mcpctl.base.text import Json, to_json
from mcpctl.builtin_servers.files import lines, private_files
from mcpctl.builtin_servers.files.definitions import MAX_CONTEXT_LINES, MAX_RESULTS
from mcpctl.builtin_servers.files.documents import MAX_FILE_BYTES
from mcpctl.builtin_servers.files.path_guard import PathGuard
from mcpctl.builtin_servers.files.walk import walk
from mcpctl.errors import Code, McpctlError
from mcpctl.formats.jsonc import BOM
from mcpctl.tools.tool_json import result

MAX_LINE_CHARACTERS = 500
MAX_RESPONSE_BYTES = 1024 * 1024
MAX_PODS = 8
MAX_POD_MATES = 8
MAX_SKIPPED_NAMES = 20


async def search(guard: PathGuard, arguments: Json, seconds: float, approved: Container[Path]) -> Json:
    start = guard.resolve(arguments["path"])
    if not start.exists():
        raise McpctlError(Code.NOT_FOUND, f"{guard.show(start)} does not exist", "check the path")
    try:
        answer = await safe_regex.in_thread(partial(_scan, guard, start, arguments, approved), seconds)
    except TimeoutError:
        hint = (
            "narrow it with path or include, or simplify the pattern: nested repeats like (a+)+ may never end"
        )
        raise McpctlError(Code.TIMEOUT, f"the search timed out after {seconds:g} s", hint) from None
    return result(to_json(answer, indent=None))


def _scan(guard: PathGuard, start: Path, arguments: Json, approved: Container[Path], budget: Budget) -> Json:
    private_files.require_approval(guard, arguments["path"], start, approved, budget)
    pattern = _compile(arguments["pattern"], arguments["case_insensitive"])
    context = min(arguments["context_lines"], MAX_CONTEXT_LINES)
    wanted = min(arguments["max_results"], MAX_RESULTS)
    matches: list[Json] = []
    pods: list[Json] = []
    withheld: list[str] = []
    searched, bytes_left, truncated = 0, MAX_RESPONSE_BYTES, False
    for folder_files in walk(guard, start, arguments.get("include", []), arguments["exclude"], budget):
        matched = set()
        for path in folder_files:
            budget.seconds_left()
            if (text := _text_of(path)) is None:
                continue
            if path != start and private_files.is_key_like(path.relative_to(start).parts, text):
                withheld.append(guard.show(path))
                continue
            searched += 1
            for found in _matches_in(text, pattern, context, budget):
                match = {"file": guard.show(path), **found}
                bytes_left -= len(json.dumps(match))
                if truncated := len(matches) == wanted or bytes_left < 0:
                    break
                matches.append(match)
                matched.add(path)
            if truncated:
                break
        if matched:
            pods.append(_pod(guard, folder_files, matched))
        if truncated:
            break
    return {
        "matches": matches,
        "total_matches": len(matches),
        "files_searched": searched,
        "truncated": truncated,
        "pods": pods[:MAX_PODS],
        "pods_omitted": len(pods[MAX_PODS:]),
    } | ({"key_files_skipped": withheld[:MAX_SKIPPED_NAMES]} if withheld else {})


def _compile(pattern: str, ignore_case: bool) -> Pattern:
    try:
        return Pattern(pattern, ignore_case=ignore_case, multiline=True)
    except PatternError as error:
        hint = r"put \ before any of ()[]{}.*+?|^$\ that is meant literally"
        raise McpctlError(Code.BAD_PATTERN, f"invalid regular expression: {error}", hint) from error


def _text_of(path: Path) -> str | None:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            return None
        text = files.read_text(path, MAX_FILE_BYTES)
    except (McpctlError, OSError):
        return None
    return None if text is None or "\0" in text else text.removeprefix(BOM)


def _matches_in(text: str, pattern: Pattern, context: int, budget: Budget) -> Iterator[Json]:
    joined = lines.with_ending(text, "\n").removesuffix("\n")
    rows = joined.split("\n") if text and pattern.may_match_a_line(joined) else []
    for index, row in enumerate(rows):
        if not (found := pattern.search(row, budget)):
            continue
        match: Json = {"line_number": index + 1, "line": _excerpt(row, found.start())}
        before, after = rows[max(index - context, 0) : index], rows[index + 1 : index + 1 + context]
        for key, around in (("context_before", before), ("context_after", after)):
            if around:
                match[key] = _excerpt(around[0]) if context == 1 else list(map(_excerpt, around))
        yield match


def _excerpt(line: str, position: int = 0) -> str:
    """The line, or the part of a long one that is around the position."""
    first = max(min(position - MAX_LINE_CHARACTERS // 4, len(line) - MAX_LINE_CHARACTERS), 0)
    last = first + MAX_LINE_CHARACTERS
    return ("…" if first else "") + line[first:last] + ("…" if last < len(line) else "")


def _pod(guard: PathGuard, folder_files: list[Path], matched: set[Path]) -> Json:
    """A "pod" is Codewhale's term for a folder with a match, and "mates" are the files in it."""
    shown = sorted(folder_files, key=lambda path: path not in matched)[:MAX_POD_MATES]
    names = [f"{path.name} (match)" if path in matched else path.name for path in shown]
    return {"dir": guard.show(folder_files[0].parent), "mates": names, "mate_total": len(folder_files)}
