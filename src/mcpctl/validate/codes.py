"""Every code that a finding can have. docs/reference/rules.md is generated from this table."""

from collections.abc import Iterable

from mcpctl.errors import UsageError, did_you_mean

# These cannot be ignored: nothing can be checked in a file that cannot be read.
FATAL = {
    "syntax": "The file is not valid JSON or TOML, even allowing for comments and trailing commas",
    "encoding": "The file is not UTF-8",
    "missing-file": "A file that was named does not exist",
    "unreadable-file": "The file cannot be opened, or is not a regular file",
    "too-large": "The file is larger than 16 MiB",
    "too-deep": "The file is nested more than 100 levels deep",
    "bad-lock-file": "mcp.lock.json is missing, damaged, or of a newer format; with `--offline`, of version 1",
    "server-drift": "With `--locked`: a server was added, removed, changed or turned on",
}
ERRORS = {
    "duplicate-key": "A key is given twice in one object",
    "duplicate-name": "Two servers have one name",
    "wrong-type": "A value has the wrong type, or is out of range",
    "no-transport": "A server has neither `command` nor `url`",
    "two-transports": "A server has both `command` and `url`",
    "command-line": "`command` holds arguments too",
    "bad-url": "`url` is not an HTTP or HTTPS URL",
    "bad-header": "A header's name or value cannot be sent",
    "insecure-credentials": "Credentials would cross a network over plain HTTP",
    "oauth-settings": "The OAuth settings are incomplete, or do not go together",
    "client-rejects-file": "The client whose file this is would load no server from it",
    "client-skips-server": "The client whose file this is would leave this server out",
    "client-variable": "The client whose file this is would not fill in this reference",
}
MACHINE = {
    "command-not-found": "`command` is not on PATH, or its path does not exist",
    "not-executable": "`command` is a file that cannot be run",
    "bad-cwd": "`cwd` does not exist, or leaves its project",
    "missing-script": "The script that an interpreter is given does not exist",
    "unset-variable": "A variable that the server needs is unset",
    "secret-not-allowed": "The server names a stored secret that it may not use",
    "bad-secret-store": "The server needs the secret store, which is damaged or of a newer format",
}
WARNINGS = {
    "unknown-key": "A key has no effect: a typo, another client's key, or a server outside `servers`",
    "unused-key": "A key has no effect on this kind of server, or in a project's file",
    "unknown-transport": "`transport` or `type` names one that mcpctl does not speak",
    "server-name": "The name has characters that model APIs refuse in a tool's name",
    "placeholder": "A placeholder, such as `<your-token>`, `/path/to/` or a masked export's `***`, is still there",
    "literal-secret": "A secret is written out anywhere in the file, even in a comment or an input's `default`",
    "auth-shadowed": "One credential setting wins over another, which is never used",
    "unpinned-package": "With `--pinned` only: `npx`, `uvx` or the like runs a package without an exact version",
    "codewhale-compat": "Codewhale rejects this, or reads it differently. Only in Codewhale's own files",
    "desktop-path": "With `--client NAME --all` only: a desktop app may not find a command that your shell finds",
    "root-owned": "Root owns a part of mcpctl's state folder, as after a run of an older release under sudo",
    "unread-servers": "Codewhale's config.toml declares servers, which only count in a server file",
    "untrusted-project": "The workspace has a server file, which is left out until `mcpctl trust`",
}
LIVE = {
    "tool-collision": "An error: two tools have one full name",
    "tool-drift": "An error, with `--locked`: a tool was added, removed or changed",
    "unstable-tools": "From `lock` only: a server's tools differ between two starts",
    "invalid-tool": "A tool has no name or no object schema, and is left out",
    "invalid-schema": "An input or output schema is not valid JSON Schema, or has a broken local `$ref`",
    "unknown-dialect": "`$schema` is not draft 3, 4, 6, 7, 2019-09 or 2020-12, so the schema is not checked",
    "tool-name": "A full name has characters outside `A-Za-z0-9_-`, or more than 64, or is that of a gateway tool",
    "hidden-characters": "A tool's text holds invisible or control characters, which a reviewer cannot see",
    "unknown-tool": "`enabled_tools`, `disabled_tools` or `always_allow_tools` names a tool that the server lacks",
    "repeated-tool": "A server defines one tool in two ways",
    "bad-cursor": "A server's paging does not end properly",
    "protocol-deviation": "A server bends the protocol in a way that mcpctl understands, and other clients may not",
    "stdout-noise": "A local server writes text to stdout",
}

GROUPS = {
    "Errors that cannot be ignored": FATAL,
    "Errors": ERRORS,
    "About this machine: errors for a server that is about to be started, warnings otherwise": MACHINE,
    "Warnings": WARNINGS,
    "After connecting: warnings, unless marked": LIVE,
}
RULES = {code: normalized for group in GROUPS.values() for code, normalized in group.items()}


def ignorable(given: Iterable[str]) -> frozenset[str]:
    codes = named(given)
    if fatal := sorted(codes & FATAL.keys()):
        raise UsageError(f"{fatal[0]} cannot be ignored", "nothing else can be checked until it is fixed")
    return codes


def named(given: Iterable[str]) -> frozenset[str]:
    codes = [code.strip() for item in given for code in item.split(",")]
    for code in codes:
        if code not in RULES:
            raise UsageError(
                f'there is no rule "{code}"', did_you_mean(code, RULES) or "findings show it in [brackets]"
            )
    return frozenset(codes)
