"""Live progress on a terminal. Rich is imported only once a job has proved slow enough to need it."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from mcpctl.client.status import Status
from mcpctl.ui.output import Stream

_QUIET_SECONDS = 0.5


@contextmanager
def connecting(stream: Stream, names: Sequence[str]) -> Iterator[Callable[[Status], None]]:
    """Yields the function to call as each server finishes."""
    waiting = dict.fromkeys(names)
    failed: list[str] = []

    def on_done(status: Status) -> None:
        waiting.pop(status.server.name, None)
        failed.extend([status.server.name] if status.error else [])

    def describe() -> str:
        done = f"{len(names) - len(waiting)} of {len(names)} done" + (
            f", {len(failed)} failed" if failed else ""
        )
        return stream.clean(f"{done}; waiting for {', '.join(list(waiting))}")

    with ExitStack() as stack:
        if stream.is_terminal:
            timer = asyncio.get_running_loop().call_later(_QUIET_SECONDS, _spin, stack, describe)
            stack.callback(timer.cancel)
        yield on_done


def _spin(stack: ExitStack, describe: Callable[[], str]) -> None:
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
