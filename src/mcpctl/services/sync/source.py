"""The server file that clients follow."""

import os

from mcpctl.base import hints
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths
from mcpctl.config import load, schema, trust
from mcpctl.config.model import ServerFile
from mcpctl.config.secrets import for_masking
from mcpctl.config.settings import Settings
from mcpctl.errors import Code, Diagnostic, Location, McpctlError, UsageError


@frozen
class Source:
    file: ServerFile
    is_project: bool

    @property
    def real_path(self) -> str:
        return os.path.realpath(self.file.path)

    @property
    def problems(self) -> list[Diagnostic]:
        return [found for found in self.file.diagnostics if found.severity == "error"]

    @property
    def is_whole(self) -> bool:
        """False if a server that is missing from it may only be hidden by an error, such as a misspelt root key."""
        root = (self.file.document and self.file.document.value) or {}
        has_root = any(isinstance(root.get(name), dict) for name in schema.ROOT_NAMES)
        has_pasted_block = any(
            server.problem and server.name in schema.ROOT_NAMES for server in self.file.servers.values()
        )
        # A misplaced brace leaves a server beside "servers", or inside another one.
        parents = [root, *(server.entry for server in self.file.servers.values())]
        has_stray_server = any(
            key not in schema.ROOT_NAMES
            and key not in schema.SERVER_KEYS
            and _looks_like_a_server(key, value)
            for parent in parents
            if isinstance(parent, dict)
            for key, value in parent.items()
        )
        return (
            has_root
            and not has_pasted_block
            and not has_stray_server
            and all(problem.server for problem in self.problems)
        )


def _looks_like_a_server(key: str, value: object) -> bool:
    is_commented_out = key.startswith(("_", "//"))
    return not is_commented_out and isinstance(value, dict) and ("command" in value or "url" in value)


def read(paths: Paths, *, project: bool, needs_trust: bool = False) -> Source:
    """Only the user's own file, or only the workspace's. Nothing in it is expanded or run."""
    if paths.only_server_file:
        raise UsageError("sync follows only your own server file, or the project's", "leave out --config")
    if project:
        paths.require_project()
    settings = Settings.load(paths.settings_file)
    path = paths.project_file if project else load.main_file(paths, settings)
    file = load.read_file(path, "project" if project else "user", must_exist=False)
    if file.document is None:
        start = hints.command("import", "CLIENT", *hints.flags(project=project))
        message = "there is no server file, so nothing was synced"
        raise McpctlError(
            Code.MISSING_FILE, message, f"restore it, or fill it with {start}", location=Location(path)
        )
    if project and needs_trust and not trust.is_trusted(paths, settings, file.document.text):
        notice = load.untrusted_notice(paths, settings)
        message = f"{notice.cause}, so its servers are given to no client"
        raise McpctlError(notice.code, message, notice.hint, location=notice.location)
    for_masking.remember(file.servers.values())
    return Source(file, project)
