"""Reading and writing unified diffs."""

import codecs
import difflib
import re
from dataclasses import dataclass, field

from mcpctl.base.text import shorten
from mcpctl.builtin_servers.files import lines
from mcpctl.builtin_servers.files.definitions import MAX_PATCH_FILES
from mcpctl.errors import Code, McpctlError

MAX_HUNKS = 1000
MAX_COMPARED_LINES = 2000
MAX_SHOWN_CHARACTERS = 16 * 1024
_CONTEXT = 3
_NO_FILE = "/dev/null"

_HUNK_HEADER = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
_UNSUPPORTED = re.compile(
    r"(rename|copy) from |old mode |(new|deleted) file mode 1[26]|index \S+ 1[26]"
    r"|GIT binary patch|Binary files "
)


@dataclass
class Hunk:
    start: int  # the index of the first old line, or of the line that a pure insertion goes before
    rows: list[tuple[str, str]] = field(default_factory=list)  # " ", "-" or "+", and the text
    no_final_newline: set[str] = field(default_factory=set)  # the kinds of row marked "\ No newline"

    @property
    def old(self) -> list[str]:
        return [text for kind, text in self.rows if kind != "+"]


@dataclass
class FilePatch:
    path: str | None = None
    creates: bool = False
    deletes: bool = False
    executable: bool = False
    hunks: list[Hunk] = field(default_factory=list)


def parse(patch: str) -> list[FilePatch]:
    rows = [lines.strip_ending(line) for line in lines.split(patch)]
    patches: list[FilePatch] = []
    index, in_git_header = 0, False
    while index < len(rows):
        row, following = rows[index], index + 1
        if row.startswith("diff --git "):
            # An empty file has no ---/+++ lines, so its name comes from here: "a/NAME b/NAME".
            names = row.removeprefix("diff --git ")
            patches.append(FilePatch(_name(names[len(names) // 2 + 1 :]).removeprefix("b/")))
            in_git_header = True
        elif _UNSUPPORTED.match(row):
            hint = (
                "renames, mode changes, links and binary files are not supported; delete and create instead"
            )
            raise _malformed(index, row, hint)
        elif in_git_header and row.startswith(("new file mode ", "deleted file mode ")):
            patches[-1].creates, patches[-1].deletes = row.startswith("new"), row.startswith("deleted")
            patches[-1].executable = row.endswith("755")
        elif _is_file_header(rows, index):
            if not in_git_header:
                patches.append(FilePatch())
            _read_names(patches[-1], _name(row[4:]), _name(rows[index + 1][4:]))
            following, in_git_header = index + 2, False
        elif row.startswith("@@"):
            patches = patches or [FilePatch()]
            hunk, following = _read_hunk(rows, index)
            patches[-1].hunks.append(hunk)
        elif patches and patches[-1].hunks and row.startswith(("+", "-")) and row != "-- ":
            raise _malformed(index, row, "this change is outside any hunk")
        index = following
    if not patches or not all(each.hunks or each.creates or each.deletes for each in patches):
        hint = "send a unified diff: --- and +++ lines, then hunks that start like @@ -1,3 +1,4 @@"
        raise McpctlError(Code.BAD_PATCH, "the patch, or a file in it, has no hunks", hint)
    if len(patches) > MAX_PATCH_FILES or sum(len(each.hunks) for each in patches) > MAX_HUNKS:
        message = f"the patch is over the limit of {MAX_PATCH_FILES} files or {MAX_HUNKS} hunks"
        raise McpctlError(Code.TOO_LARGE, message, "split it")
    return patches


def _malformed(index: int, row: str, hint: str) -> McpctlError:
    return McpctlError(
        Code.BAD_PATCH, f'cannot use line {index + 1} of the patch, "{shorten(row, 80)}"', hint
    )


def _is_file_header(rows: list[str], index: int) -> bool:
    return [row[:4] for row in rows[index : index + 2]] == ["--- ", "+++ "]


def _name(text: str) -> str:
    name = text.partition("\t")[0].strip()
    if not (name.startswith('"') and name.endswith('"')):
        return name
    try:
        # git quotes an unusual name as a C string of its UTF-8 bytes.
        return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode()
    except UnicodeError as error:
        raise McpctlError(Code.BAD_PATCH, f"cannot read the file name {shorten(name, 80)}") from error


def _read_names(patch: FilePatch, old: str, new: str) -> None:
    patch.creates, patch.deletes = old == _NO_FILE, new == _NO_FILE
    patch.path = old if patch.deletes else new
    # Only as a pair are a/ and b/ git's prefixes and not real folders.
    if (patch.creates or old.startswith("a/")) and (patch.deletes or new.startswith("b/")):
        patch.path = patch.path[2:]


def _read_hunk(rows: list[str], index: int) -> tuple[Hunk, int]:
    """The hunk and the index after it. Models miscount, so the header's counts only resolve ambiguity."""
    if not (header := _HUNK_HEADER.match(rows[index])):
        raise _malformed(index, rows[index], "a hunk starts like @@ -1,3 +1,4 @@")
    old_left, new_left = int(header[2] or 1), int(header[3] or 1)
    hunk, end = Hunk(int(header[1])), index + 1
    while end < len(rows) and not rows[end].startswith(("@@", "diff ")):
        row, is_complete = rows[end], old_left <= 0 and new_left <= 0
        # A removed "-- x" and an added "++ y" look like a file header.
        starts_a_file = _is_file_header(rows, end) and "".join(rows[end + 2 : end + 3]).startswith("@@")
        if (starts_a_file and (old_left, new_left) != (1, 1)) or (is_complete and row == "-- "):
            break
        kind = row[:1] or " "  # editors strip the space of an empty context line
        if kind == "\\" and hunk.rows:
            hunk.no_final_newline.add(hunk.rows[-1][0])
        elif kind in " -+":
            hunk.rows.append((kind, row[1:]))
            old_left, new_left = old_left - (kind != "+"), new_left - (kind != "-")
        elif is_complete:
            break
        else:
            raise _malformed(end, row, "each line of a hunk starts with a space, - or +")
        end += 1
    # Blank lines beyond the count only separate this hunk from what follows.
    while old_left < 0 and hunk.rows[-1:] == [(" ", "")]:
        hunk.rows.pop()
        old_left += 1
    if not hunk.rows:
        raise _malformed(index, rows[index], "the hunk is empty")
    hunk.start = max(hunk.start - bool(hunk.old), 0)
    return hunk, end


def render(name: str, before: str, after: str) -> str:
    """A diff for display only: line endings are dropped, and a long diff is truncated."""
    old, new = ([lines.strip_ending(line) for line in lines.split(text)] for text in (before, after))
    skipped = max(_common_prefix_length(old, new) - _CONTEXT, 0)
    old, new = old[skipped:], new[skipped:]
    tail = max(_common_prefix_length(old[_CONTEXT:][::-1], new[_CONTEXT:][::-1]) - _CONTEXT, 0)
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    # difflib takes quadratic time or worse.
    if min(len(old), len(new)) > MAX_COMPARED_LINES:
        return f"[no diff: the change spans more than {MAX_COMPARED_LINES} lines]\n"
    shown = []
    for row in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", n=_CONTEXT, lineterm=""):
        if row.startswith("@@"):
            row = re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + skipped), row)
        shown.append(f"{row}\n")
    text = "".join(shown)
    return text if len(text) <= MAX_SHOWN_CHARACTERS else f"{text[:MAX_SHOWN_CHARACTERS]}\n[diff cut]\n"


def _common_prefix_length(old: list[str], new: list[str]) -> int:
    """How many lines the two have in common at the start."""
    differences = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))
