"""The table of commands. Only the one that runs is imported, which keeps start-up short."""

import importlib
import inspect
from collections.abc import Callable
from typing import Annotated, Any, cast

import typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_command

from mcpctl import __version__
from mcpctl.base.hints import CHOOSING_COMMANDS, UNSAVED_COMMANDS
from mcpctl.cli.options import file_choice, shared_options, unsaved_options
from mcpctl.errors import UsageError, did_you_mean

# {help section: {command: "module:function"}}, with the modules in cli/commands/.
SECTIONS = {
    "Everyday": {
        "setup": "setup:setup",
        "add": "add:add",
        "list": "list_servers:list_servers",
        "login": "login:login",
        "connect": "connect:connect",
        "tools": "connect:tools",
        "call": "call:call",
        "validate": "validate:validate",
        "undo": "undo:undo",
        "manage": "manage:manage",
    },
    "Get and change servers": {
        "search": "search:search",
        "install": "install:install",
        "upgrade": "upgrade:upgrade",
        "import": "import_servers:import_servers",
        "get": "list_servers:get",
        "set": "set_settings:set_settings",
        "enable": "edit:enable",
        "disable": "edit:disable",
        "rename": "rename:rename",
        "remove": "edit:remove",
        "init": "edit:init",
        "add-self": "add:add_self",
    },
    "Work with a server": {
        "start": "start:start",
        "stop": "start:stop",
        "resources": "resources:resources",
        "read": "resources:read",
        "prompts": "resources:prompts",
        "prompt": "resources:prompt",
        "run": "run:run",
    },
    "Keys and trust": {
        "secret": "secret_help:secret",
        "token": "login:token",
        "logout": "login:logout",
        "lock": "lock:lock",
        "trust": "trust:trust",
        "untrust": "trust:untrust",
        "policy": "call:policy",
    },
    "Other programs": {
        "sync": "sync:sync",
        "export": "export:export",
        "proxy": "proxy:proxy",
        "serve": "serve:serve",
        "mcp-server": "serve:mcp_server",
        "completions": "completions:completions",
    },
}
COMMANDS = {name: target for section in SECTIONS.values() for name, target in section.items()}
SUBCOMMANDS = {
    "secret set": "secret:set_secret",
    "secret get": "secret:get",
    "secret list": "secret:list_secrets",
    "secret allow": "secret:allow",
    "secret remove": "secret:remove",
    "secret adopt": "secret:adopt",
    "secret run": "secret:run",
}

_WITH_DESTINATION = ("add", "install", "import", "export", "sync")
_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


def function_of(name: str) -> Callable[..., None]:
    module, function = (COMMANDS | SUBCOMMANDS)[name].split(":")
    return cast(
        Callable[..., None], getattr(importlib.import_module(f"mcpctl.cli.commands.{module}"), function)
    )


def subcommands_of(name: str) -> list[str]:
    return [full.partition(" ")[2] for full in SUBCOMMANDS if full.startswith(f"{name} ")]


def summary_of(name: str) -> str:
    return (function_of(name).__doc__ or "").partition("\n")[0]


def _help(function: Callable[..., None]) -> dict[str, Any]:
    """A docstring's examples go below the options, and are not rewrapped."""
    description, _, examples = (inspect.getdoc(function) or "").partition("Examples:")
    return {"help": description, "epilog": f"\b\nExamples:{examples}" if examples else None}


def _typer() -> typer.Typer:
    return typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


class _Command(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        options: list[Any] = [param for param in self.params if param.param_type_name == "option"]
        ctx.obj.takes_value = {
            word: not option.is_flag for option in options for word in (*option.opts, *option.secondary_opts)
        }
        return super().invoke(ctx)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        # Typer wraps each metavar in braces or brackets of its own.
        return [
            "[OPTIONS]",
            *(param.metavar or "" for param in self.params if param.param_type_name == "argument"),
        ]


def _build(name: str, function: Callable[..., None]) -> TyperCommand:
    app = _typer()
    app.command(name, cls=_Command, context_settings=_SETTINGS, **_help(function))(function)
    return cast(TyperCommand, get_command(app))


def _file_choice(name: str) -> list[Any]:
    """--user and --project. Some commands have a --project of their own, which names the destination."""
    if name in CHOOSING_COMMANDS:
        return _build("choice", file_choice).params
    return _build("choice", file_choice).params[:1] if name in _WITH_DESTINATION else []


class _Subgroup(TyperGroup):
    """A command such as `secret`, which has commands of its own."""

    def list_commands(self, ctx: Any) -> list[str]:
        return subcommands_of(self.name or "")

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in (names := self.list_commands(ctx)):
            hint = did_you_mean(cmd_name, names) or f"there are {', '.join(names)}"
            raise UsageError(f"`{self.name}` has no such command", hint)
        command = _build(cmd_name, function_of(f"{self.name} {cmd_name}"))
        command.params += [*_file_choice(f"{self.name} {cmd_name}"), *self.params]
        return command

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(
                [(name, summary_of(f"{self.name} {name}")) for name in self.list_commands(ctx)]
            )


def _build_group(name: str, kind: type[TyperGroup], described_by: Callable[..., None], callback: Any) -> Any:
    app = _typer()
    app.callback(cls=kind, invoke_without_command=True, context_settings=_SETTINGS, **_help(described_by))(
        callback
    )
    group = get_command(app)
    group.name = name
    return group


def _help_unless_command(ctx: typer.Context) -> None:
    if ctx.invoked_subcommand is None:
        typer.echo(ctx.get_help(), err=True)
        raise typer.Exit(UsageError.exit_code)


def _unknown(name: str, rest: list[str]) -> Exception:
    from mcpctl.cli import unknown_command

    return unknown_command.error(name, rest, COMMANDS)


class Group(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in ("mcp", *COMMANDS):
            raise _unknown(args[0], args[1:])
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name == "mcp":
            return self
        if cmd_name not in COMMANDS:
            raise _unknown(cmd_name, [])
        if subcommands_of(cmd_name):
            command = _build_group(cmd_name, _Subgroup, function_of(cmd_name), _help_unless_command)
        else:
            command = _build(cmd_name, function_of(cmd_name))
        if cmd_name in UNSAVED_COMMANDS:
            command.params += _build("unsaved", unsaved_options).params
        command.params += _file_choice(cmd_name)
        command.params += [param for param in self.params if param.name != "version"]
        return command

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """The commands come before the options, so that the everyday ones are on the first screen."""
        width = max(map(len, COMMANDS))
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary_of(name)) for name in names])
        with formatter.section("Options"):
            formatter.write_dl([param.get_help_record(ctx) for param in self.get_params(ctx)])


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"mcpctl {__version__}")
        raise typer.Exit


def _root(
    ctx: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Manage the MCP servers in ~/.codewhale/mcp.json, and use their tools.

    Start with `mcpctl setup` if your clients have servers, or else with `mcpctl add`.
    `mcpctl COMMAND --help` has each command's options and examples.

    Examples:
      mcpctl setup --dry-run
      mcpctl add git -- uvx mcp-server-git
      mcpctl tools git
      mcpctl validate --all
      mcpctl mcp list    # "mcp" may come first, as in `codewhale mcp`
    """
    _help_unless_command(ctx)


def root() -> Group:
    group: Group = _build_group("mcpctl", Group, _root, _root)
    group.params += _build("shared", shared_options).params
    return group
