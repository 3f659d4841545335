"""From --url or --stdio, and the options that go with them, to a server."""

from collections.abc import Mapping
from typing import Any

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.config import unsaved_server
from mcpctl.config.editing import new_entry
from mcpctl.config.model import Config
from mcpctl.errors import UsageError


def config_for(options: Mapping[str, Any], configured: Config) -> Config:
    if ("url" in options) == ("stdio" in options):
        raise UsageError(
            "a server that is in no file needs either --url or --stdio",
            "--env, --header and --bearer-token-env-var go with them",
        )
    settings = {
        "url": options.get("url"),
        "env": new_entry.variables(options.get("env")),
        "headers": new_entry.pairs(options.get("header"), ":", "--header 'KEY: VALUE'"),
        "bearer_token_env_var": options.get("bearer_token_env_var"),
    }
    entry = new_entry.entry(new_entry.split(options.get("stdio", "")), settings)
    hints.note_unsaved(_words(options, has_secret=bool(masking.find_in_setting(entry))))
    return unsaved_server.in_place_of_all(configured, entry)


def _words(options: Mapping[str, Any], *, has_secret: bool) -> list[str]:
    if has_secret:
        return ["--url", "URL"] if "url" in options else ["--stdio", "COMMAND"]
    words = []
    for name in hints.UNSAVED_OPTIONS:
        given = options.get(name, [])
        for value in [given] if isinstance(given, str) else given:
            words += [f"--{name.replace('_', '-')}", value]
    return words
