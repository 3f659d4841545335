"""The same server in a repository's other worktrees, which share its logins and grants."""

from pathlib import Path

from mcpctl.base.git import repository
from mcpctl.config import load
from mcpctl.config.model import Server
from mcpctl.errors import McpctlError


def twins(server: Server) -> list[Server]:
    """The servers of other worktrees that have its `account_id`. What they use must outlast this one."""
    if server.origin.scope == "user":
        return []
    own, found = Path(server.id.file), []
    for path in (each for each in repository.in_each_worktree(own) if each != own):
        try:
            twin = load.read_file(path, server.origin.scope, must_exist=False).servers.get(server.name)
        except McpctlError:
            # A file in the middle of a merge probably still has it.
            twin = server
        if twin:
            found.append(twin)
    return found
