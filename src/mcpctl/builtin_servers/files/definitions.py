"""The tools as a client sees them: plain JSON, with Codewhale's argument names."""

from typing import Any

from mcpctl.base.text import Json
from mcpctl.tools.tool_json import closed_object, field

READ_TOOLS = ("file_read", "search")
MAX_READ_LINES = 500
MAX_RESULTS = 1000
MAX_CONTEXT_LINES = 20
MAX_FUZZ = 50
MAX_PATCH_FILES = 100
SEARCH_SECONDS = 30
DEFAULT_EXCLUDES = (
    *("node_modules/", ".git", "target/", "dist/", "build/", "__pycache__/", ".venv/", "venv/"),
    *("*.min.js", "*.min.css"),
)

_PATH_ALIASES = {"file_path": "path"}
ALIASES: dict[str, dict[str, str]] = {
    "file_read": _PATH_ALIASES
    | {"offset": "start_line", "line_offset": "start_line", "limit": "max_lines", "n_lines": "max_lines"},
    "file_write": _PATH_ALIASES,
    "file_edit": _PATH_ALIASES,
    "apply_patch": _PATH_ALIASES | {"changes": "replace"},
}


def _path(description: str = "The file, relative to the workspace", **constraints: Any) -> Json:
    return field("string", description, maxLength=4096, **constraints)


def _globs(description: str, **constraints: Any) -> Json:
    return field(
        "array", description, items={"type": "string", "maxLength": 4096}, maxItems=100, **constraints
    )


def _tool(name: str, description: str, schema: Json) -> Json:
    annotations = {"readOnlyHint": name in READ_TOOLS, "openWorldHint": False}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": annotations}


_EXPECTED_HASH = field("string", "The content_hash from file_read. If the file differs, nothing is written")
_CONTENT = field("string", "The whole new text of the file")

_FILE_READ = _tool(
    "file_read",
    "Read a UTF-8 text file in the workspace. A long file comes in numbered windows of at most "
    f"{MAX_READ_LINES} lines and 16 KiB; continue from next_start_line.",
    closed_object(
        "path",
        path=_path(),
        start_line=field("integer", "The first line to show, counted from 1", minimum=1),
        max_lines=field("integer", f"How many lines to show (default and cap {MAX_READ_LINES})", minimum=1),
        pages=field("string", "Not supported: this server does not read PDF files"),
    ),
)
_SEARCH = _tool(
    "search",
    "Search the workspace's text files for a regular expression. Matches line by line, and skips binary "
    "files, files of keys and whatever .gitignore ignores.",
    closed_object(
        "pattern",
        pattern=field("string", "A regular expression, in Python's syntax", maxLength=10_000),
        path=_path("The folder or file to search, relative to the workspace", default="."),
        include=_globs('Search only files that match one of these globs, such as "*.py"'),
        exclude=_globs("Skip these globs, instead of the default ones", default=list(DEFAULT_EXCLUDES)),
        context_lines=field(
            "integer", f"Lines around a match (cap {MAX_CONTEXT_LINES})", minimum=0, default=2
        ),
        case_insensitive=field("boolean", "Ignore letter case", default=False),
        max_results=field(
            "integer", f"Stop at this many matches (cap {MAX_RESULTS})", minimum=1, default=100
        ),
    ),
)
_FILE_WRITE = _tool(
    "file_write",
    "Create a text file in the workspace, or replace all of its text. An existing file keeps its line ends.",
    closed_object("path", "content", path=_path(), content=_CONTENT, expected_hash=_EXPECTED_HASH),
)
_FILE_EDIT = _tool(
    "file_edit",
    "Replace one piece of text in a file. Read the file with file_read first.",
    closed_object(
        "path",
        "search",
        "replace",
        path=_path(),
        search=field("string", "The exact text to replace. It must occur exactly once", minLength=1),
        replace=field("string", "The text to put in its place"),
        expected_hash=_EXPECTED_HASH,
    ),
)
_APPLY_PATCH = _tool(
    "apply_patch",
    "Change several files at once, all or none. Give either a unified diff or whole new contents.",
    closed_object(
        patch=field("string", "A unified diff. /dev/null as a file name creates or deletes the file"),
        replace=field(
            "array",
            "Whole files to write, instead of a patch",
            items=closed_object("path", "content", path=_path(), content=_CONTENT),
            minItems=1,
            maxItems=MAX_PATCH_FILES,
        ),
        path=_path("The file to patch, for a patch of one file. It overrides the names in the diff"),
        fuzz=field(
            "integer",
            f"How many lines a hunk may be off (cap {MAX_FUZZ}); further off, it must fit in one place only. "
            "0 demands the stated line",
            minimum=0,
            default=3,
        ),
        create_if_missing=field("boolean", "Treat a missing file as an empty one", default=False),
        expected_hash=field(
            "string", "The content_hash of the first file. If it differs, nothing is written"
        ),
    ),
)

DEFINITIONS: dict[str, Json] = {
    tool["name"]: tool for tool in (_FILE_READ, _SEARCH, _FILE_WRITE, _FILE_EDIT, _APPLY_PATCH)
}
