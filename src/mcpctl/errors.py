"""Errors, which stop a command, and diagnostics, which are reported while it carries on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

E = TypeVar("E", bound=BaseException)
Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Location:
    path: Path
    line: int | None = None
    column: int | None = None


@dataclass(frozen=True)
class Diagnostic:
    severity: Severity
    code: str
    message: str
    hint: str | None = None
    server: str | None = None
    location: Location | None = None
    # Extra lines to print below the message, such as a diff.
    detail: str | None = None


class McpctlError(Exception):
    """A failure with a stable code, a cause and a next step."""

    exit_code = 1

    def __init__(
        self,
        code: str,
        message: str,
        hint: str | None = None,
        *,
        location: Location | None = None,
        exit_status: int | None = None,
        stderr: str | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
        self.location = location
        self.exit_status = exit_status
        self.stderr = stderr

    def describe(self) -> str:
        """The location, message, code, hint and stderr as plain text, such as for an MCP client."""
        at = f"{self.location.path}:{self.location.line or 1}: " if self.location else ""
        stderr = f"\nstderr: {self.stderr}" if self.stderr else ""
        return f"{at}{self.message} [{self.code}]" + (f"; {self.hint}" if self.hint else "") + stderr

    def with_prefix(self, prefix: str) -> "McpctlError":
        """A copy whose message starts with the prefix, such as the server's name."""
        message = f"{prefix}: {self.message}"
        return McpctlError(self.code, message, self.hint, exit_status=self.exit_status, stderr=self.stderr)

    def as_diagnostic(self, severity: Severity = "error", server: str | None = None) -> Diagnostic:
        return Diagnostic(severity, self.code, self.message, self.hint, server, self.location)


class UsageError(McpctlError):
    exit_code = 2

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__("usage", message, hint)


class OutputError(McpctlError):
    def __init__(self, cause: OSError) -> None:
        message = f"cannot write to stdout: {cause.strerror}"
        super().__init__("output-failed", message, "the command may have done its work all the same")


class Interrupted(BaseException):
    """A signal ended the command. Its child processes have already been stopped."""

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
