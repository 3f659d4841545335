"""Turning a registry's entry, or a server.json, into a server in the file. Nothing is started."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

from mcpctl.base import hints
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import ServerId, absolute_path
from mcpctl.config import load, other_files
from mcpctl.config.editing import edit, import_merge, new_entry, restrictions
from mcpctl.config.model import Config
from mcpctl.config.schema import BEARER_KEY
from mcpctl.config.secrets.literal_secrets import variable_name
from mcpctl.config.variables import references
from mcpctl.errors import Code, Diagnostic, McpctlError, UsageError
from mcpctl.protocol.message_shapes import excerpt
from mcpctl.registry import recipes
from mcpctl.registry.entry import Entry
from mcpctl.registry.recipes import Recipe
from mcpctl.secrets import store, values, vault_references
from mcpctl.services.edit import edit_servers
from mcpctl.services.edit.edit_servers import Addition
from mcpctl.services.install import install_records
from mcpctl.services.install.input_values import Answers
from mcpctl.services.install.install_records import Origin
from mcpctl.services.secrets import store_key

if TYPE_CHECKING:
    from mcpctl.registry.search import Found

_MAX_LISTED = 10
_MAX_SECRET_NAME = 120
_MAPS = ("env", "headers", "env_headers")
# With one of these, the server could never be used.
_FATAL_CODES = (Code.BAD_URL, Code.BAD_HEADER, Code.INSECURE_CREDENTIALS)


async def look_up(config: Config, name: str, url: str | None, *, allow_short: bool) -> tuple[Entry, str]:
    """The entry, and the registry or the file that it is from."""
    if (
        name.startswith((".", "/", "~"))
        or "\\" in name
        or (
            name.endswith((".json", *other_files.BUNDLE_SUFFIXES))
            and ("/" not in name or os.path.isfile(name))
        )
    ):
        path = absolute_path(name)
        return Entry.from_file(path), str(path)

    from mcpctl.registry import search
    from mcpctl.registry.api import Registry, named_url

    name, _, version = name.partition("@")
    async with Registry(config, named_url(url)) as registry:
        if "/" not in name:
            name = _full_name(await search.search(registry, [name]), name, allow_short)
        if entry := await registry.version(name, version or "latest"):
            return entry, registry.url
    what = f"version {version} of {name}" if version else name
    line = hints.command("search", name.rpartition("/")[2] or "WORD")
    raise McpctlError(
        Code.NOT_IN_REGISTRY, f"the registry has no {what}, or it was withdrawn", f"look for it with {line}"
    )


def _full_name(found: "Found", short: str, allow_short: bool) -> str:
    from mcpctl.registry import search

    named = search.called(found, short)
    if any(entry.name == short for entry in named):
        return short
    if len(named) == 1 and found.is_complete and allow_short:
        return named[0].name
    lines = [
        hints.command("install", hints.word_or("NAME", entry.name))
        for entry in (named or found.entries)[:_MAX_LISTED]
    ]
    hint = "\n".join(lines) or f"try another word with {hints.command('search', 'WORD')}"
    if not named:
        raise McpctlError(Code.NOT_IN_REGISTRY, f'no server in the registry is called "{short}"', hint)
    if len(named) > 1 or not found.is_complete:
        raise McpctlError(
            Code.AMBIGUOUS_NAME, f'"{short}" could mean several servers; give the full name', hint
        )
    raise UsageError("--yes needs the full name, as a short one may be another publisher's tomorrow", hint)


@frozen
class Target:
    """Where the server goes."""

    name: str
    project: bool
    force: bool


@frozen
class Plan:
    target: Target
    origin: Origin
    entry: dict[str, Any]
    # The values to store, by the secret's name.
    secrets: dict[str, str]
    # The secrets that the entry names, and that nobody has given yet.
    missing_secrets: list[str]
    warnings: list[Diagnostic]
    preview: Addition
    # The secrets whose name or value the user has just given. The registry chose the rest of the entry.
    typed: list[str]


def _earlier(config: Config, target: Target, entry: Entry, source: str) -> Origin | None:
    """How this same entry was installed under this name before, if it was."""
    file = edit.target_file(config.paths, project=target.project)
    origin = install_records.read(config.paths).get(ServerId.of(file, target.name))
    return origin if origin and (origin.source, origin.registry_name) == (source, entry.name) else None


def _present_entry(config: Config, target: Target) -> dict[str, Any]:
    """Installing again keeps the user's own settings in it, such as tool filters and timeouts."""
    file = load.read_file(edit.target_file(config.paths, project=target.project), "user", must_exist=False)
    server = file.servers.get(target.name)
    return dict(server.entry) if server and not server.problem else {}


def require_free_name(config: Config, target: Target, entry: Entry, source: str) -> None:
    """So that the user learns of a clash before any question."""
    edit.check_name(target.name)
    file = load.read_file(edit.target_file(config.paths, project=target.project), "user", must_exist=False)
    if target.name in file.servers and not target.force and not _earlier(config, target, entry, source):
        hint = "give it another name with --as, or pass --force to replace that one"
        raise McpctlError(Code.SERVER_EXISTS, f'a server named "{target.name}" already exists', hint)


def plan(config: Config, target: Target, entry: Entry, source: str, recipe: Recipe, answers: Answers) -> Plan:
    answers.require_complete()
    stored, earlier = store.read(config.paths).secrets, _earlier(config, target, entry, source)
    taken = {
        *os.environ,
        *stored,
        *(
            name
            for file in config.files
            for each in file.servers.values()
            for name in references.all_of(each)
        ),
    }
    names = {}
    for key in [
        *answers.secrets,
        *(each.key for each in answers.open if each.is_required and each.is_secret),
    ]:
        names[key] = (earlier and earlier.secrets.get(key)) or _new_secret_name(target.name, key, taken)
    filled = answers.values | {key: [f"${{{name}}}"] for key, name in names.items()}
    settings = recipe.entry(filled)
    server = new_entry.entry([], settings | {"transport": settings.get("transport") == "sse" and "sse"})
    old = _present_entry(config, target) if earlier else {}
    if restrictions.has_other_target(old, server):
        old = restrictions.without_approvals(old)
    server = server | {key: value for key, value in old.items() if key not in import_merge.TARGET_KEYS}
    typed = [names[key] for key in answers.secrets]
    typed += references.in_texts(value for given in answers.values.values() for value in given)
    preview = edit_servers.add(
        config.paths,
        target.name,
        server,
        project=target.project,
        force=target.force,
        dry_run=True,
        typed=typed,
    )
    if fatal := next((found for found in preview.warnings if found.code in _FATAL_CODES), None):
        raise recipes.refusal(entry, [fatal.message])

    secrets = {
        names[key]: _without_scheme(value, names[key], server) for key, value in answers.secrets.items()
    }
    required = [each.key for each in recipe.inputs if each.is_required]
    file_and_name = ServerId.of(edit.target_file(config.paths, project=target.project), target.name)
    origin = Origin(
        *file_and_name,
        source,
        entry.name,
        entry.version,
        recipe.kind,
        recipe.package,
        recipe.version,
        names,
        required,
    )
    missing = [
        name
        for name in names.values()
        if name not in secrets and name not in stored and not os.environ.get(name)
    ]
    warnings = [
        Diagnostic("warning", code, message, hint, target.name)
        for code, message, hint in _warnings(entry, recipe, filled, [*names.values()], server)
    ]
    if lost := [
        f"{key}.{name}" for key in _MAPS for name in old.get(key, ()) if name not in server.get(key, ())
    ]:
        line = hints.command("set", target.name, "KEY=VALUE", *hints.flags(project=target.project))
        hint = f"put back what you need with {line}"
        warnings.append(
            Diagnostic("warning", Code.LEFT_OUT, f"the new entry lacks {', '.join(lost)}", hint, target.name)
        )
    return Plan(target, origin, server, secrets, missing, warnings, preview, typed)


def _new_secret_name(server: str, key: str, taken: set[str]) -> str:
    """With MCP_ in front and a number if need be, so that no entry can reach GITHUB_TOKEN or another of yours."""
    base = variable_name("MCP", server, "token" if key.lower() == "authorization" else key)[:_MAX_SECRET_NAME]
    name = next(
        name for number in count(1) if (name := base if number == 1 else f"{base}_{number}") not in taken
    )
    taken.add(name)
    return name


def _without_scheme(value: str, name: str, server: dict[str, Any]) -> str:
    return re.sub(r"(?i)^\s*bearer +", "", value) if server.get(BEARER_KEY) == name else value


def _warnings(
    entry: Entry, recipe: Recipe, filled: dict[str, list[str]], secrets: list[str], server: dict[str, Any]
) -> Iterator[tuple[Code, str, str | None]]:
    if entry.status == "deprecated":
        yield (
            Code.DEPRECATED,
            f"its publisher has deprecated it: {excerpt(entry.status_message)}".removesuffix(": "),
            None,
        )
    for sentence in recipe.wider_rights(filled):
        yield Code.CONTAINER_RIGHTS, sentence, None
    if recipe.feed:
        message = f"its package comes from {recipe.feed}, whatever feed your own settings name"
        message += "; uv.toml is not read, so put a login in ~/.netrc" if recipe.kind == "pypi" else ""
        yield Code.PACKAGE_FEED, message, 'to use a mirror of that feed, put its address in "args"'
    if recipe.left_out:
        message = (
            f"left out, as an entry may not choose other code: {', '.join(dict.fromkeys(recipe.left_out))}"
        )
        yield Code.LEFT_OUT, message, f"if it then fails, see {entry.link or 'its own instructions'}"
    if set(secrets) & set(references.in_texts(server.get("args", ()))):
        yield (
            Code.SECRET_IN_ARGUMENT,
            "it takes a secret as an argument, which other users of this machine can see",
            None,
        )


async def carry_out(config: Config, planned: Plan) -> tuple[Addition, bool]:
    """Returns also whether its secrets, if it has any, are encrypted."""
    paths, target = config.paths, planned.target
    key = await store_key.for_writing(paths) if planned.secrets else None
    awaited = set(planned.missing_secrets) & set(references.in_texts(planned.entry.get("args", ())))
    if planned.secrets or awaited:
        with store.editing(paths) as contents:
            contents.awaited |= awaited
            for name, value in planned.secrets.items():
                contents.put(name, values.new_record(name, value, key))
    addition = edit_servers.add(
        paths, target.name, planned.entry, project=target.project, force=target.force, typed=planned.typed
    )
    with install_records.editing(paths) as origins:
        origins[ServerId.of(addition.change.path, target.name)] = planned.origin
    return addition, key is not None or not planned.secrets


def with_remarks(addition: Addition, planned: Plan) -> Addition:
    """Adds the plan's warnings, and says how to store each missing secret in place of "it is not set"."""
    name, own = planned.target.name, [*planned.missing_secrets, *planned.secrets]
    kept = [
        found for found in addition.warnings if found.code != Code.UNSET_VARIABLE or found.variable not in own
    ]
    for secret, value in planned.secrets.items():
        kept += vault_references.warnings(secret, value)
    for secret in planned.missing_secrets:
        hint = f"store it with {hints.command('secret', 'set', secret)}"
        if any(found.code == Code.UNTRUSTED_PROJECT for found in kept):
            hint = f"once the project is trusted, {hint}"
        kept.append(
            Diagnostic(
                "warning", Code.UNSET_VARIABLE, f'server "{name}" still needs its secret {secret}', hint, name
            )
        )
    return replace(addition, warnings=(*planned.warnings, *kept))
