"""Errors, which stop a command, and diagnostics, which are reported while it carries on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal, TypeVar

E = TypeVar("E", bound=BaseException)
Severity = Literal["error", "warning"]


class Code(StrEnum):
    """Every error and warning has one of these. Scripts rely on the values, so none is ever renamed."""

    AMBIGUOUS_NAME = "ambiguous-name"
    AMBIGUOUS_SERVER = "ambiguous-server"
    APPROVAL_NEEDED = "approval-needed"
    AUTH_REQUIRED = "auth-required"
    AUTH_SHADOWED = "auth-shadowed"
    BACKING_OFF = "backing-off"
    BAD_ANSWER = "bad-answer"
    BAD_ARGUMENTS = "bad-arguments"
    BAD_CURSOR = "bad-cursor"
    BAD_CWD = "bad-cwd"
    BARE_VARIABLE = "bare-variable"
    MISSING_ENV_FILE = "missing-env-file"
    BAD_ENV_FILE = "bad-env-file"
    BAD_ENTRY = "bad-entry"
    BAD_HEADER = "bad-header"
    BAD_INSTALL_RECORD = "bad-install-record"
    BAD_LOCK_FILE = "bad-lock-file"
    BAD_MODE = "bad-mode"
    BAD_PATCH = "bad-patch"
    BAD_PATH = "bad-path"
    BAD_PATTERN = "bad-pattern"
    BAD_PRIVATE_KEY = "bad-private-key"
    BAD_REGISTRY = "bad-registry"
    BAD_RULES = "bad-rules"
    BAD_SECRET_STORE = "bad-secret-store"
    BAD_SETTING = "bad-setting"
    BAD_SYNC_RECORD = "bad-sync-record"
    BAD_TOKEN = "bad-token"
    BAD_URL = "bad-url"
    BAD_WINDOWS_FILE = "bad-windows-file"
    BAD_WORKSPACE = "bad-workspace"
    BATCH_FILE = "batch-file"
    BINARY_FILE = "binary-file"
    BUSY = "busy"
    CALLBACK_PORT = "callback-port"
    CLIENT_NEEDED = "client-needed"
    CLIENT_REJECTS_FILE = "client-rejects-file"
    CLIENT_SKIPS_SERVER = "client-skips-server"
    CLIENT_VARIABLE = "client-variable"
    CODEWHALE_COMPAT = "codewhale-compat"
    COMMAND_LINE = "command-line"
    COMMAND_NOT_FOUND = "command-not-found"
    CONNECTION_LOST = "connection-lost"
    CONNECTION_REFUSED = "connection-refused"
    CONTAINER_RIGHTS = "container-rights"
    CREDENTIALS_REJECTED = "credentials-rejected"
    CROSS_ORIGIN = "cross-origin"
    DECLINED = "declined"
    DEFINITION_CHANGED = "definition-changed"
    KEPT_ELSEWHERE = "kept-elsewhere"
    DEPRECATED = "deprecated"
    DESKTOP_PATH = "desktop-path"
    DISABLED = "disabled"
    DISCONNECTED = "disconnected"
    DNS = "dns"
    DUPLICATE_KEY = "duplicate-key"
    DUPLICATE_NAME = "duplicate-name"
    EDIT_FAILED = "edit-failed"
    EMPTY_SECRET = "empty-secret"
    ENCODING = "encoding"
    EXITED = "exited"
    GATEWAY_LOOP = "gateway-loop"
    HIDDEN_CHARACTERS = "hidden-characters"
    HTML_PAGE = "html-page"
    INSECURE_CREDENTIALS = "insecure-credentials"
    INSUFFICIENT_SCOPE = "insufficient-scope"
    INTERNAL_ERROR = "internal-error"
    INVALID_ITEM = "invalid-item"
    INVALID_SCHEMA = "invalid-schema"
    INVALID_TOOL = "invalid-tool"
    IO_ERROR = "io-error"
    KEYRING_FAILED = "keyring-failed"
    KEYRING_LOCKED = "keyring-locked"
    KEYRING_TIMEOUT = "keyring-timeout"
    KEYRING_UNAVAILABLE = "keyring-unavailable"
    LEFT_OUT = "left-out"
    LITERAL_SECRET = "literal-secret"
    LOCKED = "locked"
    LOGIN_REQUIRED = "login-required"
    LOGIN_STORE = "login-store"
    LOOKUP_FAILED = "lookup-failed"
    MANY_MATCHES = "many-matches"
    MISSING_FILE = "missing-file"
    MISSING_SCRIPT = "missing-script"
    MOVED = "moved"
    NEEDS_REVIEW = "needs-review"
    NETWORK_DENIED = "network-denied"
    NEW_INPUT = "new-input"
    NO_CONVERSATION = "no-conversation"
    NO_DEVICE_FLOW = "no-device-flow"
    NO_ENGINE = "no-engine"
    NO_FOLDER = "no-folder"
    NO_MATCH = "no-match"
    NO_MODEL = "no-model"
    NO_SERVERS = "no-servers"
    NO_TOKEN = "no-token"
    NO_TRANSPORT = "no-transport"
    NO_WINDOW = "no-window"
    NO_WORKSPACE = "no-workspace"
    NOT_A_FILE = "not-a-file"
    NOTHING_TO_UNDO = "nothing-to-undo"
    NOT_A_PROJECT = "not-a-project"
    NOT_CACHED = "not-cached"
    NOT_EXECUTABLE = "not-executable"
    NOT_EXPORTED = "not-exported"
    NOT_EXPRESSED = "not-expressed"
    NOT_FOUND = "not-found"
    NOT_IN_REGISTRY = "not-in-registry"
    NOT_INSTALLABLE = "not-installable"
    NOT_MCP = "not-mcp"
    NOT_NESTED = "not-nested"
    NOT_REMOTE = "not-remote"
    NOT_REMOVED = "not-removed"
    OAUTH_FAILED = "oauth-failed"
    OAUTH_SETTINGS = "oauth-settings"
    OS_ERROR = "os-error"
    OUTPUT_FAILED = "output-failed"
    OUTSIDE_WORKSPACE = "outside-workspace"
    PACKAGE_FEED = "package-feed"
    PATCH_FAILED = "patch-failed"
    PLACEHOLDER = "placeholder"
    POISONED_TOOL = "poisoned-tool"
    PROGRAM_FAILED = "program-failed"
    PROTECTED_PATH = "protected-path"
    PROTOCOL_DEVIATION = "protocol-deviation"
    PROTOCOL_ERROR = "protocol-error"
    PROVIDER_UNAVAILABLE = "provider-unavailable"
    PROXY = "proxy"
    REDIRECT = "redirect"
    REFUSED = "refused"
    REPEATED_TOOL = "repeated-tool"
    ROOT_OWNED = "root-owned"
    ROLLED_BACK = "rolled-back"
    RUN_NOT_FOUND = "run-not-found"
    SECRET_COMMAND = "secret-command"
    SECRET_IN_ARGUMENT = "secret-in-argument"
    SECRET_NOT_ALLOWED = "secret-not-allowed"
    SECRET_UNREADABLE = "secret-unreadable"
    SECRET_UNUSED = "secret-unused"
    SERVER_DRIFT = "server-drift"
    SERVER_ERROR = "server-error"
    SERVER_EXISTS = "server-exists"
    SERVER_NAME = "server-name"
    SESSION_EXPIRED = "session-expired"
    SEVERAL_MODELS = "several-models"
    SEVERAL_WINDOWS = "several-windows"
    SHADOWED_SERVER = "shadowed-server"
    SPAWN_FAILED = "spawn-failed"
    STALE_FILE = "stale-file"
    STATE_LOST = "state-lost"
    STDOUT_NOISE = "stdout-noise"
    STILL_ACTIVE = "still-active"
    SYNC_CONFLICT = "sync-conflict"
    SYNTAX = "syntax"
    TASK_FAILED = "task-failed"
    TIMEOUT = "timeout"
    TLS = "tls"
    TOO_DEEP = "too-deep"
    TOO_LARGE = "too-large"
    TOOL_COLLISION = "tool-collision"
    TOOL_DRIFT = "tool-drift"
    TOOL_ERROR = "tool-error"
    TOOL_NAME = "tool-name"
    TWO_TRANSPORTS = "two-transports"
    UNAUTHORIZED = "unauthorized"
    UNGUARDED_CONVERSATION = "unguarded-conversation"
    UNKNOWN_DIALECT = "unknown-dialect"
    UNKNOWN_KEY = "unknown-key"
    UNKNOWN_PROMPT = "unknown-prompt"
    UNKNOWN_SECRET = "unknown-secret"
    UNKNOWN_SERVER = "unknown-server"
    UNKNOWN_TOOL = "unknown-tool"
    UNKNOWN_TRANSPORT = "unknown-transport"
    UNPINNED_PACKAGE = "unpinned-package"
    UNREACHABLE = "unreachable"
    UNREAD_FILE = "unread-file"
    UNREAD_SERVERS = "unread-servers"
    UNREADABLE_FILE = "unreadable-file"
    UNSET_VARIABLE = "unset-variable"
    UNSTABLE_TOOLS = "unstable-tools"
    UNSUPPORTED = "unsupported"
    UNSUPPORTED_INPUT = "unsupported-input"
    UNSUPPORTED_PROTOCOL = "unsupported-protocol"
    UNTRUSTED_PROJECT = "untrusted-project"
    UNUSED_KEY = "unused-key"
    URL_CHANGED = "url-changed"
    USAGE = "usage"
    VAULT_REFERENCE = "vault-reference"
    WINDOW_CLOSED = "window-closed"
    WINDOW_REFUSED = "window-refused"
    WITHDRAWN = "withdrawn"
    WRITE_FAILED = "write-failed"
    WRONG_TYPE = "wrong-type"

    @classmethod
    def of_http(cls, status: int) -> "Code":
        return cls(f"http-{status}")

    @classmethod
    def _missing_(cls, value: object) -> "Code | None":
        """Each HTTP status is a code too, such as http-404."""
        if not str(value).startswith("http-"):
            return None
        code = str.__new__(cls, value)
        code._name_ = code._value_ = str(value)
        return code


@dataclass(frozen=True)
class Location:
    path: Path
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.line or 1}"


@dataclass(frozen=True)
class Diagnostic:
    severity: Severity
    code: Code
    message: str
    hint: str | None = None
    server: str | None = None
    location: Location | None = None
    # Extra lines to print below the message, such as a diff.
    detail: str | None = None
    # The message without the server's name, for a view that names the server itself.
    cause: str = ""
    # The variable that it is about.
    variable: str | None = None

    @classmethod
    def about_server(
        cls, severity: Severity, code: Code, cause: str, hint: str | None, name: str, location: Location
    ) -> "Diagnostic":
        return cls(severity, code, f'server "{name}": {cause}', hint, name, location, cause=cause)


class McpctlError(Exception):
    """A failure with a stable code, a cause and a next step."""

    exit_code = 1

    def __init__(
        self,
        code: Code,
        message: str,
        hint: str | None = None,
        *,
        location: Location | None = None,
        exit_status: int | None = None,
        stderr: str | None = None,
        variable: str | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
        self.location = location
        self.exit_status = exit_status
        self.stderr = stderr
        self.variable = variable

    def describe(self) -> str:
        """The location, message, code, hint and stderr as plain text, such as for an MCP client."""
        at = f"{self.location}: " if self.location else ""
        stderr = f"\nstderr: {self.stderr}" if self.stderr else ""
        return f"{at}{self.message} [{self.code}]" + (f"; {self.hint}" if self.hint else "") + stderr

    def with_prefix(self, prefix: str) -> "McpctlError":
        """A copy whose message starts with the prefix, such as the server's name."""
        message = f"{prefix}: {self.message}"
        return McpctlError(
            self.code,
            message,
            self.hint,
            location=self.location,
            exit_status=self.exit_status,
            stderr=self.stderr,
        )

    def as_diagnostic(self, severity: Severity = "error", server: str | None = None) -> Diagnostic:
        return Diagnostic(severity, self.code, self.message, self.hint, server, self.location)


class UsageError(McpctlError):
    exit_code = 2

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(Code.USAGE, message, hint)


class OutputError(McpctlError):
    def __init__(self, cause: OSError) -> None:
        message = f"cannot write to stdout: {cause.strerror}"
        super().__init__(Code.OUTPUT_FAILED, message, "the command may have done its work all the same")


class Interrupted(BaseException):
    """A signal ended the command. Its child processes are stopped or stopping."""

    def __init__(self, signal_number: int) -> None:
        self.exit_code = 128 + signal_number


def closest(word: str, candidates: Iterable[str]) -> str | None:
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, candidates: Iterable[str]) -> str | None:
    match = closest(word, candidates)
    return f'did you mean "{match}"?' if match else None


def causes(error: BaseException) -> Iterator[BaseException]:
    """The error, its chained causes and the members of any exception group, outermost first."""
    queue, seen = [error], set()
    while queue:
        if id(cause := queue.pop(0)) not in seen:
            seen.add(id(cause))
            yield cause
            if isinstance(cause, BaseExceptionGroup):
                queue += cause.exceptions
            if chained := cause.__cause__ or cause.__context__:
                queue.append(chained)


def find_cause(error: BaseException, kind: type[E]) -> E | None:
    return next((cause for cause in causes(error) if isinstance(cause, kind)), None)
