"""What a command says once it has changed a server."""

from collections.abc import Iterable

from mcpctl.base.files import Change
from mcpctl.cli.context import App


def remind_to_sync(app: App, changes: Iterable[Change]) -> None:
    from mcpctl.services.sync import reminder

    is_project_file = {
        app.paths.is_in_project and change.path == app.paths.project_file
        for change in changes
        if change.changed
    }
    for project in sorted(is_project_file):
        if sentence := reminder.sentence(app.paths, project=project):
            app.output.hint(sentence)
