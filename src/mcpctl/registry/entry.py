"""A registry's entry, or a server.json. It is read leniently, as many real ones break the schema."""

import re
from pathlib import Path
from typing import Any

from mcpctl.base import files, hints
from mcpctl.base.frozen import frozen
from mcpctl.base.text import Json
from mcpctl.config import other_files
from mcpctl.errors import Code, Location, McpctlError
from mcpctl.formats.jsonc import Document
from mcpctl.protocol.message_shapes import field

_OFFICIAL = "io.modelcontextprotocol.registry/official"
# After a country's ending, as in uk.co.example, these are not yet anyone's own name.
_SHARED_LABELS = ("co", "com", "org", "net", "ac", "edu", "gov")
_GENERIC_NAMES = ("", "mcp", "server")
_MAX_LOCAL_NAME = 32


def text(parent: Any, *keys: str) -> str:
    """The first of these keys that has a text or a number. Each is also tried in its older spelling."""
    values = (get(parent, key) for key in keys)
    found = next((value for value in values if isinstance(value, str | int | float) and value != ""), "")
    return str(found).lower() if isinstance(found, bool) else str(found)


def get(parent: Any, key: str) -> Any:
    """ "isSecret" was "is_secret" until September 2025."""
    value = field(parent, key)
    return (
        field(parent, re.sub("[A-Z]", lambda upper: f"_{upper[0].lower()}", key)) if value is None else value
    )


def objects(parent: Any, key: str) -> list[Json]:
    items = get(parent, key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


@frozen
class Entry:
    server: Json
    # "active", "deprecated" or "deleted".
    status: str
    status_message: str
    is_latest: bool
    # Whether it is from the public registry, which admits only public packages that their publisher owns.
    is_public: bool = False

    @classmethod
    def of(cls, item: Any) -> "Entry | None":
        """From an item of the API, or a bare server.json. None if it has no name."""
        server = item["server"] if isinstance(field(item, "server"), dict) else item
        if not text(server, "name"):
            return None
        official = field(item, "_meta", _OFFICIAL)
        return cls(
            server,
            (text(official, "status") or text(server, "status") or "active").lower(),
            text(official, "statusMessage"),
            get(official, "isLatest") is True,
        )

    @classmethod
    def from_file(cls, path: Path) -> "Entry":
        other_files.refuse_bundle(path)
        if (content := files.read_text(path, files.MAX_SETTINGS_BYTES)) is None:
            raise McpctlError(
                Code.MISSING_FILE, "there is no such file", "check the path", location=Location(path)
            )
        if entry := cls.of(Document(content, path).value):
            return entry
        hint = f"for a client's file, use {hints.command('import', str(path))}"
        raise McpctlError(
            Code.BAD_ENTRY, 'this is no server.json, as it has no "name"', hint, location=Location(path)
        )

    @property
    def name(self) -> str:
        return text(self.server, "name")

    @property
    def title(self) -> str:
        return text(self.server, "title")

    @property
    def description(self) -> str:
        return " ".join(text(self.server, "description").split())

    @property
    def version(self) -> str:
        return text(self.server, "version") or text(get(self.server, "versionDetail"), "version")

    @property
    def link(self) -> str:
        candidates = text(self.server, "websiteUrl"), text(self.server.get("repository"), "url")
        return next((url for url in candidates if re.fullmatch(r"https?://[^\s`]{1,300}", url)), "")

    @property
    def short_name(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def _labels(self) -> list[str]:
        return self.name.rpartition("/")[0].split(".")

    @property
    def is_github_account(self) -> bool:
        return self._labels[:2] == ["io", "github"] and len(self._labels) > 2

    @property
    def publisher(self) -> str:
        """What its publisher proved to own: a GitHub account, or a domain."""
        if self.is_github_account:
            return f"github.com/{'.'.join(self._labels[2:])}"
        return ".".join(reversed(self._labels)) or "unknown"

    @property
    def owner(self) -> str:
        """ "figma" for com.figma.mcp. Anyone can name a subdomain after someone else, so that does not count."""
        labels = [label.lower() for label in self._labels]
        is_shared = len(labels) > 2 and len(labels[0]) == 2 and labels[1] in _SHARED_LABELS
        return labels[min(2 if self.is_github_account or is_shared else 1, len(labels) - 1)]

    @property
    def product(self) -> str:
        """The short name without its "mcp-server", which may leave nothing."""
        words = re.split(r"[^a-z0-9]+", self.short_name.lower())
        return "-".join(word for word in words if word not in _GENERIC_NAMES)

    @property
    def local_name(self) -> str:
        name = re.sub(r"[^a-z0-9]+", "-", self.product or self.owner)
        return name[:_MAX_LOCAL_NAME].strip("-") or "server"
