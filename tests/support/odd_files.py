"""Odd files for seven clients, with the verdicts recorded from the real ones.

tests/interop/ holds each client to these verdicts, and tests/validate/ holds mcpctl to them.
"""

import json
from dataclasses import dataclass, field

import tomlkit

from support.real_clients import USER_FILES

# Each gives the words of the oddities that the client loads, leaves out, and refuses the whole file for.
# A refusal costs a run of its own, so the slow clients get fewer.
_VERDICTS = {
    "claude-code": (
        "bom unknown-key disabled enabled-false disabled-word cwd-number both spaced-name type-stdio type-http "
        "type-streamable-http url-with-args",
        "env-number env-boolean env-list env-null env-value-null arg-number timeout-string timeout-negative "
        "timeout-fraction type-local type-unknown type-streamableHttp type-HTTP bare-url header-number "
        "server-url http-url empty string other-command-form nested",
        "comment trailing-comma other-root no-root",
    ),
    "cline": (
        "unknown-key enabled-false timeout-string both spaced-name type-stdio "
        "type-streamableHttp url-with-args nested",
        "disabled",
        "comment trailing-comma bom env-number type-http disabled-word",
    ),
    "codex": (
        "bom unknown-key disabled disabled-word timeout-fraction type-local type-unknown type-http bare-url "
        "dotted-name",
        "enabled-false spaced-name",
        "env-number env-list arg-number timeout-string timeout-negative cwd-number both filter-string "
        "header-number url-with-args server-url empty other-command-form",
    ),
    "copilot": (
        "comment trailing-comma bom unknown-key enabled-false both spaced-name bare-url type-local type-stdio "
        "type-http type-streamable-http url-with-args",
        "disabled disabled-word env-number env-boolean env-list env-null env-value-null arg-number "
        "timeout-string timeout-negative timeout-fraction cwd-number filter-string header-number type-unknown "
        "type-streamableHttp type-HTTP server-url http-url empty string other-command-form nested",
        "other-root",
    ),
    "gemini": (
        "comment unknown-key disabled enabled-false disabled-word env-list env-null env-value-null arg-number "
        "timeout-string timeout-fraction both spaced-name bare-url http-url type-local type-unknown type-HTTP "
        "filter-string url-with-args",
        "env-number env-boolean timeout-negative cwd-number header-number server-url empty string "
        "other-command-form nested",
        "trailing-comma bom",
    ),
    "opencode": (
        "comment trailing-comma bom unknown-key disabled-word both spaced-name type-local url-with-args",
        "disabled enabled-false enabled-with-env-number",
        "env-number type-http timeout-fraction other-command-form",
    ),
    "qoder": (
        "comment bom unknown-key enabled-false timeout-negative timeout-fraction both spaced-name bare-url "
        "type-stdio type-http type-streamable-http url-with-args",
        "disabled disabled-word env-number env-boolean env-list env-null env-value-null arg-number "
        "timeout-string cwd-number filter-string header-number type-local type-unknown type-streamableHttp "
        "type-HTTP server-url http-url empty string other-command-form nested",
        "trailing-comma",
    ),
}
_ROOTS = {"codex": "mcp_servers", "opencode": "mcp"}
_OF_THE_TEXT = {"bom", "comment", "trailing-comma", "other-root", "no-root"}
_NAMES = {"spaced-name": "spaced name", "dotted-name": "a.b/c@d:e"}


@dataclass(frozen=True)
class OddFile:
    """A file with these oddities, beside a server named "sound"."""

    client: str
    label: str
    oddities: tuple[str, ...]
    # The oddities of the servers that the client connects to.
    loaded: frozenset[str] = field(default_factory=frozenset)

    def __str__(self):
        return f"{self.client}-{self.label}"

    def write(self, cli, witness, origin):
        entries = _entries(self.client, witness, origin)
        servers = {_NAMES.get(n, n): entries[n] for n in ("sound", *self.oddities) if n not in _OF_THE_TEXT}
        root = "servers" if "other-root" in self.oddities else _ROOTS.get(self.client, "mcpServers")
        content = servers if "no-root" in self.oddities else {root: servers}
        text = tomlkit.dumps(content) if self.client == "codex" else json.dumps(content, indent=1)
        if "trailing-comma" in self.oddities:
            text = text[:-1] + ",}"
        text = "\ufeff" * ("bom" in self.oddities) + "// A comment.\n" * ("comment" in self.oddities) + text
        if self.client == "claude-code":
            return cli.write(cli.workspace / ".mcp.json", text)
        return cli.write(cli.user_home / USER_FILES[self.client], text)

    @property
    def loaded_names(self):
        return {_NAMES.get(name, name) for name in self.loaded}


def _entries(client, witness, origin):
    is_opencode, is_codex = client == "opencode", client == "codex"
    env, headers = "environment" if is_opencode else "env", "http_headers" if is_codex else "headers"
    timeout = "tool_timeout_sec" if is_codex else "timeout"
    tools = {"codex": "enabled_tools", "copilot": "tools"}.get(client, "includeTools")
    http = {"opencode": "remote", "cline": "streamableHttp"}.get(client, "http")

    def local(name, *args, as_list=is_opencode):
        words = [*witness, name, *args]
        command = {"command": words} if as_list else {"command": words[0], "args": words[1:]}
        return command | ({"type": "local"} if is_opencode else {})

    on_local = {
        **{name: {} for name in ("sound", *_NAMES)},
        "unknown-key": {"colour": "blue"},
        "disabled": {"disabled": True},
        "disabled-word": {"disabled": "yes"},
        "enabled-false": {"enabled": False},
        "enabled-with-env-number": {"enabled": True, env: {"PORT": 3000}},
        "env-number": {env: {"PORT": 3000}},
        "env-boolean": {env: {"DEBUG": True}},
        "env-list": {env: ["A=b"]},
        "env-null": {env: None},
        "env-value-null": {env: {"A": None}},
        "timeout-string": {timeout: "30000"},
        "timeout-negative": {timeout: -1},
        "timeout-fraction": {timeout: 30000.5},
        "cwd-number": {"cwd": 3},
        "filter-string": {tools: "look"},
        "both": {"url": f"{origin}/both"},
        **{f"type-{word}": {"type": word} for word in ("stdio", "local", "unknown")},
    }
    on_remote = {
        "header-number": {headers: {"X-Count": 1}},
        "url-with-args": {"args": ["a"]},
        **{f"type-{word}": {"type": word} for word in ("http", "HTTP", "streamable-http", "streamableHttp")},
    }
    url_keys = {"bare-url": "url", "server-url": "serverUrl", "http-url": "httpUrl"}
    return {
        **{name: local(name) | extra for name, extra in on_local.items()},
        **{name: {"type": http, "url": f"{origin}/{name}"} | extra for name, extra in on_remote.items()},
        **{name: {key: f"{origin}/{name}"} for name, key in url_keys.items()},
        "arg-number": local("arg-number", 3),
        "other-command-form": local("other-command-form", as_list=not is_opencode),
        "nested": {"transport": {"type": "stdio", **local("nested")}},
        "empty": {},
        "string": "npx server",
    }


def _odd_files():
    for client, verdicts in _VERDICTS.items():
        loads, leaves_out, refuses = map(str.split, verdicts)
        yield OddFile(client, "mixed", (*loads, *leaves_out), frozenset({"sound", *loads} - _OF_THE_TEXT))
        yield from (OddFile(client, oddity, (oddity,)) for oddity in refuses)


ODD_FILES = list(_odd_files())
