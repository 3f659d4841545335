"""Live progress on a terminal. Rich is slow to import, so it is loaded only when something is drawn."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from mcpctl.base import terminal, text
from mcpctl.client.status import Status
from mcpctl.ui.output import Stream

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_SPINNER_DELAY_SECONDS = 0.5


@contextmanager
def connecting(stream: Stream, names: Sequence[str]) -> Iterator[Callable[[Status], None]]:
    """Yields the function to call as each server finishes."""
    waiting = dict.fromkeys(names)
    failed: list[str] = []

    def on_done(status: Status) -> None:
        waiting.pop(status.server.name, None)
        if status.error:
            failed.append(status.server.name)

    def describe() -> str:
        done = f"{len(names) - len(waiting)} of {len(names)} done" + (
            f", {len(failed)} failed" if failed else ""
        )
        return stream.clean(f"{done}; waiting for {', '.join(list(waiting))}")

    with ExitStack() as stack:
        if stream.is_terminal:
            timer = asyncio.get_running_loop().call_later(
                _SPINNER_DELAY_SECONDS, _start_spinner, stack, describe
            )
            stack.callback(timer.cancel)
            terminal.before_lending.append(stack.close)
        yield on_done


def _start_spinner(stack: ExitStack, describe: Callable[[], str]) -> None:
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    console, spinner = Console(stderr=True), Spinner("dots")

    def frame() -> Spinner:
        label = Text(describe())
        label.truncate(console.width - 3, overflow="ellipsis")
        spinner.update(text=label)
        return spinner

    live = Live(
        console=console, get_renderable=frame, transient=True, refresh_per_second=10, redirect_stdout=False
    )
    stack.enter_context(live)


class Bar:
    """A server's progress notifications. It appears with the first one, and only on a terminal."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._shown: tuple[Progress, TaskID] | None = None

    async def update(self, done: float, total: float | None, message: str | None) -> None:
        logging.getLogger(__name__).info("progress %g of %s %s", done, total or "?", message or "")
        if self._stream.is_terminal:
            bar, task = self._shown = self._shown or self._start()
            label = text.shorten(self._stream.clean(message or ""), 50)
            bar.update(task, completed=done, total=total, description=label, refresh=done == total)

    def _start(self) -> "tuple[Progress, TaskID]":
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.start()
        return bar, bar.add_task("", total=None)

    def clear(self) -> None:
        if self._shown:
            self._shown[0].stop()
            self._shown = None
