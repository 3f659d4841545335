"""Warning of a literal secret before it is written into a project's file."""

from collections.abc import Callable, Iterable
from pathlib import Path

from mcpctl.cli.context import App
from mcpctl.errors import Code, Diagnostic
from mcpctl.ui import messages


def about_secrets(app: App, path: Path, dry_run: Callable[[], Iterable[Diagnostic]]) -> list[Diagnostic]:
    """If `path` is a project's file, print what a dry run of the edit says of secrets. Returns that."""
    from mcpctl.services.secrets import project_secrets

    if not project_secrets.is_project_file(app.paths, path):
        return []
    warnings = [found for found in dry_run() if found.code == Code.LITERAL_SECRET]
    messages.diagnostics(app.output.err, warnings)
    return warnings
