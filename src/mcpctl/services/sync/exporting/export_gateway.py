"""Exports the entry for `mcpctl serve --gateway`, which gives a client the tools of every server."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mcpctl.base.paths import Paths
from mcpctl.base.text import to_json
from mcpctl.config import load
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.editing import new_entry
from mcpctl.config.launch import client_workspace, launch
from mcpctl.config.model import Config
from mcpctl.config.variables import references
from mcpctl.config.variables.expand import VARIABLE_NAME
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.policy import modes
from mcpctl.services.sync import links, own_entries
from mcpctl.services.sync.entries.enforced_restrictions import Enforced
from mcpctl.services.sync.entries.proxy_entries import workspace_variable
from mcpctl.services.sync.exporting.export_servers import Export, translate

NAME = "mcpctl"


def export(
    paths: Paths, dialect: Dialect, options: Sequence[str], mode: modes.Name | None, *, project: bool
) -> Export:
    entry = new_entry.own_entry(paths, "gateway", *options)
    if project:
        # It has to work on other people's machines.
        entry = {
            "command": "mcpctl",
            "args": ["serve", "--gateway", *options],
            "env": workspace_variable(dialect),
        }
    warnings: list[Diagnostic] = []
    try:
        config = load.load(paths)
        passed_on = {name: f"${{{name}}}" for name in _withheld_variables(config, dialect)}
        entry["env"] = passed_on | entry.get("env", {})
        enforced = Enforced(paths, project)
        if not paths.workspace_given and any(
            client_workspace.is_used_by(each) or enforced.depends_on_folder(each)
            for each in config.servers.values()
        ):
            entry["env"] |= workspace_variable(dialect)
        warnings += _nobody_to_ask(dialect, modes.resolve(config.settings, mode))
        link = links.read(paths, dialect.name, project=project)
        warnings += own_entries.overlap(NAME, link, config.servers.values())
    except McpctlError as error:
        # The entry is still right, and works once the error is fixed.
        warnings.append(replace(error.as_diagnostic(), severity="warning"))
    file = load.parse_file(to_json({"servers": {NAME: entry}}), paths.project_file, "user")
    translated = translate([file.servers[NAME]], dialect)
    return replace(translated, warnings=[*translated.warnings, *warnings])


def _withheld_variables(config: Config, dialect: Dialect) -> list[str]:
    """What the gateway needs of the client's environment, and would not get without asking."""
    needed = {
        name
        for server in config.servers.values()
        if server.enabled
        for name in references.all_of(server)
        if name not in server.stored.records
    }
    if dialect.can_pass_on_variables:
        # Such as a proxy, the way to the keyring, or a managed policy.
        needed |= {name for name in os.environ if launch.is_inherited(name) or name.startswith("MCPCTL_")}
    # The gateway uses no registry and no kept server.
    needed -= {launch.GATEWAYS_VARIABLE, "MCPCTL_REGISTRY", "MCPCTL_REGISTRY_TOKEN", "MCPCTL_SESSION"}
    names = filter(VARIABLE_NAME.fullmatch, needed)
    return sorted(name for name in names if not dialect.inherited.of({name: ""}))


def _nobody_to_ask(dialect: Dialect, mode: modes.Mode) -> Iterator[Diagnostic]:
    if dialect.cannot_ask and mode.name == "ask":
        message = f"{dialect.cannot_ask} cannot show the gateway's questions, so a call that needs approval is refused"
        hint = (
            "export with --mode full-access, which leaves approval to the client and keeps your deny rules\n"
            "or allow single tools in permissions.toml"
        )
        yield Diagnostic("warning", Code.APPROVAL_NEEDED, message, hint, NAME)
