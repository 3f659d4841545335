"""The package feed that an entry names. Ignoring it would run a stranger's package of the same name."""

import re

from mcpctl.base import urls
from mcpctl.base.text import Json
from mcpctl.errors import McpctlError
from mcpctl.protocol.message_shapes import excerpt
from mcpctl.registry.entry import get, objects, text
from mcpctl.registry.inputs import UnusableError
from mcpctl.registry.launcher_options import option_name

_ADDRESS = r"https?://[\w.:\[\]-]+(/[\w.~%@+/-]*)?"
_OPTIONS = (
    r"--((@.+:)?registry|(default-|extra-)?index(-url)?|(add-)?source|find-links|userconfig|config-?file)"
)
_VARIABLES = (
    r"(?i)NPM_CONFIG_\S*(REGISTRY|USERCONFIG)|(UV|PIP)_((DEFAULT_|EXTRA_)?INDEX(_URL)?|FIND_LINKS)"
    r"|Restore((AdditionalProject)?Sources|ConfigFile)"
)


def of(package: Json, kind: str) -> str:
    """The feed's address as the launcher takes it. Empty if the entry leaves the choice to the user's settings."""
    if not (base := text(package, "registryBaseUrl").strip().rstrip("/")):
        if setting := _other_setting(package):
            raise UnusableError(f"it names its feed only in {excerpt(setting)}, which is never passed")
        return ""
    try:
        is_usable = re.fullmatch(_ADDRESS, base, re.ASCII) and not urls.is_cleartext(urls.parse(base))
    except McpctlError:
        is_usable = False
    if not is_usable:
        raise UnusableError("its registryBaseUrl is no plain https:// address")
    if kind == "pypi" and not re.search(r"/\+?simple(/|$)", base):
        return f"{base}/simple"
    if kind == "nuget" and base.count("/") == 2:
        return f"{base}/v3/index.json"
    # npm finds a feed's token by this prefix, with its slash.
    return f"{base}/" if kind == "npm" else base


def options(kind: str, name: str, feed: str) -> list[str]:
    """They replace the public feed. Adding one beside it would let a public package win."""
    if not feed:
        return []
    if kind == "npm":
        # A scope's own setting goes before --registry.
        scope = [f"--{name.partition('/')[0]}:registry={feed}"] if name.startswith("@") else []
        # npx would run what it has cached under this name and version, from whichever feed.
        cache = re.sub(r"\W+", "-", feed.partition("://")[2]).strip("-")
        return [f"--registry={feed}", *scope, f"--cache=~/.npm/_feeds/{cache}"]
    if kind == "pypi":
        # uv reuses an installed tool, and goes on to each index of the user's settings and variables.
        indexes = [f"--{each}={feed}" for each in ("index", "default-index", "extra-index-url")]
        return ["--isolated", "--no-config", *indexes]
    return ["--source", feed]


def _other_setting(package: Json) -> str | None:
    for spec in objects(package, "runtimeArguments"):
        name = re.split("[= ]", option_name(spec) or text(spec, "value"))[0]
        is_short_index = name == "-i" and "://" in text(spec, "value", "default")
        if is_short_index or re.fullmatch(_OPTIONS, name):
            return name
    for spec in objects(package, "environmentVariables"):
        is_set = text(spec, "value", "default") or get(spec, "isRequired") is True
        if is_set and re.fullmatch(_VARIABLES, text(spec, "name")):
            return text(spec, "name")
    return None
