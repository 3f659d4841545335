"""Views of a registry's entries, and of what `install` and `upgrade` would do."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mcpctl.base import text
from mcpctl.base.text import Json
from mcpctl.config.transport_settings import Remote
from mcpctl.registry.entry import Entry
from mcpctl.registry.inputs import Input
from mcpctl.registry.recipes import Choices
from mcpctl.ui.output import Span, Stream, Styled
from mcpctl.ui.views import json as json_view

if TYPE_CHECKING:
    from mcpctl.services.install.install_server import Plan
    from mcpctl.services.install.upgrade import Finding

_MAX_TEXT_CELLS = 300
_MAX_OPTIONAL_SHOWN = 12
_RESULT_STYLES = {
    "current": "dim",
    "unmanaged": "dim",
    "upgraded": "good",
    "pinned": "good",
    "withdrawn": "bad",
    "failed": "bad",
}


def entry_document(entry: Entry) -> Json:
    recipes = Choices.of(entry).recipes
    needs = [any(each.is_secret and each.is_required for each in recipe.inputs) for recipe in recipes]
    return {
        "name": entry.name,
        "title": entry.title or None,
        "description": entry.description,
        "version": entry.version,
        "status": entry.status,
        "publisher": entry.publisher,
        "runs": list(dict.fromkeys(recipe.launcher or "remote" for recipe in recipes)),
        # None if only some of the ways to run it need one.
        "needs_key": any(needs) if len(set(needs)) < 2 else None,
    }


def matches(stream: Stream, entries: Sequence[Entry]) -> None:
    for entry in entries:
        facts = entry_document(entry)
        key = {True: "needs a key", None: "may need a key", False: "no key"}[facts["needs_key"]]
        if facts["needs_key"] is False and "remote" in facts["runs"]:
            key = "no key, but may need a login"
        runs = f"{', '.join(facts['runs'])}; {key}" if facts["runs"] else "mcpctl cannot install it"
        mark = Styled("  deprecated" if entry.status == "deprecated" else "", "warn")
        stream.message(
            Styled(_cut(stream, entry.name), "name"), Styled(f"  {_cut(stream, entry.version)}", "dim"), mark
        )
        if entry.description:
            stream.message("    ", _cut(stream, entry.description), indent=4)
        stream.message("    ", Styled(f"by {_cut(stream, entry.publisher)}; {runs}", "dim"), indent=4)


def _cut(stream: Stream, words: str) -> str:
    return text.shorten(stream.clean(words), _MAX_TEXT_CELLS)


def plan(stream: Stream, entry: Entry, planned: "Plan", optional: Sequence[Input]) -> None:
    """All that will be run or sent is shown whole."""
    server = planned.entry
    headers = [f"{name}: {value}" for name, value in server.get("headers", {}).items()]
    headers += [
        f"{each.header}: {each.header_value}" for each in Remote.of(server).credentials if each.header
    ]
    more = len(optional) - _MAX_OPTIONAL_SHOWN
    keys = ", ".join(each.key for each in optional[:_MAX_OPTIONAL_SHOWN]) + (
        f" and {more} more" if more > 0 else ""
    )
    rows = {
        "publisher": [entry.publisher + ("" if planned.origin.is_registry else ", by this file's own word")],
        "project": [entry.link],
        "command": [text.command_line([server["command"], *server["args"]])] if "command" in server else [],
        "url": [server.get("url", "")],
        "env": [f"{name}={value}" for name, value in server.get("env", {}).items()],
        "header": headers,
        "optional": [keys and f"{keys} (give one with --input KEY=VALUE)"],
    }
    stream.message(Styled(entry.name, "name"), Styled(f"  {_cut(stream, entry.version)}", "dim"))
    if entry.description:
        stream.message("  ", _cut(stream, entry.description))
    for label, values in rows.items():
        for value in filter(None, values):
            stream.message(Styled(f"  {label:<11}", "dim"), value, indent=13)


def finding_document(finding: "Finding") -> Json:
    return {
        "name": finding.server.name,
        "package": finding.package,
        "current": finding.current,
        "latest": finding.latest,
        "result": finding.result,
        "new_inputs": finding.new_inputs,
        "error": finding.error and json_view.error(finding.error),
    }


def findings(stream: Stream, found: "Sequence[Finding]") -> None:
    rows: list[list[Span]] = [
        [
            Styled(each.server.name, "name"),
            Styled(each.result, _RESULT_STYLES.get(each.result, "warn")),
            text.shorten(each.current or "-", 20),
            text.shorten(each.latest or "-", 20),
            each.package or "-",
        ]
        for each in found
    ]
    if rows:
        stream.table(rows, header=["NAME", "STATE", "CURRENT", "LATEST", "PACKAGE"])
