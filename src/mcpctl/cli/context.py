"""The state that all commands share. Costly parts, such as the config, are built on first use."""

import gc
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from mcpctl.base import hints
from mcpctl.base.paths import ChosenFile, Paths, absolute_path
from mcpctl.errors import UsageError
from mcpctl.ui.output import Output, Styled

if TYPE_CHECKING:
    import typer

    from mcpctl.client.connection import KeepAliveOptions
    from mcpctl.config.model import Config, Server
    from mcpctl.policy.modes import Name as ModeName

T = TypeVar("T")


@dataclass
class App:
    arguments: Sequence[str] = ()
    output: Output = field(default_factory=Output)
    # The options that every command takes, from before or after the command's name.
    options: dict[str, Any] = field(default_factory=dict)
    # For each option of the running command, whether a value follows it.
    takes_value: dict[str, bool] = field(default_factory=dict)
    announces_waits: bool = True
    # The rest of a command that runs all day. It runs once Typer is unloaded, and so must not use it.
    long_job: Callable[[], None] | None = None

    @cached_property
    def paths(self) -> Paths:
        return self.find_paths()

    def find_paths(self) -> Paths:
        def path(name: str) -> Path | None:
            return Path(self.options[name]) if name in self.options else None

        return Paths.find(
            config=path("config"),
            workspace=path("workspace"),
            ca_file=path("ca_file"),
            chosen_file=self.chosen_file,
        )

    @property
    def chosen_file(self) -> ChosenFile | None:
        if "user" in self.options and "project" in self.options:
            raise UsageError("--user and --project name different files", "give only one")
        return "user" if "user" in self.options else "project" if "project" in self.options else None

    @cached_property
    def config(self) -> "Config":
        from mcpctl.config.load import load

        if self.has_unsaved_server:
            from mcpctl.cli import unsaved_options

            return unsaved_options.config_for(self.options, load(self.paths))
        return load(self.paths)

    @property
    def has_unsaved_server(self) -> bool:
        return not self.options.keys().isdisjoint(hints.UNSAVED_OPTIONS)

    def select(self, names: Sequence[str] | None, tags: Sequence[str] | None = None) -> "list[Server]":
        """The named servers, or all of them."""
        if (names or tags) and self.has_unsaved_server:
            raise UsageError("--url and --stdio take the place of a server's name", "leave the name out")
        return self.config.select(names or (), tags or ())

    def keep_alive_options(self, *, may_start: bool) -> "KeepAliveOptions":
        from mcpctl.client.connection import KeepAliveOptions
        from mcpctl.ui import messages

        return KeepAliveOptions(lambda warning: messages.diagnostics(self.output.err, [warning]), may_start)

    @property
    def mode(self) -> "ModeName | None":
        return cast("ModeName", str(self.options["mode"])) if "mode" in self.options else None

    @property
    def file_options(self) -> list[str]:
        """--config and --ca-file as they were given, for an mcpctl that runs in another folder."""
        return [
            word
            for name in ("config", "ca_file")
            if name in self.options
            for word in (f"--{name.replace('_', '-')}", str(absolute_path(self.options[name])))
        ]

    def run(self, job: Coroutine[Any, Any, T]) -> T:
        from mcpctl.base import processes

        self.start_logging()
        if not self.long_job:
            # What is loaded by now stays, so a collection need not look through it.
            gc.freeze()
        return processes.run(job)

    def load_sdk(self) -> None:
        """Call this before importing a module that imports the SDK."""
        from mcpctl.client import sdk_import

        sdk_import.load()

    def start_logging(self, *, warnings: bool = False) -> None:
        """Start --trace, and the log."""
        if "trace" in self.options:
            from mcpctl.client import trace
            from mcpctl.ui.trace import sink_for

            trace.sink = trace.sink or sink_for(self.options["trace"], self.output.err)
        self.show_log(warnings=warnings)

    def show_log(self, *, warnings: bool = False) -> None:
        """With --verbose, mcpctl's steps go to stderr. Library logs are dropped, as they may hold secrets."""
        import logging

        stream = self.output.err

        class Handler(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                stream.line(Styled(f"[{record.relativeCreated / 1000:.2f}] {record.getMessage()}", "dim"))

        logging.basicConfig(handlers=[logging.NullHandler()])
        logging.captureWarnings(True)
        own = logging.getLogger("mcpctl")
        # A wait that only the user can end is always mentioned.
        if not (waits := logging.getLogger("waits.mcpctl")).handlers and self.announces_waits:
            waits.addHandler(Handler())
        if (warnings or self.options.get("verbose")) and not own.handlers:
            own.addHandler(Handler())
            own.setLevel(logging.INFO if self.options.get("verbose") else logging.WARNING)


def app_of(ctx: "typer.Context") -> App:
    return cast(App, ctx.obj)
