"""`search`."""

from typing import Annotated

import typer

from mcpctl.base import hints
from mcpctl.cli.context import app_of
from mcpctl.cli.options import RegistryUrl

_SHOWN_ON_A_TERMINAL, _SHOWN_ELSEWHERE = 10, 50


def search(
    ctx: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="WORD...", help="A product's name, or a few words.")],
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="At most this many (default: 10 on a terminal, or 50)."),
    ] = None,
    registry: RegistryUrl = None,
) -> None:
    """Find servers in the MCP Registry.

    Anyone can publish there, so check the publisher.

    Examples:
      mcpctl search git
      mcpctl search issue tracker --limit 3
    """
    from mcpctl.registry import api
    from mcpctl.registry import search as searching
    from mcpctl.ui.views import registry as registry_view

    app = app_of(ctx)
    output = app.output

    async def job() -> searching.Found:
        async with api.Registry(app.config, api.named_url(registry)) as client:
            return await searching.search(client, words)

    found = app.run(job())
    shown = found.entries[
        : limit or (_SHOWN_ON_A_TERMINAL if output.out.is_terminal and not output.json else _SHOWN_ELSEWHERE)
    ]
    if output.json:
        servers = [registry_view.entry_document(entry) for entry in shown]
        return output.document({"servers": servers, "complete": found.is_complete and shown == found.entries})
    with output.out.showing_data():
        registry_view.matches(output.out, shown)
    if more := len(found.entries) - len(shown):
        output.hint(f"{more:,} more; --limit {len(found.entries)} shows them all.")
    if not found.is_complete:
        output.hint("The registry has more entries than were read. A rarer word finds the others.")
    if not shown:
        return output.hint("Nothing matches. The registry searches only names, so try the product's own.")
    return output.hint(
        f"Install one with {hints.command('install', 'NAME', *(['--registry', registry] if registry else []))}."
    )
