"""`install`."""

from typing import Annotated

import typer

from mcpctl.cli.context import app_of
from mcpctl.cli.options import DryRun, Force, Project, RegistryUrl
from mcpctl.errors import UsageError
from mcpctl.ui import messages
from mcpctl.ui.prompts import confirm

_WAYS = ("npm", "pypi", "oci", "nuget", "remote")
_OTHER_SPELLINGS = {"npx": "npm", "uvx": "pypi", "docker": "oci", "dnx": "nuget", "streamable-http": "http"}


def install(
    ctx: typer.Context,
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME|FILE", help="A name in the registry, perhaps with @VERSION, or a server.json."
        ),
    ],
    local_name: Annotated[
        str | None, typer.Option("--as", metavar="TEXT", help="Its name in your file.")
    ] = None,
    via: Annotated[str | None, typer.Option(metavar="|".join(_WAYS), help="How to run it.")] = None,
    given: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="KEY=VALUE", help="One input; a secret only as '${NAME}'."),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Do not ask before saving. Needs the full name.")
    ] = False,
    registry: RegistryUrl = None,
    project: Project = False,
    force: Force = False,
    dry_run: DryRun = False,
) -> None:
    """Add a server from the MCP Registry, without starting it.

    It shows the exact command or URL, and asks before saving. Keys go to the secret store.

    Examples:
      mcpctl install com.example/tracker --input team=blue --dry-run
      mcpctl install com.example/tracker --as issues --input team=blue --yes
    """
    from mcpctl.cli.commands.add import show_addition
    from mcpctl.registry import recipes
    from mcpctl.services.install import install_server as installing
    from mcpctl.services.install.input_values import Answers
    from mcpctl.ui.prompts import install_prompts
    from mcpctl.ui.views import registry as registry_view
    from mcpctl.ui.views import secrets as secrets_view

    app = app_of(ctx)
    output, can_ask = app.output, confirm.can_ask(app.output)
    way = via and _OTHER_SPELLINGS.get(via, via)
    if way not in (None, *_WAYS, "http", "sse"):
        raise UsageError(f"--via takes {', '.join(_WAYS)}")
    entry, source = app.run(installing.look_up(app.config, name, registry, allow_short=not yes))
    recipe = recipes.choose(entry, way)
    target = installing.Target(local_name or entry.local_name, project, force)
    installing.require_free_name(app.config, target, entry, source)

    answers = Answers(recipe.inputs)
    answers.take_options(given or [])
    if can_ask and not yes:
        install_prompts.ask_open(
            output, answers, f"{entry.name}, by {entry.publisher}", secrets_too=not dry_run
        )
    planned = installing.plan(app.config, target, entry, source, recipe, answers)
    with (stream := output.err if output.json else output.out).showing_data():
        registry_view.plan(stream, entry, planned, [each for each in answers.open if not each.is_required])
    messages.diagnostics(output.err, planned.warnings)

    addition = planned.preview
    if not dry_run:
        if not yes:
            confirm.require_yes(
                output, f'Save it as "{target.name}"?', f"pass --yes, with the full name {entry.name}"
            )
        addition, is_encrypted = app.run(installing.carry_out(app.config, planned))
        if not is_encrypted:
            secrets_view.not_encrypted(output.err, app.paths)
    more = {"registry_name": entry.name, "version": entry.version, "missing_secrets": planned.missing_secrets}
    show_addition(app, installing.with_remarks(addition, planned), dry_run, planned.warnings, more)
