"""What a server's entry comes to on this machine, known without starting or contacting it."""

import json
import os
from dataclasses import replace
from pathlib import Path

from mcpctl import masking
from mcpctl.base import files, urls
from mcpctl.client import cache, tool_definitions
from mcpctl.client.auth import credentials
from mcpctl.client.auth.credentials import Endpoint
from mcpctl.client.catalog import Tool
from mcpctl.client.daemon import sameness
from mcpctl.client.status import Status, disabled_error
from mcpctl.config.launch import launch
from mcpctl.config.launch.launch import Launch
from mcpctl.config.model import Config, Server
from mcpctl.config.transport_settings import Remote, Stdio
from mcpctl.config.variables import references
from mcpctl.errors import Code, McpctlError

# `npm run` and its like run whatever the current folder's project defines.
_PROJECT_RUNNERS = frozenset(
    {"npm", "pnpm", "yarn", "bun", "deno", "uv", "poetry", "pdm", "cargo", "go", "dotnet"}
)
_PROJECT_VERBS = frozenset({"run", "start", "task"})


def still_busy_error() -> McpctlError:
    message = "it restarts once its open calls have ended, so this request was not sent"
    return McpctlError(Code.TIMEOUT, message, "wait for those calls or cancel them, then try again")


def require_usable(server: Server) -> None:
    if not server.enabled:
        raise disabled_error(server)
    server.require_valid()


def resolve(config: Config, server: Server) -> Launch | Endpoint:
    """Until the server is unlocked, the result holds stand-ins for its stored secrets."""
    require_usable(server)
    if isinstance(server.transport, Stdio):
        launch.remember_inherited()
        return launch.prepare(server, server.transport, config.paths.workspace)
    from mcpctl.policy import network

    endpoint = credentials.endpoint(server, config.paths)
    network.check(config.settings, urls.parse(endpoint.url).hostname or "")
    return endpoint


def fingerprint(config: Config, server: Server) -> str:
    """Changes with the definition and with the credentials, either of which can change the tools.

    It opens no keyring and runs no secret's command. Raises McpctlError if the server cannot be used.
    """
    server = replace(server, stored=replace(server.stored, values=None))
    if server.stored.records and isinstance(server.transport, Remote):
        # A stand-in may leave the URL invalid, so the entry is not resolved.
        require_usable(server)
        values = [server.stored.value(name) or os.environ.get(name) for name in references.all_of(server)]
        if workspace := sameness.in_effect(server, sameness.of_caller(config.paths, server)).workspace:
            values.append(workspace)
        login = credentials.stored_login(server, config.paths)
        return files.digest(json.dumps([server.transport.as_json(), values, login and login.status.id]))
    return fingerprint_of(server, resolve(config, server))


def fingerprint_of(server: Server, target: Launch | Endpoint) -> str:
    """The same, for a server that is resolved already and uses no stored secret."""
    if isinstance(target, Endpoint):
        oauth = [target.login and target.login.status.id, server.remote.oauth.written, server.remote.scopes]
        tls = [server.remote.tls.written] if server.remote.tls else []
        return files.digest(json.dumps([target.url, target.headers, server.transport_name, oauth, *tls]))
    assert isinstance(server.transport, Stdio)
    own_env = {name: target.env[name] for name in (*server.transport.env, *target.from_file)}
    folder_matters = server.transport.cwd or _depends_on_folder(server.transport, target, own_env)
    return files.digest(
        json.dumps([target.argv, own_env, str(target.cwd) if folder_matters else server.transport.cwd])
    )


def _depends_on_folder(stdio: Stdio, launch: Launch, own_env: dict[str, str]) -> bool:
    """Whether the same entry may be another server in another folder, as `python srv.py` is."""
    arguments = launch.argv[1:]
    if stdio.is_shell or (stdio.program in _PROJECT_RUNNERS and _PROJECT_VERBS & set(arguments)):
        return True
    words = {part for word in (*arguments, *own_env.values()) for part in (word, word.partition("=")[2])}
    # `python -m pkg.server` runs pkg/server.py, and `node server` runs server.js.
    names = {name for word in words for name in (word, word.partition(".")[0], f"{word}.py", f"{word}.js")}
    return any(name and not os.path.isabs(name) and os.path.exists(Path(launch.cwd, name)) for name in names)


def lazy_key(config: Config, server: Server, fingerprint: str, *client: object) -> str:
    """Names what is cached of a lazy server. Its folder always counts, as no connection will correct a guess."""
    folders = sameness.in_effect(server, sameness.of_caller(config.paths, server))
    account = server.account_id, sameness.inherited_account(server)
    return files.digest(json.dumps([fingerprint, account, folders, *client], sort_keys=True))


def remembered(config: Config, server: Server, *, intact: bool = False) -> Status:
    """The tools of the last connection, if the server is still defined as it was then."""
    try:
        key = fingerprint(config, server)
    except McpctlError as error:
        return Status.failed(server, error)
    variant = lazy_key(config, server, key) if server.lazy else None
    entry = cache.read(config.paths, server, intact=intact, variant=variant)
    if entry is None or entry.fingerprint != key:
        message = "it has not been connected with its present settings, so no tools are cached"
        absent = McpctlError(Code.NOT_CACHED, message, f"run {server.command('connect')}")
        return Status(server, "not-started", server.transport_name, error=absent)
    tools = tuple(
        Tool(server.name, tool_definitions.repair(tool, entry.protocol).definition)
        for tool in entry.tools
        if tool_definitions.problem(tool) is None and masking.MASK not in tool["name"]
    )
    return Status(
        server,
        "not-started",
        entry.transport,
        entry.protocol,
        tools,
        note="from the cache",
        instructions=entry.instructions,
    )
