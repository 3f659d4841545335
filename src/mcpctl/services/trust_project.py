"""Trusting a project's server file, with what has changed since the last time."""

from typing import Literal, NamedTuple

from mcpctl.base import files
from mcpctl.base.frozen import frozen
from mcpctl.base.git import repository
from mcpctl.base.paths import Paths, ServerId
from mcpctl.client.daemon import control
from mcpctl.config import load, trust
from mcpctl.config.editing import differences
from mcpctl.config.editing.differences import Difference
from mcpctl.config.settings import Settings


class ServerChange(NamedTuple):
    name: str
    kind: Literal["added", "removed", "changed"]
    # From the trusted settings to the present ones. Empty if only a masked value differs.
    differences: list[Difference]


@frozen
class Review:
    text: str
    # True if another content was trusted before.
    has_changed: bool
    # Against the content that was trusted. If that is not known, every server counts as added.
    changes: list[ServerChange]


def review(paths: Paths) -> Review:
    paths.require_project()
    settings, text = (
        Settings.load(paths.settings_file),
        files.read_text(paths.project_file, files.MAX_SETTINGS_BYTES) or "",
    )
    if not trust.was_trusted(paths, settings) or trust.is_trusted(paths, settings, text):
        return Review(text, False, [])
    # A file that cannot be parsed would look as if all its servers were removed.
    load.parse_file(text, paths.project_file, "project")
    earlier = trust.last_trusted(paths, settings)
    old, new = earlier.servers if earlier else {}, trust.Content.of(text).servers
    changes = [
        ServerChange(
            name,
            "added" if name not in old else "removed" if name not in new else "changed",
            differences.between(*(side[name].masked if name in side else {} for side in (old, new))),
        )
        for name in old | new
        if name not in old or name not in new or old[name].sha256 != new[name].sha256
    ]
    return Review(text, True, changes)


def untrust(paths: Paths) -> files.Change:
    change = trust.untrust(paths)
    if paths.is_in_project:
        in_worktrees = {
            ServerId.of(file, "").file for file in repository.in_each_worktree(paths.project_file)
        }
        control.stop_where(
            paths, lambda record: record.file in in_worktrees, because="its project was untrusted"
        )
    return change
