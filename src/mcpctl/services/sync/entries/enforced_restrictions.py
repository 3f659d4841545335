"""The restrictions outside a server's entry, which hold in another client only behind the proxy."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mcpctl.base import urls
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths
from mcpctl.config.model import Server
from mcpctl.config.settings import Settings
from mcpctl.config.transport_settings import Remote
from mcpctl.errors import Code, McpctlError
from mcpctl.formats.state_file import StateFormat
from mcpctl.policy import network, rules
from mcpctl.policy.gate import READ_ONLY
from mcpctl.policy.rules import Rule
from mcpctl.tools import names

# A rule for one of these covers the resources or prompts of every server.
_OF_EVERY_SERVER = [name for name in READ_ONLY if "mcp" in name]


class _Seen(NamedTuple):
    folders: list[str]


_FORMAT = StateFormat("the list of repositories with rules", 1, _Seen, Code.BAD_SYNC_RECORD)


@frozen
class Enforced:
    paths: Paths
    # A project's entries are used in that project only. The user's are used in every folder.
    is_for_project: bool

    @property
    def _record(self) -> Path:
        return self.paths.state / "repositories-with-rules.json"

    @cached_property
    def settings(self) -> Settings:
        return Settings.load(self.paths.settings_file)

    @cached_property
    def _seen(self) -> list[str]:
        return (_FORMAT.read(self._record) or _Seen([])).folders

    @cached_property
    def elsewhere(self) -> list[Paths]:
        """The known projects and repositories that have rules."""
        folders = [] if self.is_for_project else [*self._seen, *(self.settings.get(dict, "projects") or ())]
        places = (
            replace(self.paths, workspace=Path(each), project=Path(each))
            for each in dict.fromkeys(folders)
            if os.path.isabs(each) and os.path.isdir(each)
        )
        return list(filter(_folders_with_rules, places))

    @cached_property
    def _rules(self) -> list[Rule]:
        found = (
            rule for at in (self.paths, *self.elsewhere) for rule in rules.load(at, in_any_workspace=True)
        )
        return [rule for rule in dict.fromkeys(found) if rule.action != "allow"]

    def remember(self) -> None:
        """Note this repository's rules, so that a sync from another folder does not lift them."""
        folders = _folders_with_rules(self.paths)
        if not self.is_for_project and folders - set(self._seen):
            _FORMAT.write(self._record, _Seen(sorted({*folders, *filter(os.path.isdir, self._seen)})))

    def depends_on_folder(self, server: Server) -> bool:
        """Whether a rule for it holds only where the client's workspace is known."""
        # `reason` reports a file that is unusable.
        with suppress(McpctlError):
            local = (rule for rule in self._rules if rule.source == "repository" or rule.workspace)
            return any(_may_cover(rule, server.name) for rule in local)
        return False

    def reason(self, server: Server) -> str | None:
        """Raises if a rules file is unusable, as what cannot be read might be a deny."""
        if rule := next((rule for rule in self._rules if _may_cover(rule, server.name)), None):
            return f'the {rule.action} rule "{rule.tool}" applies to it'
        if isinstance(server.transport, Remote) and self.settings.find(dict, "network"):
            try:
                host = urls.parse(server.transport.url).hostname or ""
                network.check(self.settings, host)
            except McpctlError:
                return "[network] restricts it"
            # A variable may name any host.
            return "[network] restricts it" if "$" in host else None
        return None


def _folders_with_rules(paths: Paths) -> set[str]:
    files = (file for file, source in rules.sources(paths).items() if source == "repository")
    return {str(file.parent.parent) for file in files if os.path.exists(file)}


def _may_cover(rule: Rule, server: str) -> bool:
    """Judged by the name alone: a server may gain any tool."""
    pattern, prefix = rule.tool.casefold(), names.full_name(server, "")
    starts = (prefix.casefold(), names.stem(prefix).casefold())
    return pattern.startswith(starts) or rule.covers([*starts, *_OF_EVERY_SERVER])
