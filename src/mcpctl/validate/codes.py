"""Every code that a finding can have. docs/reference/rules.md is generated from this table."""

from collections.abc import Iterable

from mcpctl.errors import Code, UsageError, did_you_mean

# These cannot be ignored: nothing can be checked in a file that cannot be read.
FATAL = {
    Code.SYNTAX: "The file is not valid JSON or TOML, even allowing for comments and trailing commas",
    Code.ENCODING: "The file is not UTF-8",
    Code.MISSING_FILE: "A file that was named does not exist",
    Code.UNREADABLE_FILE: "The file cannot be opened, or is not a regular file",
    Code.TOO_LARGE: "The file is larger than 256 MiB, or 16 MiB for your own or the project's server file",
    Code.TOO_DEEP: "The file is nested more than 100 levels deep",
    Code.BAD_LOCK_FILE: "mcp.lock.json is missing, damaged, or of a newer format; with `--offline`, of version 1",
    Code.SERVER_DRIFT: "With `--locked`: a server was added, removed, changed or turned on",
}
ERRORS = {
    Code.DUPLICATE_KEY: "A key is given twice in one object",
    Code.DUPLICATE_NAME: "Two servers have one name",
    Code.WRONG_TYPE: "A value has the wrong type, or is out of range",
    Code.NO_TRANSPORT: "A server has neither `command` nor `url`",
    Code.TWO_TRANSPORTS: "A server has both `command` and `url`",
    Code.COMMAND_LINE: "`command` holds arguments too",
    Code.BAD_URL: "`url` is not an HTTP or HTTPS URL",
    Code.BAD_HEADER: "A header's name or value cannot be sent",
    Code.INSECURE_CREDENTIALS: "Credentials would cross a network over plain HTTP",
    Code.OAUTH_SETTINGS: "The OAuth settings are incomplete, or do not go together",
    Code.CLIENT_REJECTS_FILE: "The client whose file this is would load no server from it",
    Code.CLIENT_SKIPS_SERVER: "The client whose file this is would leave this server out",
    Code.CLIENT_VARIABLE: "The client whose file this is would not fill in this reference",
}
MACHINE = {
    Code.COMMAND_NOT_FOUND: "`command` is not on PATH, or its path does not exist",
    Code.NOT_EXECUTABLE: "`command` is a file that cannot be run",
    Code.MISSING_ENV_FILE: "`env_file` does not exist",
    Code.BAD_ENV_FILE: "`env_file` cannot be read, or has a line that is not `NAME=VALUE`",
    Code.BAD_CWD: "`cwd` does not exist, or leaves its project",
    Code.MISSING_SCRIPT: "The script that an interpreter is given does not exist",
    Code.TLS: "A file that `tls` names cannot be read, or it has a key and no `client_cert`",
    Code.UNSET_VARIABLE: "A variable that the server needs is unset",
    Code.SECRET_NOT_ALLOWED: "The server names a stored secret that it may not use",
    Code.BAD_SECRET_STORE: "The server needs the secret store, which is damaged or of a newer format",
}
WARNINGS = {
    Code.UNKNOWN_KEY: "A key has no effect: a typo, another client's key, or a server outside `servers`",
    Code.UNUSED_KEY: "A key has no effect on this kind of server, or in a project's file",
    Code.UNKNOWN_TRANSPORT: "`transport` or `type` names one that mcpctl does not speak",
    Code.SERVER_NAME: "The name has characters that model APIs refuse in a tool's name",
    Code.VAULT_REFERENCE: "A value such as `op://vault/item/field` would be sent in place of the key that it names",
    Code.BARE_VARIABLE: "`$NAME` or `%NAME%` is passed on as text; only `${NAME}` is filled in",
    Code.PLACEHOLDER: "A placeholder, such as `<your-token>`, `/path/to/` or a masked export's `***`, is still there",
    Code.LITERAL_SECRET: "A secret is written out anywhere in the file, even in a comment or an input's `default`",
    Code.AUTH_SHADOWED: "One credential setting wins over another, which is never used",
    Code.UNPINNED_PACKAGE: "With `--pinned` only: `npx`, `uvx` or the like runs a package without an exact version",
    Code.CODEWHALE_COMPAT: "Codewhale rejects this, or reads it differently. Only in Codewhale's own files",
    Code.DESKTOP_PATH: "With `--client NAME --all` only: a desktop app may not find a command that your shell finds",
    Code.ROOT_OWNED: "Root owns a part of mcpctl's state folder, as after a run of an older release under sudo",
    Code.UNREAD_SERVERS: "Codewhale's config.toml declares servers, which only count in a server file",
    Code.UNTRUSTED_PROJECT: "The workspace has a server file, which is left out until `mcpctl trust`",
}
LIVE = {
    Code.TOOL_COLLISION: "An error: two tools have one full name",
    Code.TOOL_DRIFT: "An error, with `--locked`: a tool was added, removed or changed",
    Code.UNSTABLE_TOOLS: "From `lock` only: a server's tools differ between two starts",
    Code.INVALID_TOOL: "A tool has no name or no object schema, and is left out",
    Code.INVALID_SCHEMA: "An input or output schema is not valid JSON Schema, or has a broken local `$ref`",
    Code.UNKNOWN_DIALECT: "`$schema` is not draft 3, 4, 6, 7, 2019-09 or 2020-12, so the schema is not checked",
    Code.TOOL_NAME: "A full name has characters outside `A-Za-z0-9_-`, or more than 64, or is that of a gateway tool",
    Code.HIDDEN_CHARACTERS: "A tool or the instructions hold invisible, control or direction-changing characters",
    Code.POISONED_TOOL: "A server tells the model to hide something, read keys or alter another server's tool",
    Code.UNKNOWN_TOOL: "`enabled_tools`, `disabled_tools` or `always_allow_tools` names a tool that the server lacks",
    Code.REPEATED_TOOL: "A server defines one tool in two ways",
    Code.BAD_CURSOR: "A server's paging does not end properly",
    Code.PROTOCOL_DEVIATION: "A server bends the protocol in a way that mcpctl understands, and other clients may not",
    Code.STDOUT_NOISE: "A local server writes text to stdout",
}

GROUPS = {
    "Errors that cannot be ignored": FATAL,
    "Errors": ERRORS,
    "About this machine: errors for a server that is about to be started, warnings otherwise": MACHINE,
    "Warnings": WARNINGS,
    "After connecting: warnings, unless marked": LIVE,
}
RULES = {code: meaning for group in GROUPS.values() for code, meaning in group.items()}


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
