"""Finding newer versions of servers' packages, and changing only the version."""

import asyncio
import os
import re
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from mcpctl.base import files, hints
from mcpctl.config import load
from mcpctl.config.editing import edit
from mcpctl.config.launch import launch, packages
from mcpctl.config.launch.packages import Package
from mcpctl.config.model import Config, Server
from mcpctl.config.secrets.literal_secrets import variable_name
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables.expand import Expander
from mcpctl.errors import Code, Diagnostic, Location, McpctlError
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.protocol.message_shapes import excerpt
from mcpctl.registry import package_tools, versions
from mcpctl.registry.api import PUBLIC_HOST, URL_VARIABLE, Registry, named_url
from mcpctl.registry.recipes import Choices, Recipe
from mcpctl.services.edit import relock
from mcpctl.services.install import install_records
from mcpctl.services.install.install_records import Origin
from mcpctl.services.secrets import grants
from mcpctl.validate.lock import lockfile

Result = Literal[
    "current",
    "behind",
    "upgraded",
    "unpinned",
    "pinned",
    "deprecated",
    "withdrawn",
    "moved",
    "unmanaged",
    "failed",
]
_AT_ONCE = 6


@dataclass
class Finding:
    server: Server
    package: str | None = None
    current: str | None = None
    latest: str | None = None
    result: Result = "current"
    # The index of the argument to change, and its new text.
    edit: tuple[int, str] | None = None
    # The record once that is changed.
    origin: Origin | None = None
    new_inputs: list[str] = field(default_factory=list)
    notes: list[Diagnostic] = field(default_factory=list)
    error: McpctlError | None = None

    def note(self, code: Code, message: str, hint: str | None = None) -> None:
        self.notes.append(
            Diagnostic("warning", code, f'server "{self.server.name}": {message}', hint, self.server.name)
        )


async def check(config: Config, servers: Sequence[Server], url: str | None, *, pin: bool) -> list[Finding]:
    """One server's failure does not stop the others."""
    origins, slots = install_records.read(config.paths), asyncio.Semaphore(_AT_ONCE)
    registries: dict[str, Registry] = {}

    def registry_for(origin: Origin) -> Registry:
        named = named_url(url)
        address = named if url and named else origin.source
        if address not in registries:
            registries[address] = Registry(config, address)
            stack.push_async_exit(registries[address])
        return registries[address]

    async def check_one(server: Server) -> Finding:
        finding, origin = (
            Finding(server),
            origins.get(server.id),
        )
        try:
            async with slots:
                await _check(config, finding, origin, registry_for, pin)
        except McpctlError as error:
            finding.result, finding.error, finding.edit = "failed", error.with_prefix(server.name), None
        return finding

    async with AsyncExitStack() as stack:
        return list(await asyncio.gather(*map(check_one, servers)))


async def _check(
    config: Config,
    finding: Finding,
    origin: Origin | None,
    registry_for: Callable[[Origin], Registry],
    pin: bool,
) -> None:
    server, transport = finding.server, finding.server.transport
    package = None
    if isinstance(transport, Stdio) and not server.problem:
        is_image = origin and origin.kind == "oci"
        package = (
            packages.image_in(transport, origin.package)
            if origin and is_image
            else packages.launched_by(transport)
        )
    if package and package.name:
        finding.package, finding.current = package.name, package.version or None
    if origin and origin.is_registry and _is_still_from(origin, server, package):
        await _ask_registry(finding, origin, package, registry_for(origin))
    elif isinstance(transport, Stdio) and package and package.name and package.kind in ("npm", "pypi"):
        await _ask_package_tool(config, finding, transport, package, pin)
    else:
        finding.result = "unmanaged"


def _is_still_from(origin: Origin, server: Server, package: Package | None) -> bool:
    """False once the user has put something else under that name."""
    if isinstance(server.transport, Stdio):
        is_same = package and (package.kind, package.name) == (origin.kind, origin.package.partition("[")[0])
        return bool(package and is_same and package.is_pinned)
    return origin.kind in ("http", "sse") and server.transport.url.startswith(
        origin.package.partition("{")[0]
    )


async def _ask_package_tool(
    config: Config, finding: Finding, stdio: Stdio, package: Package, pin: bool
) -> None:
    # npm and pip read settings from the folder that they run in.
    finding.server.require_valid()
    expander = Expander.of(finding.server, config.paths.workspace).without_store()
    env = dict(zip(stdio.env, expander.arguments(tuple(stdio.env.values()), ()), strict=True))
    folder = launch.working_folder(finding.server, stdio, config.paths.workspace)
    published = await package_tools.ask(package, expander.arguments(stdio.args, ()), env, folder)
    finding.latest, change = published.latest, (package.position, package.start + published.latest)
    if published.deprecation:
        finding.result = "deprecated"
        finding.note(Code.DEPRECATED, f"{package.name} is deprecated: {excerpt(published.deprecation)}")
    if not package.is_pinned:
        finding.result, finding.edit = "unpinned", change if pin else None
        return
    if published.versions and package.version.removeprefix("v") not in published.versions:
        finding.result = "withdrawn"
        finding.note(Code.WITHDRAWN, f"{package.name} {package.version} is no longer published")
    if versions.is_newer(published.latest, package.version):
        finding.result, finding.edit = "behind", change


async def _ask_registry(
    finding: Finding, origin: Origin, package: Package | None, registry: Registry
) -> None:
    name, server = origin.registry_name, finding.server
    latest = await registry.version(name)
    is_latest = latest and latest.version == origin.version
    own = latest if is_latest else await registry.version(name, origin.version, deleted_too=True)
    finding.package, finding.current = finding.package or name, finding.current or origin.version
    # The user may have put another version there, of which the record knows nothing.
    is_as_installed = not package or package.version == origin.package_version
    if not latest or (is_as_installed and (not own or own.status == "deleted")):
        finding.result, said = (
            "withdrawn",
            f": {excerpt(own.status_message)}" if own and own.status_message else "",
        )
        hint = None if latest else f"unless you know why, remove it with {server.command('remove')}"
        finding.note(Code.WITHDRAWN, f"{name} {origin.version} was withdrawn from the registry{said}", hint)
    for entry in {
        each.version: each for each in (own, latest) if each and each.status == "deprecated"
    }.values():
        finding.result = "deprecated" if finding.result == "current" else finding.result
        finding.note(
            Code.DEPRECATED,
            f"{name} {entry.version} is deprecated: {excerpt(entry.status_message)}".removesuffix(": "),
        )
    if not latest:
        return

    same = (
        each
        for each in Choices.of(latest).recipes
        if (each.kind, each.package) == (origin.kind, origin.package) and _keeps_feed(server, each)
    )
    if (recipe := next(same, None)) is None:
        finding.result, finding.latest = "moved", latest.version
        finding.note(
            Code.MOVED,
            f"{name} {latest.version} no longer offers this package, feed or URL",
            f"{_install_again(server, origin, registry)} shows what it has",
        )
        return
    finding.latest = recipe.version or latest.version
    is_newer = package and versions.is_newer(recipe.version, package.version)
    if package and (is_newer or (is_newer is None and not is_latest)):
        argument = recipe.argument if package.kind == "oci" else package.start + recipe.version
        finding.result, finding.edit = "behind", (package.position, argument)
        required = [each.key for each in recipe.inputs if each.is_required]
        finding.origin = origin._replace(
            version=latest.version, package_version=recipe.version, required_inputs=required
        )
    if finding.edit or not package:
        _note_new_inputs(finding, origin, recipe, registry)


def _keeps_feed(server: Server, recipe: Recipe) -> bool:
    """In another feed, the same name and version may be a stranger's package."""
    args = server.transport.args if isinstance(server.transport, Stdio) else ()
    return set(recipe.feed_options) <= set(args)


def _install_again(server: Server, origin: Origin, registry: Registry) -> str:
    # In another registry, the same name may be a stranger's server.
    is_default = registry.url == f"https://{PUBLIC_HOST}" and not os.environ.get(URL_VARIABLE)
    source = [] if is_default else ["--registry", registry.url]
    flags = hints.flags(project=server.origin.scope == "project", force=True)
    return hints.command("install", origin.registry_name, *source, "--as", server.name, *flags)


def _note_new_inputs(finding: Finding, origin: Origin, recipe: Recipe, registry: Registry) -> None:
    server = finding.server
    for setting in recipe.settings:
        new = [each for each in setting.inputs if each.is_required and each.key not in origin.required_inputs]
        is_set = setting.name and re.search(rf"(?i)['\"]{re.escape(setting.name)}['\"=]", str(server.entry))
        if is_set:
            continue
        for each in new:
            finding.new_inputs.append(each.key)
            value = f"${{{variable_name('MCP', server.name, each.key)}}}" if each.is_secret else "VALUE"
            if setting.place in ("env", "headers") and recipe.kind != "oci" and len(setting.parts) == 1:
                hint = server.advise("give it", f"{setting.place}.{setting.name}={value}")
            else:
                hint = f"{_install_again(server, origin, registry)} asks for it"
            finding.note(
                Code.NEW_INPUT,
                f"{finding.latest} also needs {each.key}: {excerpt(each.description)}".removesuffix(": "),
                hint,
            )


def apply(config: Config, findings: Sequence[Finding], *, dry_run: bool) -> list[files.Change]:
    by_file: dict[Path, list[Finding]] = {}
    for finding in (each for each in findings if each.edit):
        by_file.setdefault(finding.server.origin.path, []).append(finding)
    changes = []
    for path, own in by_file.items():
        changes.append(
            change := edit.edit_file(config.paths, path, partial(_change_versions, own), dry_run=dry_run)
        )
        if not dry_run:
            _follow_up(config, own, change)
    return changes


def _change_versions(findings: Sequence[Finding], editor: Editor) -> None:
    for finding in findings:
        server = finding.server
        assert finding.edit
        at = (*server.origin.key_path, "args")
        if not (member := editor.document.member(at)) or member.node.value != server.entry["args"]:
            raise McpctlError(
                Code.WRITE_FAILED,
                f'server "{server.name}" was edited meanwhile',
                "try again",
            )
        editor.set((*at, finding.edit[0]), finding.edit[1])


def _follow_up(config: Config, findings: Sequence[Finding], change: files.Change) -> None:
    file = load.parse_file(change.after, change.path, findings[0].server.origin.scope)
    for finding in findings:
        name = finding.server.name
        finding.result = "pinned" if finding.result == "unpinned" else "upgraded"
        for found in grants.after_typed_edit(config.paths, finding.server, file.servers[name], ()).warnings:
            finding.note(found.code, found.cause, found.hint)
        if finding.origin:
            with install_records.editing(config.paths) as origins:
                origins[finding.server.id] = finding.origin


def reviews_needed(
    config: Config, findings: Sequence[Finding], changes: Sequence[files.Change]
) -> list[Diagnostic]:
    changed = {change.path for change in changes}
    servers = [each.server for each in findings if each.edit and each.server.origin.path in changed]
    reminders = {server.name: relock.reminders(config.paths, server) for server in servers}
    # An older lock is renewed as a whole.
    others = {server.origin.path for server in servers if not reminders[server.name]}
    message = "the lock file has the earlier versions, so the tools need a new review"
    return [each for found in reminders.values() for each in found] + [
        Diagnostic(
            "warning",
            Code.NEEDS_REVIEW,
            message,
            f"run {file.command('lock')}, and read what changed",
            location=Location(lock),
        )
        for file in config.files
        if file.path in others and os.path.exists(lock := lockfile.path_of(file))
    ]
