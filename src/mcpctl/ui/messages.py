"""Errors, diagnostics and diffs as terminal text."""

from collections.abc import Iterable, Sequence

from mcpctl.base import text
from mcpctl.base.files import Change
from mcpctl.base.paths import codewhale_is_installed, display_path
from mcpctl.errors import Code, Diagnostic, Location, McpctlError
from mcpctl.ui.output import Output, Stream, Styled

_SEVERITY_STYLES = {"error": "bad", "warning": "warn"}
_DIFF_STYLES = {"+": "good", "-": "warn", "@": "dim"}


def position(location: Location) -> str:
    numbers = (number for number in (location.line, location.column) if number)
    return ":".join([display_path(location.path), *map(str, numbers)])


def of_use_here(findings: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Without advice about Codewhale where it is not installed. JSON and exit codes are the same everywhere."""
    listed = list(findings)
    others = [each for each in listed if (each.code, each.severity) != (Code.CODEWHALE_COMPAT, "warning")]
    return listed if len(others) == len(listed) or codewhale_is_installed() else others


def diagnostics(stream: Stream, findings: Iterable[Diagnostic], *, in_full: bool = False) -> None:
    for found in findings if in_full else of_use_here(findings):
        stream.message(
            Styled(f"{position(found.location)}: " if found.location else "", "name"),
            Styled(f"{found.severity}:", _SEVERITY_STYLES[found.severity]),
            f" {found.message} ",
            Styled(f"[{found.code}]", "dim"),
        )
        diff(stream, (found.detail or "").splitlines(), "    ")
        for line in (found.hint or "").splitlines():
            stream.message(f"    {line}", indent=4)


def error(stream: Stream, failure: McpctlError) -> None:
    diagnostics(stream, [failure.as_diagnostic()])
    server_stderr(stream, failure, "    ")


def server_stderr(stream: Stream, failure: McpctlError, indent: str) -> None:
    stderr_lines(stream, failure.stderr or "", indent)


def stderr_lines(stream: Stream, stderr: str, indent: str) -> None:
    margin, has_wrapped = len(indent) + len("stderr: "), False
    for number, line in enumerate(stderr.expandtabs(4).splitlines()):
        # A traceback's ^^^ would point at the wrong place under a line that has wrapped.
        if has_wrapped and not line.strip(" ^~"):
            continue
        label = Styled("        " if number else "stderr: ", "dim")
        stream.message(indent, label, line, indent=margin + len(line) - len(line.lstrip(" ")))
        has_wrapped = stream.columns is not None and margin + text.width(line) > stream.columns


def granted(output: Output, server: str, secrets: Sequence[str]) -> None:
    if secrets:
        output.err.message(
            f'"{server}" may use the stored secret{"s" * (len(secrets) > 1)} {", ".join(secrets)}.'
        )


def diff_lines(change: Change) -> list[str]:
    """A unified diff with secrets masked."""
    from mcpctl.config.secrets import masked_diff

    name, is_toml = display_path(change.path), change.path.suffix == ".toml"
    return list(masked_diff.lines(change.before or "", change.after, name, is_toml=is_toml))


def diff(stream: Stream, lines: Iterable[str], indent: str = "") -> None:
    with stream.showing_data():
        for line in lines:
            stream.line(indent, Styled(line.expandtabs(4), _DIFF_STYLES.get(line[:1], "")))
