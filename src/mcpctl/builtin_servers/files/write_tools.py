"""`file_write`, `file_edit` and `apply_patch`."""

from collections.abc import Iterator

from mcpctl.base.frozen import frozen
from mcpctl.base.text import Json, count, to_json
from mcpctl.builtin_servers.files import diffs, hunks, lines
from mcpctl.builtin_servers.files.definitions import MAX_FUZZ
from mcpctl.builtin_servers.files.documents import Document, Documents, Revision, content_hash
from mcpctl.errors import Code, McpctlError
from mcpctl.tools.tool_json import result

MAX_PATCHED_BYTES = 64 * 1024 * 1024


def file_write(documents: Documents, arguments: Json) -> Json:
    document = documents.open(arguments["path"], writing=True)
    document.require_hash(arguments.get("expected_hash"))
    verb = "Created" if document.data is None else "Wrote"
    return _save_one(documents, _rewritten(document, arguments["content"]), verb)


def file_edit(documents: Documents, arguments: Json) -> Json:
    document = documents.open(arguments["path"], writing=True)
    document.require_exists("create it with file_write")
    document.require_hash(arguments.get("expected_hash"))
    if "expected_hash" not in arguments:
        if document.path not in documents.seen:
            raise McpctlError(Code.UNREAD_FILE, f"{document.name} has not been read", "call file_read first")
        if documents.seen[document.path] != document.hash:
            raise McpctlError(
                Code.STALE_FILE, f"{document.name} has changed since it was read", "read it again"
            )
    first, last = _only_occurrence(document, arguments["search"])
    replacement = lines.with_ending(arguments["replace"], lines.dominant_ending(document.text))
    revision = Revision(document, document.text[:first] + replacement + document.text[last:])
    return _save_one(documents, revision, "Replaced 1 occurrence in")


def _rewritten(document: Document, content: str) -> Revision:
    return Revision(document, lines.with_ending(content, lines.dominant_ending(document.text)))


def _only_occurrence(document: Document, search: str) -> tuple[int, int]:
    """The start and end of the only match. LF and CRLF count as equal."""
    normalised, search = lines.with_ending(document.text, "\n"), lines.with_ending(search, "\n")
    first = normalised.find(search)
    if first < 0:
        hint = "copy it exactly, with its indentation and without line numbers"
        raise McpctlError(Code.NO_MATCH, f"the search text is not in {document.name}", hint)
    if normalised.find(search, first + 1) >= 0:
        hint = "include more of the lines around it"
        raise McpctlError(
            Code.MANY_MATCHES, f"the search text occurs more than once in {document.name}", hint
        )
    all_lines = lines.split(document.text)

    def original_offset(position: int) -> int:
        return position + sum(
            line.endswith("\r\n") for line in all_lines[: normalised.count("\n", 0, position)]
        )

    return original_offset(first), original_offset(first + len(search))


def _save_one(documents: Documents, revision: Revision, verb: str) -> Json:
    document, new_hash = revision.document, content_hash(revision.data)
    diff = diffs.render(document.name, document.text, revision.data.decode("utf-8-sig"))
    documents.save([revision])
    documents.remember(document.path, new_hash)
    summary = f"{verb} {document.name} ({count(len(revision.data), 'byte')})"
    return result(diff + summary, {"content_hash": new_hash})


@frozen
class _Step:
    revision: Revision
    offsets: list[int]


def apply_patch(documents: Documents, arguments: Json) -> Json:
    if ("patch" in arguments) == ("replace" in arguments):
        raise McpctlError(Code.BAD_ARGUMENTS, "give exactly one of patch and replace (also called changes)")
    fuzz = min(arguments["fuzz"], MAX_FUZZ)
    steps: list[_Step] = []
    bytes_left = MAX_PATCHED_BYTES
    for step in _plan(documents, arguments, fuzz):
        document = step.revision.document
        if any(earlier.revision.document.path == document.path for earlier in steps):
            raise McpctlError(Code.BAD_PATCH, f"{document.name} is named twice", "put its changes together")
        if (bytes_left := bytes_left - len(document.data or b"")) < 0:
            message = f"the files are larger in all than the limit of {MAX_PATCHED_BYTES >> 20} MiB"
            raise McpctlError(Code.TOO_LARGE, message, "split the patch")
        steps.append(step)
    documents.save([step.revision for step in steps])
    for step in steps:
        # The client knows the result only if it knew the file before, or wrote all of it.
        document = step.revision.document
        if (
            "replace" in arguments
            or document.data is None
            or documents.seen.get(document.path) == document.hash
        ):
            documents.remember(document.path, content_hash(step.revision.data))
    return result(to_json(_report(steps, fuzz), indent=None))


def _plan(documents: Documents, arguments: Json, fuzz: int) -> Iterator[_Step]:
    expected_hashes = iter([arguments.get("expected_hash")])

    def open_next(path: str) -> Document:
        document = documents.open(path, writing=True)
        document.require_hash(next(expected_hashes, None))
        return document

    if "replace" in arguments:
        for change in arguments["replace"]:
            yield _Step(_rewritten(open_next(change["path"]), change["content"]), [])
        return
    patches = diffs.parse(arguments["patch"])
    if "path" in arguments and len(patches) > 1:
        raise McpctlError(
            Code.BAD_ARGUMENTS, "path is for a patch of one file, and this has several", "leave it out"
        )
    for patch in patches:
        if not (path := arguments.get("path", patch.path)):
            raise McpctlError(
                Code.BAD_PATCH, "the patch names no file", "add --- and +++ lines, or give path"
            )
        document = open_next(path)
        if patch.deletes and documents.guard.absolute(path).is_symlink():
            raise McpctlError(Code.BAD_PATCH, f"{path} is a symbolic link, which a patch cannot delete")
        if patch.deletes or not (patch.creates or arguments["create_if_missing"]):
            document.require_exists("check the path; to create it, use --- /dev/null or create_if_missing")
        yield _patched(document, patch, fuzz)


def _patched(document: Document, patch: diffs.FilePatch, fuzz: int) -> _Step:
    if patch.creates and document.data is not None:
        raise McpctlError(Code.PATCH_FAILED, f"the patch creates {document.name}, which already exists")
    patched = hunks.apply(document.name, document.text, patch.hunks, fuzz)
    if patch.deletes and patched.text:
        raise McpctlError(Code.PATCH_FAILED, f"the patch deletes {document.name}, but not all of its lines")
    return _Step(
        Revision(document, None if patch.deletes else patched.text, patch.executable), patched.offsets
    )


def _report(steps: list[_Step], fuzz: int) -> Json:
    def counters(offsets: list[int]) -> Json:
        return {
            "hunks_applied": len(offsets),
            "fuzz_used": sum(offset for offset in offsets if offset <= fuzz),
            "hunks_with_fuzz": sum(0 < offset <= fuzz for offset in offsets),
            "hunks_relocated": sum(offset > fuzz for offset in offsets),
        }

    summaries = [
        {
            "path": step.revision.document.name,
            "hunks": len(step.offsets),
            **counters(step.offsets),
            "created": step.revision.document.data is None,
            "deleted": step.revision.text is None,
        }
        for step in steps
    ]
    every_offset = [offset for step in steps for offset in step.offsets]
    return {
        "success": True,
        "files_applied": len(steps),
        "files_total": len(steps),
        "hunks_total": len(every_offset),
        **counters(every_offset),
        "touched_files": [summary["path"] for summary in summaries],
        "file_summaries": summaries,
        "message": f"Changed {count(len(steps), 'file')}",
    }
